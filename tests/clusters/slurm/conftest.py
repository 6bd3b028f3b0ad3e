"""A real Slurm: munged, slurmctld and two slurmds, with eight CPUs and two GPUs each on paper.
Every test runs on the system's own version, and on the 24.11 that `prepare` unpacks."""

import shutil
import tempfile
from pathlib import Path

import pytest
from scenarios import Cluster

from support import run, wait_for
from support.processes import Processes

NEWER = Path(__file__).parents[3] / "build/tools/slurm-24.11"
CONFIGURATION = """
ClusterName=vonk
SlurmctldHost=node1
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MpiDefault=none
GresTypes=gpu
MessageTimeout=60
BatchStartTimeout=240
NodeName=DEFAULT CPUs=8 RealMemory=16384
NodeName=n08 NodeHostname=node1 Port=7008 Gres=gpu:2
NodeName=n09 NodeHostname=node1 Port=7009 Gres=gpu:a100:2
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=1
"""
GPUS = """
NodeName=n08 Name=gpu File=/dev/null
NodeName=n08 Name=gpu File=/dev/zero
NodeName=n09 Name=gpu Type=a100 File=/dev/null
NodeName=n09 Name=gpu Type=a100 File=/dev/zero
"""


def live_jobs():
    return run("squeue", "--noheader", "--format=%i %j %T").stdout.splitlines()


@pytest.fixture(scope="session", params=["installed", "24.11"])
def slurm(request):
    folder = Path(tempfile.mkdtemp(prefix="vonk-slurm-"))  # Short, because it holds a socket.
    newer = request.param == "24.11"
    plugins = f"PluginDir={NEWER}/plugins\n" if newer else ""
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder) + plugins)
    (folder / "gres.conf").write_text(GPUS)
    run("mungekey", "--create", f"--keyfile={folder}/munge.key")
    with pytest.MonkeyPatch.context() as patch, Processes(folder) as daemons:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        if newer:
            patch.setenv("PATH", f"{NEWER}/commands", prepend=":")
            assert "24.11" in run("squeue", "--version").stdout
        step_daemon = ["-d", NEWER / "commands/slurmstepd"] if newer else []
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        daemons.start(
            "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files
        )
        wait_for((folder / "munge.socket").exists, "munged")
        daemons.start("slurmctld", "-D")
        for node in ("n08", "n09"):
            daemons.start("slurmd", "-D", "-N", node, *step_daemon)
        wait_for(lambda: run("sinfo", "-ho%t", check=False).stdout.strip() == "idle", "the nodes")
        yield
    shutil.rmtree(folder)


class Slurm(Cluster):
    wait_setting = "vonk.slurm.waitAppCompletion"
    loss_reason = "is FAILED: it was killed by signal 9"

    def __init__(self, folder):
        self.folder = folder
        self.options = ["--master=slurm", "--conf=vonk.slurm.pollInterval=300ms"]

    def evict(self):
        run("scancel", "--me")

    def leftovers(self):
        return live_jobs()


@pytest.fixture
def cluster(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    queue = Slurm(tmp_path)
    yield queue
    queue.clear()
