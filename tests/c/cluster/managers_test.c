/* The parts of the cluster managers that need no cluster. tests/clusters has the rest. */
#include "base/conf/overhead.h"
#include "base/io/file.h"
#include "base/text/base64.h"
#include "cluster/kubernetes/access.h"
#include "cluster/kubernetes/merge.h"
#include "cluster/kubernetes/node_fit.h"
#include "cluster/kubernetes/pod.h"
#include "cluster/kubernetes/yaml.h"
#include "cluster/mesos/offer.h"
#include "cluster/slurm/slurm.h"
#include "cluster/yarn/yarn.h"
#include "support/test.h"

static vk_arena arena;

static const vk_json *yaml(const char *text)
{
    vk_error err;
    const vk_json *tree = vk_yaml_parse(vk_bytes_of(text), &arena, &err);
    if (!tree) fail_msg("%s", err.message);
    return tree;
}

static void expect_merge(const char *under, const char *over, const char *expected)
{
    vk_buf out = {0};
    vk_kube_merge(&(vk_json_writer){&out}, NULL, yaml(under), over ? yaml(over) : NULL);
    assert_string_equal(vk_buf_text(&out), expected);
    vk_buf_free(&out);
}

static void expect_bad_yaml(const char *text, const char *message)
{
    vk_error err;
    assert_null(vk_yaml_parse(vk_bytes_of(text), &arena, &err));
    assert_contains(err.message, message);
}

static void yaml_gets_kubectls_types(void **state)
{
    (void)state;
    expect_merge("[0644, '1', yes, \"no\", ~, 0.5, 1Gi, 1.2.3, !!str 4]", NULL,
                 "[420,\"1\",true,\"no\",null,0.5,\"1Gi\",\"1.2.3\",\"4\"]");
    expect_merge("\xef\xbb\xbf---\r\na: &x {1: b}\r\nc: *x\r\n---\r\n", NULL,
                 "{\"a\":{\"1\":\"b\"},\"c\":{\"1\":\"b\"}}");
}

static void bad_yaml_is_refused_with_its_line(void **state)
{
    (void)state;
    expect_bad_yaml("a: 1\n\tb: 2", "line 2");
    expect_bad_yaml("a: 1\n---\nb: 2", "line 3: a second document");
    expect_bad_yaml("&a [*a]", "without an anchor");
    vk_buf text = {0};
    for (int i = 0; i <= VK_YAML_MAX_DEPTH; i++) vk_buf_puts(&text, "[");
    expect_bad_yaml(vk_buf_text(&text), "nested too deeply");
    text.size = 0;
    vk_buf_puts(&text, "- &a0 lol\n");
    for (int i = 0; i < 40; i++) vk_buf_printf(&text, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
    expect_bad_yaml(vk_buf_text(&text), "expands too far");
    vk_buf_free(&text);
}

static void objects_merge_by_key_and_lists_by_name(void **state)
{
    (void)state;
    expect_merge("{a: 1, b: {c: 2}}", "{b: {d: 3}, a: 4}", "{\"a\":4,\"b\":{\"c\":2,\"d\":3}}");
    expect_merge("[{name: a, x: 1}, {y: 1}]", "[{name: b}, {name: a, x: 2}]",
                 "[{\"name\":\"a\",\"x\":2},{\"y\":1},{\"name\":\"b\"}]");
    expect_merge("[old, words]", "[new]", "[\"new\"]");
}

static vk_kube_state pod_with(const char *status)
{
    char *text = vk_format("{metadata: {name: p, annotations: {%s: c}}, status: {%s}}",
                           VK_KUBE_CONTAINER_NOTE, status);
    vk_kube_state seen = vk_kube_state_of(yaml(text), false);
    free(text);
    return seen;
}

static void a_pods_status_gives_the_reason(void **state)
{
    (void)state;
    vk_kube_state seen =
        pod_with("phase: Running, containerStatuses: [{name: sidecar, state: {running: {}}},"
                 "{name: c, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]");
    assert_true(seen.phase == VK_POD_ENDED && seen.failed);
    assert_string_equal(seen.reason, "pod p was killed by signal 9 (SIGKILL): OOMKilled");

    seen = pod_with("phase: Failed, conditions: [{type: DisruptionTarget, status: 'True', reason: "
                    "PreemptionByScheduler}]");
    assert_true(seen.phase == VK_POD_ENDED && !seen.failed);
    assert_string_equal(seen.reason, "pod p was evicted: PreemptionByScheduler");

    seen = pod_with("containerStatuses: [{name: c, state: {waiting: {reason: ImagePullBackOff, "
                    "message: denied}}}]");
    assert_true(seen.phase == VK_POD_WAITING && seen.pending == VK_PENDING_FATAL);
    assert_string_equal(seen.reason, "pod p is pending: ImagePullBackOff: denied");
    seen = pod_with("containerStatuses: [{name: c, state: {waiting: {reason: ImagePullBackOff}}}]");
    assert_int_equal(seen.pending, VK_PENDING_REFUSED);

    seen =
        pod_with("containerStatuses: [{name: c, state: {waiting: {reason: ContainerCreating}}}]");
    assert_true(seen.phase == VK_POD_WAITING && seen.pending == VK_PENDING_QUEUED);
}

static void a_waiting_pods_latest_event_can_change_the_verdict(void **state)
{
    (void)state;
    vk_kube_state seen = {VK_POD_WAITING, VK_PENDING_REFUSED};
    vk_kube_weigh_events(&seen, "p",
                         yaml("[{reason: TriggeredScaleUp, lastTimestamp: '2'}, {reason: "
                              "NotTriggerScaleUp, lastTimestamp: '1'},"
                              "{reason: FailedScheduling, type: Warning, eventTime: '3'}]"));
    assert_int_equal(seen.pending, VK_PENDING_QUEUED);
    vk_kube_weigh_events(&seen, "p",
                         yaml("[{reason: FailedMount, type: Warning}, {reason: Pulling}]"));
    assert_int_equal(seen.pending, VK_PENDING_QUEUED);
    vk_kube_weigh_events(&seen, "p",
                         yaml("[{reason: FailedMount, type: Warning, count: 2, message: 'failed to "
                              "sync secret cache: timed out waiting for the condition'}]"));
    assert_int_equal(seen.pending, VK_PENDING_QUEUED);
    vk_kube_weigh_events(&seen, "p", yaml("[{reason: FailedMount, type: Warning, message: why}]"));
    assert_int_equal(seen.pending, VK_PENDING_REFUSED);
    assert_string_equal(seen.reason, "pod p is pending: FailedMount: why");
}

#define ASKS(cpu) "resources: {requests: {cpu: '" cpu "'}}"
#define SMALL "containers: [{" ASKS("1") "}]"
#define REQUIRES(rule)                                                           \
    "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " \
    "{nodeSelectorTerms: [{matchExpressions: [" rule "]}]}}}"

static void a_quota_is_judged_by_its_limit_and_the_drivers_share(void **state)
{
    (void)state;
    const char *refusal =
        "pods \"p\" is forbidden: exceeded quota: q, requested: pods=1,requests.cpu=1500m, "
        "used: pods=2,requests.cpu=2, limited: pods=2,requests.cpu=2";
    assert_true(vk_kube_quota_could_admit(refusal, NULL));
    assert_true(vk_kube_quota_could_admit(refusal, yaml("{containers: [{" ASKS("500m") "}]}")));
    assert_false(vk_kube_quota_could_admit(refusal, yaml("{" SMALL "}")));
    assert_false(vk_kube_quota_could_admit("exceeded quota: q, requested: limits.memory=3Gi, used: "
                                           "limits.memory=0, limited: limits.memory=2Gi",
                                           NULL));
    assert_false(vk_kube_quota_could_admit("exceeded quota", NULL));
}

static void a_node_is_judged_by_its_size_labels_and_taints(void **state)
{
    (void)state;
    static const struct {
        const char *node, *pod, *driver;
        bool holds;
    } cases[] = {
        {"", "containers: [{" ASKS("3.5") "}, {" ASKS("400m") "}]", "", true},
        {"", "containers: [{" ASKS("3.5") "}, {" ASKS("401m") "}]", "", false},
        {"", "containers: [{resources: {requests: {memory: 1Gi}}}]", "", true},
        {"", "containers: [{resources: {requests: {memory: 1074M}}}]", "", false},
        {"", "containers: [{resources: {requests: {nvidia.com/gpu: '1'}}}]", "", false},
        {"", SMALL ", initContainers: [{" ASKS("3") "}]", "", true},
        {"", SMALL ", initContainers: [{restartPolicy: Always, " ASKS("3") "}]", "", false},
        {"", SMALL ", overhead: {cpu: '3'}", "", false},
        {"", SMALL, "nodeName: n1, containers: [{" ASKS("3") "}]", false},
        {"", SMALL, "nodeName: n2, containers: [{" ASKS("3") "}]", true},
        {"", "nodeSelector: {zone: a}", "", true},
        {"", "nodeSelector: {zone: b}", "", false},
        {"", REQUIRES("{key: zone, operator: In, values: [b, a]}"), "", true},
        {"", REQUIRES("{key: zone, operator: NotIn, values: [a]}"), "", false},
        {"", REQUIRES("{key: disk, operator: Exists}"), "", false},
        {"unschedulable: true", SMALL, "", false},
        {"taints: [{key: k, effect: PreferNoSchedule}]", SMALL, "", true},
        {"taints: [{key: k, value: v, effect: NoSchedule}]", "tolerations: [{key: k}]", "", false},
        {"taints: [{key: k, value: v, effect: NoSchedule}]", "tolerations: [{operator: Exists}]",
         "", true},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        char *text =
            vk_format("{pod: {%s}, driver: {%s}, spec: {%s}, metadata: {name: n1, labels: "
                      "{zone: a}}, status: {allocatable: {cpu: 3900m, memory: 1048576Ki}}}",
                      cases[i].pod, cases[i].driver, cases[i].node);
        const vk_json *all = yaml(text);
        if (vk_kube_could_hold(all, vk_json_get(all, "pod"), vk_json_get(all, "driver")) !=
            cases[i].holds)
            fail_msg("%s", text);
        free(text);
    }
}

#define CPUS(count, more) "[{name: cpus, scalar: {value: " #count "}, " more "}]"
#define BUSY(count, more)                                                                      \
    "{active: true, total_resources: " CPUS(count, more) ", allocated_resources: " CPUS(count, \
                                                                                        more) "}"

static void mesos_is_full_only_if_an_agent_could_hold_the_task(void **state)
{
    (void)state;
    static const struct {
        const char *agents;
        bool beside_driver, full;
    } cases[] = {
        {"[" BUSY(1, "") ", " BUSY(2, "") "]", false, true},
        {"[" BUSY(1, "") ", " BUSY(2, "") "]", true, false},
        {"[" BUSY(2, "") ", " BUSY(2, "") "]", true, true},
        {"[" BUSY(2, "") ", {active: true, total_resources: " CPUS(2, "") "}]", false, false},
        {"[" BUSY(2, "reservations: [{role: lab}]") "]", false, true},
        {"[" BUSY(2, "reservations: [{role: lab}, {role: lab/b}]") "]", false, false},
        {"[" BUSY(2, "role: la") "]", false, false},
        {"[" BUSY(2, "revocable: {}") "]", false, false},
        {"[]", false, false},
    };
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.mesos.role", "lab/a");
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        vk_error why = {0};
        vk_mesos_task task = {.shape = &(vk_executor_demand){.cores = 2},
                              .beside_driver = cases[i].beside_driver};
        if (vk_mesos_is_full(yaml(cases[i].agents), &conf, &task, &why) != cases[i].full)
            fail_msg("%s", cases[i].agents);
    }
    vk_conf_free(&conf);
}

static void kubeconfigs_merge_and_settings_outrank_them(void **state)
{
    char *first = vk_format("%s/first", (char *)*state),
         *second = vk_format("%s/second", (char *)*state);
    char *list = vk_format("%s:/absent:%s", first, second),
         *key = vk_format("%s/my.key", (char *)*state);
    vk_error err;
    assert_ok(vk_file_replace(
        first,
        vk_bytes_of(
            "current-context: a\nusers: [{name: u, user: {token: one, client-key: my.key}}]"),
        0600, &err));
    assert_ok(vk_file_replace(
        second,
        vk_bytes_of("current-context: b\nusers: [{name: u, user: {token: two}}]\n"
                    "contexts: [{name: a, context: {cluster: c, user: u, namespace: space}}]\n"
                    "clusters: [{name: c, cluster: {server: 'https://host:1/', "
                    "certificate-authority-data: UEVN}}]"),
        0600, &err));
    setenv("KUBECONFIG", list, 1);

    vk_conf conf = {0};
    vk_kube_access access;
    assert_ok(vk_kube_access_load(&conf, "k8s://", &(vk_buf){0}, &access, &err));
    assert_string_equal(access.server, "https://host:1");
    assert_string_equal(access.namespace, "space");
    assert_string_equal(access.token, "one");
    assert_string_equal(access.tls.ca_pem, "PEM");
    assert_string_equal(access.tls.key_file, key);
    vk_kube_access_free(&access);

    vk_conf_set(&conf, "spark.kubernetes.authenticate.submission.oauthToken", "three");
    assert_ok(vk_kube_access_load(&conf, "k8s://other:2", &(vk_buf){0}, &access, &err));
    assert_string_equal(access.server, "https://other:2");
    assert_string_equal(access.token, "three");
    vk_kube_access_free(&access);
    vk_conf_free(&conf);
    free(first), free(second), free(list), free(key);
}

static void base64_follows_the_rfc(void **state)
{
    (void)state;
    static const char *const encoded[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg=="};
    vk_buf out = {0};
    for (size_t size = 0; size < VK_COUNT(encoded); size++, out.size = 0) {
        vk_bytes plain = {(const uint8_t *)"foob", size};
        vk_base64_encode(plain, &out);
        assert_string_equal(vk_buf_text(&out), encoded[size]);
        out.size = 0;
        assert_true(vk_base64_decode(encoded[size], &out));
        assert_true(vk_bytes_equal(vk_buf_bytes(&out), plain));
    }
    assert_false(vk_base64_decode("Zm9v!", &out));
    assert_false(vk_base64_decode("Zm9vY", &out));
    vk_buf_free(&out);
}

static void slurms_lists_are_read(void **state)
{
    (void)state;
    vk_slurm_cpus cpus = {0};
    vk_error err;
    assert_ok(vk_slurm_parse_cpus("8(x2),4", &cpus, &err));
    assert_int_equal(cpus.count, 3);
    assert_memory_equal(cpus.items, ((uint32_t[]){8, 8, 4}), 3 * sizeof(uint32_t));
    assert_false(vk_slurm_parse_cpus("8(x0)", &cpus, &err));
    assert_false(vk_slurm_parse_cpus("eight", &cpus, &err));
    VK_VEC_FREE(&cpus);

    vk_slurm_jobs jobs = {0};
    vk_slurm_parse_jobs(
        "CLUSTER: x\n7|FAILED|768|n1|NonZeroExitCode|\n8 |PENDING |0 | |Priority|\n", &jobs);
    assert_int_equal(jobs.count, 2);
    assert_true(vk_slurm_has_ended(&jobs.items[0]) && jobs.items[0].exit.code == 3);
    assert_false(vk_slurm_has_ended(&jobs.items[1]));
    assert_string_equal(jobs.items[1].reason, "Priority");

    /* Since 23.02. */
    jobs.count = 0;
    vk_slurm_parse_jobs(
        "1|FAILED|3:0|n1||\n2|FAILED|0:9|n1||\n3|FAILED|137:0|n1||\n4|PENDING|||None|\n", &jobs);
    assert_int_equal(jobs.count, 4);
    assert_int_equal(jobs.items[0].exit.code, 3);
    assert_true(jobs.items[1].exit.signal == 9 && jobs.items[2].exit.signal == 9);
    VK_VEC_FREE(&jobs);
}

static void slurms_clusters_are_found_however_the_option_is_written(void **state)
{
    (void)state;
    static const char *const ways[] = {"-M far", "-Mfar", "--clusters=far", "--cluster far",
                                       "-M near --time=1 --clusters far --cluster-constraint=x"};
    vk_conf conf = {0};
    for (size_t i = 0; i < VK_COUNT(ways); i++) {
        vk_conf_set(&conf, "vonk.slurm.options", ways[i]);
        char *clusters = vk_slurm_clusters(&conf);
        assert_string_equal(clusters, "far");
        free(clusters);
    }
    vk_conf_free(&conf);
}

static void expect_nodes(const char *list, const char *expected)
{
    vk_strings names = {0};
    vk_buf joined = {0};
    bool ok = vk_slurm_parse_nodes(list, &names);
    VK_EACH (name, &names) vk_buf_printf(&joined, "%s ", *name);
    assert_string_equal(ok ? vk_buf_text(&joined) : "refused", expected);
    vk_buf_free(&joined);
    vk_strings_free(&names);
}

static void a_jobs_gpus_are_read_for_each_node(void **state)
{
    (void)state;
    vk_conf gres = {0};
    vk_slurm_parse_gpus(
        "JobId=70 ArrayJobId=7\n"
        "     Nodes=x CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:0)\n"
        "JobId=7 ArrayJobId=7\n"
        "   NumNodes=4 NumCPUs=4\n"
        "     Nodes=a[1-2] CPU_IDs=0 Mem=1 GRES=gpu:k:2(IDX:0,3)\n"
        "     Nodes=b CPU_IDs=0 Mem=1 GRES=ssd(CNT:9),gpu:k:1(IDX:0),gpu:t:4(IDX:1-4)\n"
        "     Nodes=c CPU_IDs=0 Mem=1 GRES=\n",
        "7", &gres);
    assert_int_equal(gres.entries.count, 3);
    assert_string_equal(vk_conf_get(&gres, "a2"), "gpu:2");
    assert_string_equal(vk_conf_get(&gres, "b"), "gpu:k:1,gpu:t:4");
    assert_int_equal(vk_slurm_count_gpus(vk_conf_get(&gres, "b")), 5);
    vk_conf_free(&gres);
}

static void slurms_node_lists_are_expanded(void **state)
{
    (void)state;
    expect_nodes("n[08-10,7],gpu", "n08 n09 n10 n7 gpu ");
    expect_nodes("r[1-2]n[9-10].lab", "r1n9.lab r1n10.lab r2n9.lab r2n10.lab ");
    static const char *const bad[] = {"n[", "n[]", "n[2-1]", "n[1-]", "n[1x]", "n[0-999999999]"};
    for (size_t i = 0; i < VK_COUNT(bad); i++) expect_nodes(bad[i], "refused");
}

static void slurms_reasons_tell_a_queue_from_a_refusal(void **state)
{
    (void)state;
    static const struct {
        const char *reason;
        vk_pending kind;
    } cases[] = {
        {"Priority", VK_PENDING_QUEUED},
        {"QOSJobLimit", VK_PENDING_QUEUED},
        {"AssocGrpCPURunMinutesLimit", VK_PENDING_QUEUED},
        {"AssocGrpCPUMinutesLimit", VK_PENDING_REFUSED},
        {"PartitionConfig", VK_PENDING_REFUSED},
        {"PartitionDown", VK_PENDING_REFUSED},
        {"QOSMaxWallDurationPerJobLimit", VK_PENDING_FATAL},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        vk_slurm_job job = {.state = "PENDING"};
        memcpy(job.reason, cases[i].reason, strlen(cases[i].reason) + 1);
        assert_int_equal(vk_slurm_pending(&job, 0), cases[i].kind);
    }
}

static void yarn_requests_share_executors_as_the_tasks_are_shared(void **state)
{
    (void)state;
    static const vk_wanted_host hosts[] = {{"a", 30}, {"b", 10}, {"c", 10}};
    vk_executor_demand shape = {.preferred_hosts = hosts, .preferred_host_count = VK_COUNT(hosts)};
    vk_instance instances[5] = {{.host = (char[]){"c"}, .launched_ms = 1}};
    vk_list listed = {0};
    vk_buf asked = {0};
    for (size_t i = 0; i < VK_COUNT(instances); i++) {
        instances[i].shape = &shape;
        vk_list_append(&listed, &instances[i].link);
    }
    for (size_t i = 1; i < VK_COUNT(instances); i++) {
        vk_yarn_choose_hosts(&listed, &instances[i], &asked);
        vk_buf_puts(&asked, " ");
        instances[i].launched_ms = 1;
    }
    assert_string_equal(vk_buf_text(&asked), "a,b a,b a a ");
    vk_buf_free(&asked);
}

static void the_overhead_follows_the_most_specific_setting(void **state)
{
    (void)state;
    static const struct {
        const char *key, *value;
        int64_t mib;
    } steps[] = {
        {"spark.master", "yarn", 2384},
        {"spark.executor.minMemoryOverhead", "100m", 2200},
        {"spark.master", "k8s://", 2800},
        {"spark.kubernetes.memoryOverheadFactor", "0.5", 3000},
        {"spark.executor.memoryOverheadFactor", "0.25", 2500},
        {"spark.executor.memoryOverhead", "7", 2007},
    };
    vk_conf conf = {0};
    for (size_t i = 0; i < VK_COUNT(steps); i++) {
        vk_conf_set(&conf, steps[i].key, steps[i].value);
        assert_int_equal(vk_executor_total_mib(&conf, 2000 * VK_MIB, 32), steps[i].mib);
    }
    vk_conf_free(&conf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(yaml_gets_kubectls_types),
        cmocka_unit_test(bad_yaml_is_refused_with_its_line),
        cmocka_unit_test(objects_merge_by_key_and_lists_by_name),
        cmocka_unit_test(a_pods_status_gives_the_reason),
        cmocka_unit_test(a_quota_is_judged_by_its_limit_and_the_drivers_share),
        cmocka_unit_test(a_node_is_judged_by_its_size_labels_and_taints),
        cmocka_unit_test(mesos_is_full_only_if_an_agent_could_hold_the_task),
        test_with_folder(kubeconfigs_merge_and_settings_outrank_them),
        cmocka_unit_test(base64_follows_the_rfc),
        cmocka_unit_test(slurms_lists_are_read),
        cmocka_unit_test(slurms_clusters_are_found_however_the_option_is_written),
        cmocka_unit_test(slurms_node_lists_are_expanded),
        cmocka_unit_test(a_jobs_gpus_are_read_for_each_node),
        cmocka_unit_test(slurms_reasons_tell_a_queue_from_a_refusal),
        cmocka_unit_test(yarn_requests_share_executors_as_the_tasks_are_shared),
        cmocka_unit_test(the_overhead_follows_the_most_specific_setting),
        cmocka_unit_test(a_waiting_pods_latest_event_can_change_the_verdict),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    vk_arena_free(&arena);
    return failed;
}
