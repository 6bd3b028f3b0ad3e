"""A standalone cluster whose workers each have a network namespace and private scratch folder.

The sandbox's own namespace (10.77.0.1) holds the masters, ZooKeeper and client-mode drivers."""

import itertools
import os
from pathlib import Path

from support import free_port, port_is_open, run, wait_for
from support.standalone import Cluster

HUB = "10.77.0.1"
SCRATCH = "/run/scratch"  # Every worker has this path, and none sees another's files there.
_numbers = itertools.count(10)


class Machine:
    def __init__(self):
        number = next(_numbers)
        self.name, self.address = f"m{number}", f"10.77.0.{number}"
        run("ip", "netns", "add", self.name)
        run("ip", "link", "add", self.name, "type", "veth", "peer", "eth0", "netns", self.name)
        run("ip", "link", "set", self.name, "master", "d0", "up")
        inside = f"link set lo up\naddress add {self.address}/24 dev eth0\nlink set eth0 up\n"
        run("ip", "-n", self.name, "-batch", "-", input=inside)
        Path(SCRATCH).mkdir(exist_ok=True)
        mount = f'mount -t tmpfs tmpfs {SCRATCH} && exec "$@"'
        self.enter = ["ip", "netns", "exec", self.name, "sh", "-c", mount, "sh"]

    def nft(self, rules):
        run("ip", "netns", "exec", self.name, "nft", "-f", "-", input=rules)

    def cut_off(self):
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; {side} eth0 drop; }}\n"
            for hook, side in [("input", "iifname"), ("output", "oifname")]
        )
        self.nft(f"table inet cut {{\n{chains}}}\n")

    def heal(self):
        self.nft("flush ruleset\n")

    def bytes_sent(self):
        for line in Path("/proc/net/dev").read_text().splitlines():
            name, _, counters = line.partition(":")
            if name.strip() == self.name:
                return int(counters.split()[0])
        raise LookupError(self.name)


class NetworkedCluster(Cluster):
    def __init__(self, processes, folder):
        super().__init__(processes, folder, host=HUB)
        # A bridge otherwise changes its hardware address as machines come.
        run("ip", "link", "set", "d0", "address", "02:00:00:00:00:01")

    def start_worker(self, machine=None, **options):
        machine = machine or Machine()
        env = {"SPARK_LOCAL_DIRS": SCRATCH}
        worker = super().start_worker(within=machine.enter, env=env, **options)
        worker.machine = machine
        return worker

    def recovery_on_disk(self):
        folder = self.folder / "state"
        return {"spark.deploy.recoveryMode": "FILESYSTEM", "spark.deploy.recoveryDirectory": folder}

    def start_zookeeper(self):
        """Returns the process, and a master's settings for it."""
        port, config = free_port(), self.folder / "zoo.cfg"
        lines = ["tickTime=500", f"dataDir={self.folder}", f"clientPort={port}"]
        # While it waits for a busy disk it answers no ping, and sessions would expire.
        config.write_text("\n".join([*lines, "forceSync=no", "admin.enableServer=false", ""]))
        java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        main = "org.apache.zookeeper.server.ZooKeeperServerMain"
        server = self.processes.start(*java, "-cp", "/usr/share/java/zookeeper.jar", main, config)
        wait_for(lambda: port_is_open(port), "ZooKeeper", 120)
        return server, {
            "spark.deploy.recoveryMode": "ZOOKEEPER",
            "spark.deploy.zookeeper.url": f"127.0.0.1:{port}",
            "vonk.deploy.zookeeper.sessionTimeout": "10s",
        }


def resident_kib(process):
    return (
        int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        >> 10
    )
