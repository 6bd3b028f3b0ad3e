/* What we read from cluster managers and their files: any bytes parse or fail cleanly. */
#include "base/text/base64.h"
#include "cluster/kubernetes/node_fit.h"
#include "cluster/kubernetes/pod.h"
#include "cluster/kubernetes/yaml.h"
#include "cluster/mesos/offer.h"
#include "cluster/slurm/slurm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct trickle {
    vk_source source;
    vk_cursor in;
} trickle;

static ssize_t read_a_little(vk_source *source, void *into, size_t size, vk_error *err)
{
    (void)err;
    vk_cursor *in = &((trickle *)source)->in;
    size = VK_MIN(VK_MIN(size, in->left), 7);
    vk_read_into(in, into, size);
    return (ssize_t)size;
}

static void read_as_record_io(vk_bytes bytes)
{
    trickle stream = {{read_a_little}, vk_cursor_over(bytes)};
    vk_buf held = {0};
    vk_bytes record = {0};
    vk_error err;
    while (vk_mesos_read_record(&stream.source, &held, &record, &err))
        VK_ASSERT(!record.size || memmem(bytes.data, bytes.size, record.data, record.size));
    vk_buf_free(&held);
}

static void read_as_text(const char *text)
{
    vk_slurm_jobs jobs = {0};
    vk_slurm_cpus cpus = {0};
    vk_strings nodes = {0};
    vk_buf decoded = {0};
    vk_error err;
    vk_kube_quota_could_admit(text, NULL);
    vk_slurm_parse_jobs(text, &jobs);
    vk_slurm_parse_cpus(text, &cpus, &err);
    vk_slurm_parse_nodes(text, &nodes);
    vk_strings_free(&nodes);
    vk_conf gpus = {0};
    vk_slurm_parse_gpus(text, "7", &gpus);
    vk_slurm_count_gpus(text);
    vk_conf_free(&gpus);
    vk_base64_decode(text, &decoded);
    vk_buf_free(&decoded);
    VK_VEC_FREE(&cpus);
    VK_VEC_FREE(&jobs);
}

static void use_as_template(const vk_json *tree, vk_arena *arena)
{
    vk_conf conf = {0};
    vk_buf out = {0};
    vk_error err;
    vk_kube_pod pod = {VK_KUBE_EXECUTOR,
                       tree,
                       "name",
                       "app",
                       "1",
                       .shape = &(vk_executor_demand){0},
                       .command = &(vk_strings){0},
                       .secret = "secret"};
    if (vk_kube_write_pod(&conf, &pod, &out, &err))
        VK_ASSERT(vk_json_parse(vk_buf_bytes(&out), arena, &err));
    vk_buf_free(&out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = vk_strndup((const char *)data, size);
    read_as_text(text);
    free(text);
    read_as_record_io((vk_bytes){data, size});

    vk_arena arena = {0};
    vk_error err = {0};
    const vk_json *tree = vk_yaml_parse((vk_bytes){data, size}, &arena, &err);
    if (tree) {
        vk_kube_state_of(tree, false);
        vk_kube_weigh_events(&(vk_kube_state){0}, "name", tree);
        vk_kube_could_hold(tree, vk_json_get(tree, "spec"), tree);
        vk_kube_thousandths(tree);
        vk_mesos_state_of(tree);
        vk_mesos_is_full(tree, &(vk_conf){0}, &(vk_mesos_task){.shape = &(vk_executor_demand){0}},
                         &err);
        use_as_template(tree, &arena);
    }
    vk_arena_free(&arena);
    return 0;
}
