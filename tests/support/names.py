"""Vonk's public names, as the installed package offers them."""

import importlib
import inspect
import pkgutil
import re
from functools import cache
from pathlib import Path

import vonk as package
from support import ROOT, vonk


def released():
    lines = (ROOT / "tests/fixtures/public_names.txt").read_text().splitlines()
    return {line for line in lines if not line.startswith("#")}


@cache
def commands():
    return re.findall(r"^  (\w+) ", vonk("--help").stdout, re.MULTILINE)


@cache
def options(command):
    """Whether each option in the command's help takes a value."""
    text = vonk(command, "--help").stdout
    rows = re.findall(r"^  (--[\w-]+)(?:, (-[\w-]+))?( \S)?", text, re.MULTILINE)
    return {name: bool(value) for *names, value in rows for name in names if name}


@cache
def setting_keys():
    """The patterns of the keys that have an effect, and of those that get a warning."""
    parts = vonk("settings", "--markdown").stdout.split("\n## ")
    return [re.findall(r"^\| `(\S+)`", part, re.MULTILINE) for part in parts]


@cache
def c_names():
    """Each with what compiled programs rely on: a signature, a value, or a list of fields."""
    headers = Path(vonk("config", "--prefix").stdout.strip()).glob("include/vonk/*.h")
    text = re.sub(r"/\*.*?\*/", "", "".join(map(Path.read_text, headers)), flags=re.DOTALL)
    found = {name for name in re.findall(r"#define (\w+)", text) if not name.endswith("_H")}
    code = " ".join(re.sub(r"^#(.*\\\n)*.*", "", text, flags=re.MULTILINE).split())
    kinds = r"(?:VONK_API|static inline|typedef)"
    for head, parameters in re.findall(kinds + r" ([\w *]+)\(([^)]*)\)", code):
        types = re.sub(r" ?\b(?!void\b)\w+(?=,|$)", "", parameters)
        found.add(f"{head}({types})")
    found.update(re.findall(r"typedef (struct \w+) \w+;", code))
    for name, body in re.findall(r"typedef (struct \w+) \{(.*?);\s*\}", code):
        found.update(f"{name} [{at}] {field.strip()}" for at, field in enumerate(body.split(";")))
    for name, body in re.findall(r"typedef (enum \w+) \{(.*?)\}", code):
        found.update(f"{name} [{at}] {word}" for at, word in enumerate(re.findall(r"\w+", body)))
    return found


def python_names():
    found = set()
    modules = [each.name for each in pkgutil.iter_modules(package.__path__) if each.name[0] != "_"]
    for module in [package, *(importlib.import_module(f"vonk.{name}") for name in modules)]:
        for name in getattr(module, "__all__", ()):
            found.add(f"{module.__name__}.{name}")
            value = getattr(module, name)
            if module is not package and inspect.isclass(value):
                ours = [kind for kind in value.__mro__ if kind.__module__.startswith("vonk")]
                members = {member for kind in ours for member in vars(kind) if member[0] != "_"}
                found.update(f"{module.__name__}.{name}.{member}" for member in members)
    return found


def current():
    found = {f"command {command}" for command in commands()}
    for command in commands():
        found.update(
            f"option {command} {name}{' VALUE' * takes_value}"
            for name, takes_value in options(command).items()
            if name != "--help"
        )
    found.update(f"setting {key}" for key in setting_keys()[0])
    found.update(f"c {name}" for name in c_names())
    return found | {f"python {name}" for name in python_names()}
