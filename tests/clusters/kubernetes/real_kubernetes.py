"""A real one-node Kubernetes: etcd, the control plane, containerd and a kubelet.

No registry is needed. The image holds only busybox, tini and links into /usr, and the pods mount
this machine's /usr, Python and checkout. They have their own /tmp and addresses, so shuffles cross
the network. The sandbox's cgroups are read-only, so no memory limit is enforced.
"""

import hashlib
import io
import json
import os
import platform
import secrets
import sys
import tarfile
from pathlib import Path

from support import ROOT, run, wait_for

BIN = ROOT / "build/tools/kubernetes/bin"
SERVER = "https://10.77.0.1:6443"
IMAGE = "localhost/vonk:test"
MOUNTED = sorted({"/usr", str(ROOT), os.path.realpath(sys.base_prefix)})

CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{image}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{BinaryName = "{folder}/runc"}}
"""


def kubectl(*arguments, **options):
    return run(BIN / "kubectl", *arguments, **options)


def kubeconfig(user, namespace="default", authority="apiserver.crt"):
    return json.dumps(
        {
            "current-context": "test",
            "contexts": [
                {"name": "test", "context": {"cluster": "c", "user": "u", "namespace": namespace}}
            ],
            "clusters": [
                {"name": "c", "cluster": {"server": SERVER, "certificate-authority": authority}}
            ],
            "users": [{"name": "u", "user": user}],
        }
    )


def archive(files, links=()):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, f"usr/{name}"
            tar.addfile(entry)
    return out.getvalue()


def image():
    files = {"busybox": Path("/bin/busybox").read_bytes(), "tmp/.keep": b""}
    files["tini"] = Path("/usr/bin/tini-static").read_bytes()
    layer = archive(files, links=["bin", "lib", "lib64"])
    description = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {
            "Entrypoint": ["/tini", "--"],
            "Cmd": ["/busybox", "sleep", "inf"],
            "Env": [f"PATH={sys.prefix}/bin:/usr/bin"],
        },
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [IMAGE], "Layers": ["layer.tar"]}]
    texts = {"config.json": description, "manifest.json": manifest}
    return archive({"layer.tar": layer, **{n: json.dumps(t).encode() for n, t in texts.items()}})


def start_control_plane(daemons, folder):
    token = secrets.token_hex(16)
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    (folder / "kubeconfig").write_text(kubeconfig({"token": token}))
    os.environ["KUBECONFIG"] = str(folder / "kubeconfig")
    os.environ["KUBECACHEDIR"] = str(folder / "cache")
    run("openssl", "genrsa", "-out", folder / "accounts.key", "2048")
    daemons.start(BIN / "etcd", "--data-dir=/var/lib/etcd")
    daemons.start(
        BIN / "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        "--advertise-address=10.77.0.1",
        "--authorization-mode=RBAC",
        "--service-account-issuer=vonk",
        f"--cert-dir={folder}",
        f"--token-auth-file={folder}/tokens",
        f"--service-account-key-file={folder}/accounts.key",
        f"--service-account-signing-key-file={folder}/accounts.key",
    )
    wait_for(lambda: kubectl("get", "--raw=/readyz", check=False).returncode == 0, "the API", 240)
    common = [f"--kubeconfig={folder}/kubeconfig", "--leader-elect=false"]
    daemons.start(BIN / "kube-scheduler", *common)
    daemons.start(
        BIN / "kube-controller-manager",
        *common,
        "--node-monitor-grace-period=10m",
        f"--root-ca-file={folder}/apiserver.crt",
        f"--flex-volume-plugin-dir={folder}/plugins",
    )


def start_containerd(daemons, folder):
    (folder / "runc").write_text('#!/bin/sh\nexec runc --rootless=true "$@"\n')
    (folder / "runc").chmod(0o755)
    (folder / "containerd.toml").write_text(CONTAINERD.format(image=IMAGE, folder=folder))
    network = {"cniVersion": "0.3.1", "name": "pods", "type": "bridge", "isDefaultGateway": True}
    network["ipam"] = {"type": "host-local", "subnet": "10.88.0.0/24"}
    (folder / "cni").mkdir()
    (folder / "cni/pods.conf").write_text(json.dumps(network))
    run("mount", "--bind", "/proc/sys/net", "/proc/sys/net")  # These belong to our own namespace.
    run("mount", "-o", "remount,bind,rw", "/proc/sys/net")
    daemons.start("containerd", "--config", folder / "containerd.toml")
    (folder / "image.tar").write_bytes(image())
    load = ["ctr", "--namespace=k8s.io", "images", "import", folder / "image.tar"]
    wait_for(lambda: run(*load, check=False).returncode == 0, "containerd", 240)


def start_kubelet(daemons, folder):
    # The kubelet insists on these values. It is shown copies, and the kernel keeps its own.
    wanted = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}
    for name, value in wanted.items():
        copy = folder / Path(name).name
        copy.write_text(f"{value}\n")
        run("mount", "--bind", copy, f"/proc/sys/{name}")
    daemons.start(
        BIN / "kubelet",
        f"--kubeconfig={folder}/kubeconfig",
        f"--volume-plugin-dir={folder}/plugins",
        "--cgroups-per-qos=false",
        "--enforce-node-allocatable=",
        "--eviction-hard=",
        "--fail-swap-on=false",
        "--protect-kernel-defaults",
        "--make-iptables-util-chains=false",
        "--oom-score-adj=0",
    )


def node_is_ready():
    nodes = json.loads(kubectl("get", "nodes", "--output=json").stdout)["items"]
    conditions = [c for node in nodes for c in node["status"].get("conditions", [])]
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and not nodes[0]["spec"].get("taints")


def start(daemons, folder):
    for private in ("/var/lib", "/var/log"):
        run("mount", "-t", "tmpfs", "tmpfs", private)
    start_containerd(daemons, folder)
    start_control_plane(daemons, folder)
    start_kubelet(daemons, folder)
    wait_for(node_is_ready, "the node", 240)
