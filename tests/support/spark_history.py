"""Spark's own History Server, as a judge and as a yardstick."""

from pathlib import Path


def spark_history_command(spark_home, folder, port, scratch):
    """The command and the variables that serve `folder` on loopback."""
    settings = Path(scratch, "history.conf")
    settings.write_text(f"spark.history.fs.logDirectory={folder}\nspark.history.ui.port={port}\n")
    server = "org.apache.spark.deploy.history.HistoryServer"
    command = (Path(spark_home, "bin", "spark-class"), server, "--properties-file", settings)
    return command, {"SPARK_HOME": str(spark_home), "SPARK_LOCAL_IP": "127.0.0.1"}
