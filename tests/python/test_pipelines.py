"""Random pipelines agree with a plain-Python model."""

from support.pipelines import check_pipelines


def test_pipelines_agree_with_the_model(sc):
    assert check_pipelines(sc, 150) == 150


def test_pipelines_agree_with_the_model_when_they_spill(context_with, tmp_path):
    log_settings = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(tmp_path)}
    plain_log = {"spark.eventLog.compress": "false", "spark.eventLog.rolling.enabled": "false"}
    sc = context_with({"spark.python.worker.memory": "16k", **log_settings, **plain_log})
    assert check_pipelines(sc, 25, copies=200) == 25
    sc.stop()
    (log,) = tmp_path.iterdir()
    events = log.read_text().replace(" ", "")
    assert events.count('"DiskBytesSpilled":') > events.count('"DiskBytesSpilled":0'), "no spills"
