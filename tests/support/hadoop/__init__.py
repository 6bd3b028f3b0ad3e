"""A real HDFS and YARN in one JVM, on Hadoop's usual ports: for use inside tools/sandbox."""

import contextlib
import json
import os
import pwd
import shutil
import string
import urllib.request
from urllib.parse import quote, urlencode
from xml.sax.saxutils import escape

from support import ROOT
from support.processes import Processes

TOOLS = ROOT / "build" / "tools" / "hadoop"
JARS = f"{TOOLS}/jars/*"
USER = pwd.getpwuid(os.getuid()).pw_name  # Who starts HDFS is its superuser.
HOME = f"/user/{USER}"
QUEUES = "yarn.scheduler.capacity"

SITE = {
    "core-site.xml": {"fs.defaultFS": "hdfs://localhost:8020"},
    "hdfs-site.xml": {
        "dfs.blocksize": 1 << 20,
        "dfs.ls.limit": 20,
        "dfs.datanode.hostname": "localhost",
        "dfs.namenode.delegation.token.always-use": "true",
    },
    "yarn-site.xml": {
        "yarn.minicluster.fixed.ports": "true",
        "yarn.minicluster.use-rpc": "true",
        "yarn.minicluster.yarn.nodemanager.resource.memory-mb": 16384,
        "yarn.resourcemanager.hostname": "node1",
        "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": 100,
        "yarn.nodemanager.disk-health-checker.enable": "false",
        "yarn.node-labels.enabled": "true",
        "yarn.node-labels.fs-store.root-dir": "file://${java.io.tmpdir}/labels",
        "yarn.scheduler.minimum-allocation-mb": 128,
        "yarn.application.classpath": f"$HADOOP_CONF_DIR,{JARS}",
    },
    "capacity-scheduler.xml": {
        f"{QUEUES}.root.queues": "default,night,tiny",
        f"{QUEUES}.root.default.capacity": 50,
        f"{QUEUES}.root.night.capacity": 49,
        f"{QUEUES}.root.tiny.capacity": 1,
        f"{QUEUES}.root.tiny.maximum-capacity": 1,
        f"{QUEUES}.root.default.user-limit-factor": 2,
        f"{QUEUES}.root.accessible-node-labels.big.capacity": 100,
        f"{QUEUES}.root.default.accessible-node-labels.big.capacity": 100,
        f"{QUEUES}.maximum-am-resource-percent": 1,
        f"{QUEUES}.node-locality-delay": 0,
    },
}


def write_site_file(path, properties):
    rows = "".join(
        f"<property><name>{key}</name><value>{escape(str(value))}</value></property>\n"
        for key, value in properties.items()
    )
    path.write_text(f"<configuration>\n{rows}</configuration>\n")


@contextlib.contextmanager
def cluster(folder, kind, changes=None, *java_options):
    """Runs the cluster in `folder`, and gives the folder of its site files, which have SITE's
    properties and those of `changes`. `folder` can then be HADOOP_HOME.
    """
    command = folder / "bin/hadoop"  # Maven has Hadoop's jars but not its scripts.
    command.parent.mkdir()
    command.write_text(f"#!/bin/sh\necho '{JARS}'\n")
    command.chmod(0o755)
    conf = folder / "conf"
    conf.mkdir()
    changes = changes or {}
    for name in SITE.keys() | changes.keys():
        write_site_file(conf / name, {**SITE.get(name, {}), **changes.get(name, {})})
    java_home = os.path.dirname(os.path.dirname(os.path.realpath(shutil.which("java"))))
    with Processes(folder) as processes:
        processes.start(
            *("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *java_options),
            *("--add-opens=java.base/java.lang=ALL-UNNAMED", f"-Djava.io.tmpdir={folder}"),
            *("-cp", f"{conf}:{TOOLS}:{JARS}", "TestCluster", kind),
            env={"HADOOP_CONF_DIR": conf, "JAVA_HOME": java_home},
            cwd=folder,
        ).wait_for_output("The cluster is up", timeout=240)
        yield conf


def webhdfs(method, path, operation, data=None, **parameters):
    """Asks HDFS directly, as its superuser. Gives JSON, or for OPEN the bytes."""
    query = urlencode({"op": operation, "user.name": USER, **parameters})
    url = f"http://localhost:9870/webhdfs/v1{quote(path)}?{query}"
    if data is not None:
        url = webhdfs(method, path, operation, noredirect="true", **parameters)["Location"]
        url = quote(url, safe=string.punctuation)  # Hadoop leaves other alphabets as they are.
    with urllib.request.urlopen(urllib.request.Request(url, data, method=method)) as reply:
        body = reply.read()
    return body if operation == "OPEN" or not body else json.loads(body)


def names_in(folder):
    listing = webhdfs("GET", folder, "LISTSTATUS")["FileStatuses"]["FileStatus"]
    return [entry["pathSuffix"] for entry in listing]
