import itertools

import pytest
import real_kubernetes
from real_kubernetes import IMAGE, MOUNTED, SERVER, kubeconfig, kubectl
from scenarios import Cluster

from support import ROOT, wait_for
from support.processes import Processes

namespace_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with Processes(folder) as daemons:
        real_kubernetes.start(daemons, folder)
        yield folder


class Kubernetes(Cluster):
    """A namespace of its own, used with no more rights than the shipped manifest gives."""

    wait_setting = "spark.kubernetes.submission.waitAppCompletion"
    loss_reason = "-exec-1 was killed by signal 9"

    def __init__(self, folder, system_folder):
        self.folder = folder
        self.namespace = f"test-{next(namespace_numbers)}"
        self.account = f"system:serviceaccount:{self.namespace}:vonk"
        self.authority = system_folder / "apiserver.crt"
        kubectl("create", "namespace", self.namespace)
        self.kubectl("apply", "--filename", ROOT / "deploy/kubernetes/rbac.yaml")
        self.await_success("get", "serviceaccount/default", "configmap/kube-root-ca.crt")
        self.await_success("auth", "can-i", "create", "pods", f"--as={self.account}")
        self.token = self.kubectl("create", "token", "vonk").stdout.strip()
        self.kubeconfig = folder / "kubeconfig"
        self.sign_in_as({"token": self.token})

        settings = {
            "container.image": IMAGE,
            "container.image.pullPolicy": "Never",
            "driver.master": SERVER,
            "authenticate.driver.serviceAccountName": "vonk",
        }
        for role in ("driver", "executor"):
            settings[f"{role}.request.cores"] = "100m"
            for number, path in enumerate([*MOUNTED, folder]):
                volume = f"{role}.volumes.hostPath.v{number}"
                settings[f"{volume}.mount.path"] = settings[f"{volume}.options.path"] = path
                settings[f"{volume}.mount.readOnly"] = path != folder
        lines = [f"spark.kubernetes.{key} {value}\n" for key, value in settings.items()]
        lines += ["spark.driver.memory 512m\n", "spark.executor.memory 512m\n"]
        (folder / "pods.conf").write_text("".join(lines))
        self.options = [f"--master=k8s://{SERVER}", f"--properties-file={folder}/pods.conf"]

    def sign_in_as(self, user):
        self.kubeconfig.write_text(kubeconfig(user, self.namespace, str(self.authority)))

    def kubectl(self, *arguments, **options):
        admin = f"--kubeconfig={self.authority.with_name('kubeconfig')}"
        return kubectl(admin, "--namespace", self.namespace, *arguments, **options)

    def await_success(self, *arguments):
        """Controllers and the API server's own caches take a moment over each change."""
        wait_for(lambda: self.kubectl(*arguments, check=False).returncode == 0, arguments)

    def allow_listing_nodes(self):
        name = f"{self.namespace}-nodes"
        self.kubectl("create", "clusterrole", name, "--verb=list", "--resource=nodes")
        binding = [f"--clusterrole={name}", f"--serviceaccount={self.namespace}:vonk"]
        self.kubectl("create", "clusterrolebinding", name, *binding)
        self.await_success("auth", "can-i", "list", "nodes", f"--as={self.account}")

    def evict(self):
        self.kubectl("delete", "pods,secrets", "--all", "--grace-period=1", "--wait=false")

    def leftovers(self):
        return self.kubectl("get", "pods,secrets", "--output=name").stdout.split()


@pytest.fixture
def cluster(kubernetes, tmp_path, monkeypatch):
    space = Kubernetes(tmp_path, kubernetes)
    monkeypatch.setenv("KUBECONFIG", str(space.kubeconfig))
    yield space
    print(space.kubectl("logs", "--selector=spark-role", "--tail=50", check=False).stdout)
    space.clear()
