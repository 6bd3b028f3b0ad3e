"""Logs for the simulator, which both its command and its page are tested on."""

from support.eventlogs import Log


def waves(number, start, durations, slots=2, executors=("1",), **more):
    """A stage whose tasks take the earliest free slot, as a scheduler would have placed them."""
    free = [[start, executor] for _ in range(slots) for executor in executors]
    tasks = []
    for duration in durations:
        slot = min(free, key=lambda slot: slot[0])
        tasks.append({"start": slot[0], "end": slot[0] + duration, "executor": slot[1]})
        slot[0] += duration
    return {"id": number, "start": start, "tasks": tasks, **more}


def dynamic_log():
    """Two tasks of 10 s get a second executor after 5 s. After five idle minutes comes one more."""
    settings = {"enabled": "true", "minExecutors": "1", "shuffleTracking.enabled": "true"}
    settings = {f"spark.dynamicAllocation.{key}": value for key, value in settings.items()}
    log = Log(cores=1, settings=settings).add_executor("2", 1, at=5000)
    tasks = [{"start": 0, "end": 10_000}, {"start": 5000, "end": 15_000, "executor": "2"}]
    log.job(0, {"id": 0, "start": 0, "tasks": tasks}).remove_executor("2", 75_000, "idle")
    return log.job(1, waves(1, 315_000, [1000])).end(320_000)


def uneven_log():
    """Three executors are the fastest: a fourth arrives late, and is slow to start on its task."""
    log = Log(cores=1).add_executor("2", 1).add_executor("3", 1).add_executor("4", 1, at=1500)
    stage = waves(0, 0, [1000] * 8, 1, "123")
    stage["tasks"].insert(6, {"start": 1500, "end": 7500, "executor": "4"})
    log.job(0, stage)
    log.of("TaskEnd")[6]["Task Metrics"] |= {"Executor Deserialize Time": 5000}
    return log.end(8000)
