"""The names that the user docs of the last release show still work."""

import collections

from support import names, vonk


def test_no_released_name_is_gone_or_has_changed():
    gone = names.released() - names.current()
    assert {name for name in gone if not name.startswith("option ")} == set()


def test_every_released_option_is_accepted_even_if_the_help_omits_it():
    arguments = collections.defaultdict(list)
    for kind, command, *words in map(str.split, sorted(names.released())):
        if kind == "option":
            arguments[command] += words
    assert len(arguments) >= 10
    for command, words in arguments.items():
        # Parsing ends at a fault, and a value that an option did not take could hide --help.
        joined = " ".join(words).replace(" VALUE", " --VALUE").split()
        assert vonk(command, *joined, "--help").stdout.startswith(f"Usage: vonk {command}")
