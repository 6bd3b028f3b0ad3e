"""Functions inside records, such as a defaultdict's factory."""

import collections
from collections import defaultdict

from vonk import _core, _values


def test_factories_with_no_state_are_pickled_once(monkeypatch):
    calls, real = [], _values.dumps
    monkeypatch.setattr(_values, "dumps", lambda value: calls.append(value) or real(value))
    records = [defaultdict(lambda: collections.defaultdict(int), n=n) for n in range(100)]
    found = _core.decode(_core.encode(records))
    assert found == records and found[7]["new"]["newer"] == 0
    assert len(calls) == 1


def test_functions_of_one_code_keep_their_own_values():
    def with_global(value):
        return eval(code, {"chosen": value})

    def with_attribute(value):
        function = lambda: 0
        function.value = value
        return function

    code = compile("lambda: chosen", "<test>", "eval")
    functions = [
        *(with_global(value) for value in (int, str, len, 1, 1.0, [])),
        *map(lambda value: lambda: value, (1, 2)),
        *(lambda value=value: value for value in (3, 4)),
        *(lambda: 0, lambda: 0.0, lambda: False),
    ]
    found = _core.decode(_core.encode(functions))
    assert [repr(function()) for function in found] == [repr(each()) for each in functions]
    assert [f.value for f in _core.decode(_core.encode([*map(with_attribute, "ab")]))] == ["a", "b"]


def test_counters_with_a_factory_pass_through_shuffles_and_checkpoints(sc, tmp_path):
    def count(counts, value):
        counts[value] += 1
        return counts

    sc.setCheckpointDir(tmp_path)
    pairs = sc.range(6, numSlices=2).keyBy(lambda n: n % 2)
    counters = pairs.aggregateByKey(defaultdict(lambda: 10), count, lambda a, b: a | b)
    counters.checkpoint()
    assert sorted(counters.mapValues(lambda counts: counts[0]).collect()) == [(0, 11), (1, 10)]
    assert [counts["absent"] for counts in counters.values().collect()] == [10, 10]
