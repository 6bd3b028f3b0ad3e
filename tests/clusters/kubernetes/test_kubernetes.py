import json
import re
import sys

import pytest
from real_kubernetes import IMAGE
from scenarios import *  # noqa: F403
from scenarios import (
    ANSWER,
    FULL,
    PATIENCE,
    PROGRAMS,
    await_executors,
    executors,
    serving,
    start_in_a_full_cluster,
)

from support import wait_for, write_program
from support.exclusion import EXCLUDE_AT_ONCE, FAIL_ON_ONE_HOST

FOUND_NONE = 'pods "x" not found'
TEMPLATE = """\ufeff---
apiVersion: v1
kind: Pod
metadata:
  namespace: elsewhere
  resourceVersion: "7"
  uid: 0c0ffee0-0000-4000-8000-000000000000
  labels: {team: data}
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: helper
      image: &image localhost/vonk:test
      imagePullPolicy: Never
    - name: main
      image: *image
      env:
        - {name: FROM_TEMPLATE, value: "yes"}
        - {name: SPARK_LOCAL_IP, value: 127.0.0.1}
""".replace("\n", "\r\n")


def pods(cluster):
    return json.loads(cluster.kubectl("get", "pods", "--output=json").stdout)["items"]


def test_a_template_is_kept_and_the_key_is_only_in_the_secret(cluster, processes):
    (cluster.folder / "pod.yaml").write_text(TEMPLATE)
    settings = {"podTemplateFile": "pod.yaml", "podTemplateContainerName": "main", "label.a": "b"}
    options = [f"--conf=spark.kubernetes.executor.{k}={v}" for k, v in settings.items()]
    options += ["--num-executors=1", "--executor-memory=1000m"]
    driver = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)

    (pod,) = pods(cluster)
    helper, main = pod["spec"]["containers"]
    variables = {variable["name"]: variable for variable in main["env"]}
    assert pod["metadata"]["labels"].items() >= {"team": "data", "a": "b"}.items()
    assert pod["metadata"]["ownerReferences"][0]["kind"] == "Secret"
    assert "args" not in helper
    assert main["resources"]["limits"] == {"memory": "1400Mi"}
    assert variables["FROM_TEMPLATE"]["value"] == "yes"
    assert "secretKeyRef" in variables["VONK_APP_KEY"]["valueFrom"]

    cluster.kubectl("delete", "pod", pod["metadata"]["name"], "--wait=false")
    await_executors("2")
    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    assert ANSWER in driver.output()
    cluster.assert_clean()


def test_a_drivers_pod_takes_small_files_along_and_owns_the_executors(cluster, tmp_path_factory):
    outside = tmp_path_factory.mktemp("not-mounted")
    (outside / "helper.py").write_text("def double(x): return 2 * x")
    template = tmp_path_factory.mktemp("templates") / "a,#b" / "pod.yaml"
    template.parent.mkdir()
    template.write_text("spec: {containers: [{workingDir: /tmp}]}")
    (outside / "main.py").write_text(
        "import helper, pyspark, sys, time\n"
        "total = pyspark.SparkContext().range(4).map(helper.double).sum()\n"
        "open(f'{sys.argv[1]}/total-{total}', 'w').close(); time.sleep(600)\n"
    )
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=false", "--num-executors=1"]
    options.append(f"--conf=spark.kubernetes.executor.podTemplateFile={template}")
    cluster.submit(
        *options, "--py-files", outside / "helper.py", outside / "main.py", cluster.folder
    )
    cluster.await_mark("total-12")
    by_role = {pod["metadata"]["labels"]["spark-role"]: pod for pod in pods(cluster)}
    driver, executor = by_role["driver"]["metadata"], by_role["executor"]["metadata"]
    assert [each["workingDir"] for each in by_role["executor"]["spec"]["containers"]] == ["/tmp"]
    assert executor["ownerReferences"][0]["uid"] == driver["uid"]
    cluster.kubectl("delete", "pod", driver["name"], "--grace-period=1")
    cluster.assert_clean()


def test_in_cluster_credentials_and_a_file_too_large_for_a_secret(cluster, tmp_path_factory):
    outside = tmp_path_factory.mktemp("not-mounted")
    (outside / "large file").write_bytes(bytes(1 << 20))
    source = """
        import os, pyspark, sys
        size = lambda _: os.path.getsize(pyspark.SparkFiles.get("large file"))
        with pyspark.SparkContext() as sc:
            open(f"{sys.argv[1]}/size", "w").write(f"{sc.master} {sc.range(1).map(size).sum()}")
    """
    # The node has no kube-proxy, so the usual variables are pointed straight at the API server.
    settings = ["driver.master=", "driverEnv.KUBERNETES_SERVICE_HOST=10.77.0.1"]
    settings += ["driverEnv.KUBERNETES_SERVICE_PORT=6443"]
    words = ["--deploy-mode=cluster", "--num-executors=1", "--files", outside / "large file"]
    words += [f"--conf=spark.kubernetes.{each}" for each in settings]
    words += [write_program(outside, source), cluster.folder]
    assert "file.upload.path" in cluster.submit(*words, check=False).stderr
    cluster.submit(f"--conf=spark.kubernetes.file.upload.path={cluster.folder}/uploads", *words)
    assert (cluster.folder / "size").read_text() == f"k8s:// {1 << 20}"


def test_a_master_without_an_address_and_a_volume_for_scratch_files(cluster):
    volume = "spark.kubernetes.executor.volumes.emptyDir.spark-local-dir-1"
    source = """
        from pyspark import SparkContext, SparkFiles
        print(SparkContext().range(1).map(lambda _: SparkFiles.getRootDirectory()).collect())
    """
    options = ["--master=k8s://", "--num-executors=1", f"--conf={volume}.mount.path=/scratch"]
    assert "['/scratch/" in cluster.submit(*options, write_program(cluster.folder, source)).stdout
    cluster.assert_clean()


def test_kubernetes_accepts_a_shunned_node_and_a_claim_on_demand(cluster, processes):
    options = [f"--conf={each}" for each in EXCLUDE_AT_ONCE]
    program = write_program(cluster.folder, FAIL_ON_ONE_HOST)
    driver = cluster.start(processes, *options, "--num-executors=2", program)
    wait_for(lambda: "3" in executors(), "a replacement, on the only node", PATIENCE)
    assert any("node1" in json.dumps(pod["spec"].get("affinity")) for pod in pods(cluster))
    driver.kill()
    cluster.assert_clean()

    volume = "--conf=spark.kubernetes.executor.volumes.persistentVolumeClaim.data"
    fields = ["mount.path=/data", "options.claimName=OnDemand", "options.sizeLimit=1Gi"]
    cluster.start(processes, *(f"{volume}.{field}" for field in fields), program)
    wait_for(lambda: cluster.kubectl("get", "pvc", "-oname").stdout.count("-data") == 2, "claims")


def test_an_image_that_cannot_be_pulled(cluster):
    with serving(cluster.folder) as url:  # It is no registry.
        image = f"--conf=spark.kubernetes.container.image={url.removeprefix('http://')}/absent:1"
        policy = "--conf=spark.kubernetes.container.image.pullPolicy=Always"
        said = cluster.refusal(image, policy, "--conf=vonk.cluster.refusalTimeout=2s")
    assert re.search("ErrImagePull|ImagePullBackOff|Failed to pull image", said)
    cluster.assert_clean()


def test_a_credential_plug_in_gives_the_token(cluster):
    reply = json.dumps({"kind": "ExecCredential", "status": {"token": cluster.token}})
    command = {"command": sys.executable, "args": ["-c", "import os; print(os.environ['R'])"]}
    cluster.sign_in_as({"exec": {**command, "env": [{"name": "R", "value": reply}]}})
    assert FOUND_NONE in cluster.submit("--master=k8s://", "--status=x", check=False).stderr


def test_a_kubeconfigs_fields_mean_what_they_mean_to_kubectl(cluster):
    plain = cluster.kubeconfig.read_text()
    for part, fields, answer in [
        ("cluster", {"server": "https://127.0.0.2:6443"}, "cannot reach"),
        (
            "cluster",
            {"server": "https://127.0.0.2:6443", "tls-server-name": "kubernetes"},
            FOUND_NONE,
        ),
        ("cluster", {"certificate-authority-data": "", "proxy-url": ""}, FOUND_NONE),
        ("cluster", {"certificate-authority-data": "DATA+OMITTED"}, "config view --raw"),
        ("context", {"namespace": 2024}, "namespace is not text"),
        ("user", {"client-key": "", "tokenFile": ""}, FOUND_NONE),
        ("user", {"as": "ann"}, 'cannot impersonate resource "users"'),
    ]:
        config = json.loads(plain)
        config["users"][0]["user"]["token"] += "\n"
        config[f"{part}s"][0][part].update(fields)
        cluster.kubeconfig.write_text(json.dumps(config, indent="\t"), encoding="utf-16")
        assert answer in cluster.submit("--master=k8s://", "--status=x", check=False).stderr, fields


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("authenticate.oauthToken=wrong", "401"),
        ("namespace=nowhere", 'in the namespace "nowhere"'),
        ("context=nothing", 'no context "nothing"'),
        ("container.image=localhost/absent:1", "ErrImageNeverPull"),
        ("executor.label.a=not a label", "Invalid value"),
        ("executor.podTemplateFile=absent.yaml", "absent.yaml"),
    ],
)
def test_what_cannot_run_ends_with_the_reason(cluster, setting, reason):
    assert reason in cluster.refusal(f"--conf=spark.kubernetes.{setting}")
    cluster.assert_clean()


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("executor.request.cores=1000", "Insufficient cpu"),
        ("executor.secrets.absent=/secret", 'secret "absent" not found'),
    ],
)
def test_what_is_refused_for_too_long_ends_with_the_reason(cluster, setting, reason):
    options = [f"--conf=spark.kubernetes.{setting}", "--conf=vonk.cluster.refusalTimeout=2s"]
    assert reason in cluster.refusal(*options)
    cluster.assert_clean()


def node_cpus(cluster):
    return cluster.kubectl("get", "node/node1", "-ojsonpath={.status.allocatable.cpu}").stdout


def fill_the_node(cluster):
    container = {"name": "c", "image": IMAGE, "imagePullPolicy": "Never"}
    container["resources"] = {"requests": {"cpu": node_cpus(cluster)}}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "other"}}
    pod["spec"] = {"containers": [container], "terminationGracePeriodSeconds": 1}
    cluster.kubectl("create", "--filename=-", input=json.dumps(pod))
    cluster.kubectl("wait", "pod/other", "--for=condition=PodScheduled", "--timeout=100s")


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_a_full_cluster_is_waited_for(cluster, processes, mode):
    cluster.allow_listing_nodes()
    fill_the_node(cluster)
    job = start_in_a_full_cluster(cluster, processes, mode)
    assert "Insufficient cpu" in job.output()
    cluster.kubectl("delete", "pod/other")
    assert job.wait(PATIENCE) == 0


def test_a_full_cluster_is_a_refusal_to_one_who_may_not_list_nodes(cluster):
    fill_the_node(cluster)
    said = cluster.refusal("--conf=vonk.cluster.refusalTimeout=100ms")
    assert "Insufficient cpu" in said and FULL not in said


def test_room_that_no_node_can_have_is_not_waited_for(cluster):
    cluster.allow_listing_nodes()
    request = "--conf=spark.kubernetes.executor.request.cores="
    said = cluster.refusal(f"{request}1000", "--conf=vonk.cluster.refusalTimeout=100ms")
    assert "Insufficient cpu" in said and FULL not in said
    cluster.assert_clean()

    # The executor would fit but for its own driver, whose pod must not be hurried.
    source = """
        from pyspark import SparkConf, SparkContext
        SparkContext(conf=SparkConf().set("vonk.cluster.refusalTimeout", "100ms")).range(1).sum()
    """
    options = ["--deploy-mode=cluster", request + node_cpus(cluster)]
    done = cluster.submit(*options, write_program(cluster.folder, source), check=False)
    assert done.returncode == 1
    said = cluster.kubectl("logs", "--selector=spark-role=driver", "--tail=-1").stdout
    assert "Insufficient cpu" in said and FULL not in said


def test_a_driver_that_cannot_start_is_deleted(cluster):
    options = [
        "--deploy-mode=cluster",
        "--conf=spark.kubernetes.container.image=localhost/absent:1",
    ]
    assert "ErrImageNeverPull" in cluster.refusal(*options)
    cluster.assert_clean()


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_a_quota_that_another_pod_uses_is_waited_for(cluster, processes, mode):
    others = [f"other-{number}" for number in (1, 2)]
    for name in others:
        cluster.kubectl("run", name, f"--image={IMAGE}", "--image-pull-policy=Never")
    cluster.kubectl("create", "quota", "two", "--hard=pods=2")
    probe = ["run", "probe", "--image=none", "--dry-run=server"]
    wait_for(lambda: "exceeded" in cluster.kubectl(*probe, check=False).stderr, "the quota")
    cluster.open_gates("reduce")
    options = ["--num-executors=1", f"--deploy-mode={mode}"]
    job = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    job.wait_for_output(FULL, PATIENCE)
    assert "exceeded quota" in job.output()
    cluster.kubectl("delete", "pod", *others, "--grace-period=1")
    assert job.wait(PATIENCE) == 0


def test_a_quota_that_admits_nothing_fails_and_a_tight_one_does_not(cluster):
    cluster.kubectl("create", "quota", "one", "--hard=pods=1,requests.memory=2Gi")
    probe = ["run", "probe", "--image=none", "--dry-run=server"]
    wait_for(lambda: "must specify" in cluster.kubectl(*probe, check=False).stderr, "the quota")
    assert "exceeded quota" in cluster.refusal("--executor-memory=8g")
    cluster.open_gates("reduce")
    assert (
        ANSWER
        in cluster.submit("--num-executors=3", PROGRAMS / "shuffle.py", cluster.folder).stdout
    )
    cluster.assert_clean()
