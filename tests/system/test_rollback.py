"""A lost map output differs when it is made again, after part of the job has already read it."""

import os
import random
import signal
import time

import pytest

from support import faults, wait_for
from support.application import OVER_THE_WIRE

RECORDS, REDUCERS = 2000, 6


def scattered(sc, cues):
    """Each run of a map task sends its records to other reducers, with other timestamps."""

    def scatter(numbers):
        faults.note(cues, "mapped", faults.executor_pid())
        anew = random.SystemRandom()
        return ((anew.randrange(REDUCERS), (number, time.time())) for number in numbers)

    pairs = sc.range(RECORDS, numSlices=2).mapPartitions(scatter).partitionBy(REDUCERS)
    return pairs.map(lambda pair: pair[1][0])


def kill_a_mapper(cues):
    victim = int(faults.notes(cues, "mapped")[0])
    os.kill(victim, signal.SIGKILL)
    return victim


def losing_an_output(sc, cues, counter):
    """With two slots, all but two reducers have delivered when the last one starts."""

    def reduce_side(index, numbers):
        if index == REDUCERS - 1 and faults.first_time(cues, "fault"):
            victim = kill_a_mapper(cues)
            while faults.is_running(victim):
                time.sleep(0.005)
            raise RuntimeError("read the shuffle again")
        for number in numbers:
            counter.add(number)
            yield number

    return scattered(sc, cues).mapPartitionsWithIndex(reduce_side)


def saved(rdd, folder):
    rdd.saveAsTextFile(str(folder))
    assert len(list(folder.glob("part-*"))) == REDUCERS
    assert not list(folder.glob("_temp*"))
    return sorted(int(word) for part in folder.glob("part-*") for word in part.read_text().split())


@pytest.mark.parametrize(
    "action, expected",
    [
        (lambda rdd, _: sorted(rdd.collect()), list(range(RECORDS))),
        (lambda rdd, _: rdd.count(), RECORDS),
        (lambda rdd, _: rdd.sum(), sum(range(RECORDS))),
        (saved, list(range(RECORDS))),
    ],
    ids=["collect", "count", "sum", "save"],
)
def test_fail16_unseen_results_are_made_again_and_counted_once(app, action, expected):
    sc = app.start(settings=OVER_THE_WIRE)
    counter = sc.accumulator(0)
    assert action(losing_an_output(sc, app.cues, counter), app.folder / "out") == expected
    assert counter.value == sum(range(RECORDS))
    attempts = [event["Stage Info"] for event in app.events("StageSubmitted")]
    reruns = [info for info in attempts if info["Stage ID"] == 1 and info["Stage Attempt ID"]]
    assert REDUCERS in [info["Number of Tasks"] for info in reruns]


def test_fail16_an_iterator_fails_rather_than_mix_old_and_new_records(app):
    sc = app.start(settings=OVER_THE_WIRE)
    records = scattered(sc, app.cues).toLocalIterator()
    next(records)
    victim = kill_a_mapper(app.cues)
    wait_for(lambda: not faults.is_running(victim))
    with pytest.raises(Exception, match="has already seen records"):
        list(records)
