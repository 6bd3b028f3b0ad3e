"""An HDFS with two NameNodes and two DataNodes, of which one each is lost in mid-job."""

from support import hadoop
from support.storage import evaluate

SERVICE = {
    "dfs.nameservices": "main",
    "dfs.ha.namenodes.main": "nn0,nn1",
    "dfs.namenode.http-address.main.nn0": "localhost:9870",
    "dfs.namenode.http-address.main.nn1": "localhost:9871",
    "dfs.replication": 2,
}


def test_a_job_outlives_the_active_namenode_and_the_nearest_datanode(tmp_path):
    """The NameNode goes on naming the stopped DataNode, since it is the one on our own host."""
    source = """
        import pathlib, time
        def order(name):
            pathlib.Path(name).touch()
            while os.path.exists(name):
                time.sleep(0.02)
        sc.range(300_000, numSlices=2).saveAsTextFile("/first")
        numbers = sc.textFile("/first", 4).map(int)
        show(numbers.sum())
        order("fail-over")
        show(numbers.sum())
        order("stop-localhost")
        numbers.coalesce(2).saveAsTextFile("/second")
        show(sc.textFile("/second").map(int).sum())
    """
    changes = {"core-site.xml": {"fs.defaultFS": "hdfs://main"}, "hdfs-site.xml": SERVICE}
    with hadoop.cluster(tmp_path, "pairs", changes) as conf:
        env = {"HADOOP_CONF_DIR": conf, "HADOOP_USER_NAME": hadoop.USER}
        assert evaluate(tmp_path, source, env=env) == [sum(range(300_000))] * 3
