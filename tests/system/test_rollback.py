"""A lost map output differs when it is made again, after part of the job has already read it."""

import os
import random
import signal
import time

import pytest

from support import faults, run, vonk, wait_for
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


def test_fail16_take_starts_again_rather_than_mix_the_records_of_its_jobs(app):
    sc = app.start(settings=OVER_THE_WIRE)
    records = losing_an_output(sc, app.cues, sc.accumulator(0))
    assert sorted(records.take(RECORDS + 1)) == list(range(RECORDS))


def test_fail16_an_iterator_fails_rather_than_mix_old_and_new_records(app):
    sc = app.start(settings=OVER_THE_WIRE)
    records = scattered(sc, app.cues).toLocalIterator()
    next(records)
    victim = kill_a_mapper(app.cues)
    wait_for(lambda: not faults.is_running(victim))
    with pytest.raises(Exception, match="has already seen records"):
        list(records)


# On one slot, the last reducer deletes the shuffle's files and crashes. Its retry cannot fetch.
C_PROGRAM = """
#include <vonk/vonk.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

static void scatter(vonk_call *call)
{
    for (int64_t i = 0, key; i < 1000 && getrandom(&key, sizeof key, 0) > 0; i++)
        vonk_emit(call, vonk_i64(key), vonk_i64(i * i));
}
VONK_REGISTER(partition, scatter);

static void tally(vonk_call *call)
{
    if (vonk_partition(call) == 2 && mkdir(getenv("MARK"), 0700) == 0) {
        while (vonk_next(call, &(vonk_record){0})) continue;
        if (system("find $SCRATCH -name 'shuffle_*' -delete") == 0) abort();
    }
    for (vonk_record record; vonk_next(call, &record); vonk_emit(call, record.key, record.value))
        vonk_accumulate_i64(call, (vonk_accumulator){1}, 1);
}
VONK_REGISTER(partition, tally);

static bool look(void *user, uint32_t partition, const vonk_records *records)
{
    return user || partition || records;
}

static vonk_error *take_all(vonk_rdd *rdd)
{
    vonk_records *taken;
    vonk_error *error = vonk_take(rdd, 9999, &taken);
    int64_t sum = 0;
    for (size_t i = 0; i < vonk_records_count(taken); i++)
        sum += vonk_to_i64(vonk_records_at(taken, i).value);
    printf("sum %lld\\n", (long long)sum);
    return error;
}

int main(int argc, char **argv)
{
    vonk_init();
    vonk_context *context = vonk_start(NULL);
    vonk_accumulator seen = vonk_accumulator_create_named(context, "seen");
    vonk_rdd *scattered = vonk_source(context, VONK_FN(scatter), 2, NULL);
    vonk_rdd *shuffled = vonk_partition_by(scattered, VONK_NO_FN, 3);
    vonk_rdd *rdd = vonk_map_partitions(shuffled, VONK_FN(tally));
    uint64_t count = 0;
    vonk_error *error = strcmp(argv[argc - 1], "count") == 0 ? vonk_count(rdd, &count)
        : strcmp(argv[argc - 1], "take") == 0 ? take_all(rdd)
        : vonk_job_finish(vonk_submit(rdd, NULL, 0, look, NULL));
    if (error) puts(vonk_error_message(error));
    else printf("%d records, %d seen\\n", (int)count, (int)vonk_accumulator_i64(context, seen));
    vonk_stop(context);
}
"""


@pytest.mark.parametrize(
    "action, says",
    [
        ("count", "2000 records, 2000 seen"),
        ("take", f"sum {2 * sum(i * i for i in range(1000))}\n"),
        ("handler", "has already seen results"),
    ],
)
def test_fail16_in_c_only_a_result_handler_fails_the_job(tmp_path, action, says):
    flags = vonk("config", "--cflags", "--libs").stdout.split()
    run("cc", "-xc", "-", "-o", tmp_path / "program", *flags, input=C_PROGRAM)
    options = ["--master=local[1,2]", f"--conf=spark.local.dir={tmp_path}"]
    env = {"MARK": tmp_path / "mark", "SCRATCH": tmp_path}
    done = vonk("submit", *options, tmp_path / "program", action, env=env)
    assert says in done.stdout
    assert action != "count" or "Job 0 discards 2 results" in done.stderr
