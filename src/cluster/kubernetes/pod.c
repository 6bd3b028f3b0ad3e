#include "cluster/kubernetes/pod.h"

#include "cluster/kubernetes/merge.h"
#include "cluster/kubernetes/volumes.h"
#include "cluster/kubernetes/yaml.h"
#include "fs/fs.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

enum { NAME_PART = 30, FULL_WEIGHT = 100, TEMPLATE_LIMIT = 1 << 20 };
static const char *const role_names[] = {"driver", "executor"};

/* One pod being written. */
typedef struct draft {
    const vk_conf *conf;
    const vk_kube_pod *pod;
    const vk_json *template_container; /* Or NULL. */
    const char *container_name;
    vk_json_writer *json;
} draft;

char *vk_kube_role_key(vk_setting_id id, vk_kube_role role)
{
    const char *key = vk_settings[id].key, *open = strchr(key, '{');
    if (!open) return vk_strndup(key, strcspn(key, "*"));
    const char *rest = strchr(open, '}') + 1;
    return vk_format("%.*s%s%.*s", (int)(open - key), key, role_names[role],
                     (int)strcspn(rest, "*"), rest);
}

/* The caller frees it. */
static char *fill_in(const char *text, const char *mark, const char *value)
{
    vk_buf out = {0};
    for (const char *at; value && (at = strstr(text, mark)); text = at + strlen(mark))
        vk_buf_printf(&out, "%.*s%s", (int)(at - text), text, value);
    vk_buf_puts(&out, text);
    return vk_buf_take_text(&out);
}

static const char *role_text(const vk_conf *conf, vk_setting_id id, vk_kube_role role)
{
    char *key = vk_kube_role_key(id, role);
    const char *value = vk_conf_get(conf, key);
    free(key);
    return value;
}

static const char *setting(const draft *to, vk_setting_id id)
{
    return role_text(to->conf, id, to->pod->role);
}

typedef void family_writer(vk_json_writer *json, const char *name, const char *value);

/* Calls `put` for each key that starts as the row's does, with the rest of the key. */
static void put_family(const draft *to, vk_setting_id id, family_writer *put)
{
    char *prefix = vk_kube_role_key(id, to->pod->role);
    VK_STRMAP_EACH (entry, &to->conf->entries)
        if (vk_starts_with(entry->key, prefix))
            put(to->json, entry->key + strlen(prefix), entry->value);
    free(prefix);
}

const vk_json *vk_kube_template(const vk_conf *conf, vk_kube_role role, vk_arena *arena,
                                vk_error *err)
{
    const char *path = role_text(conf, VK_SET_K8S_TEMPLATE, role);
    if (!path) return vk_json_parse(vk_bytes_of("null"), arena, err);
    vk_buf text = {0};
    const vk_json *tree = NULL;
    if (vk_fs_read(conf, path, TEMPLATE_LIMIT, &text, err))
        tree = vk_yaml_parse(vk_buf_bytes(&text), arena, err);
    vk_buf_free(&text);
    if (tree &&
        (tree->type != VK_JSON_OBJECT || strcmp(vk_json_text(tree, "kind", "Pod"), "Pod") != 0)) {
        vk_fail(err, VK_INVALID, "it does not describe a Pod");
        tree = NULL;
    }
    if (!tree) vk_error_wrap(err, "the pod template %s", path);
    return tree;
}

vk_kube_owner vk_kube_owner_of(const char *kind, const vk_json *object)
{
    vk_kube_owner owner = {kind};
    const vk_json *metadata = vk_json_get(object, "metadata");
    snprintf(owner.name, sizeof owner.name, "%s", vk_json_text(metadata, "name", ""));
    snprintf(owner.uid, sizeof owner.uid, "%s", vk_json_text(metadata, "uid", ""));
    return owner;
}

/* Lower-case letters, digits and single inner hyphens. The caller frees it. */
static char *plain_app_name(const vk_conf *conf)
{
    vk_buf name = {0};
    const char *text = vk_conf_text(conf, VK_SET_APP_NAME);
    for (bool gap = false; text && *text && name.size < NAME_PART; text++) {
        bool fits = (uint8_t)*text < 0x80 && isalnum(*text);
        if (fits) vk_buf_printf(&name, "%s%c", gap && name.size ? "-" : "", tolower(*text));
        gap = !fits;
    }
    if (!name.size) vk_buf_puts(&name, "vonk");
    return vk_buf_take_text(&name);
}

char *vk_kube_name_prefix(const vk_conf *conf, const char *token)
{
    char *name = plain_app_name(conf), *prefix = vk_format("%s-%s", name, token);
    free(name);
    return prefix;
}

static void put_owner(vk_json_writer *json, const vk_kube_owner *owner)
{
    if (!owner || !owner->kind) return;
    vk_json_begin_array(json, "ownerReferences");
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "apiVersion", "v1");
    vk_json_put_text(json, "kind", owner->kind);
    vk_json_put_text(json, "name", owner->name);
    vk_json_put_text(json, "uid", owner->uid);
    vk_json_put_bool(json, "controller", true);
    vk_json_end_object(json);
    vk_json_end_array(json);
}

/* Labels and annotations may name the application and the executor. */
static void put_notes(const draft *to, vk_setting_id id)
{
    char *prefix = vk_kube_role_key(id, to->pod->role);
    VK_STRMAP_EACH (entry, &to->conf->entries) {
        if (!vk_starts_with(entry->key, prefix)) continue;
        char *half = fill_in(entry->value, "{{APP_ID}}", to->pod->app_id);
        char *whole = fill_in(half, "{{EXECUTOR_ID}}", to->pod->executor_id);
        vk_json_put_text(to->json, entry->key + strlen(prefix), whole);
        free(whole);
        free(half);
    }
    free(prefix);
}

static void put_metadata(const draft *to)
{
    vk_json_writer *json = to->json;
    char *app_name = plain_app_name(to->conf);
    vk_json_begin_object(json, "metadata");
    vk_json_put_text(json, "name", to->pod->name);
    /* A template may have been saved from a pod that ran elsewhere. */
    vk_json_put_null(json, "namespace");
    vk_json_put_null(json, "resourceVersion");
    vk_json_put_null(json, "uid");
    vk_json_begin_object(json, "labels");
    put_notes(to, VK_SET_K8S_LABEL);
    vk_json_put_text(json, VK_KUBE_APP_LABEL, to->pod->app_id);
    vk_json_put_text(json, "spark-app-name", app_name);
    vk_json_put_text(json, "spark-role", role_names[to->pod->role]);
    vk_json_put_optional(json, VK_KUBE_EXECUTOR_LABEL, to->pod->executor_id);
    vk_json_end_object(json);
    vk_json_begin_object(json, "annotations");
    put_notes(to, VK_SET_K8S_ANNOTATION);
    vk_json_put_text(json, VK_KUBE_CONTAINER_NOTE, to->container_name);
    vk_json_end_object(json);
    put_owner(json, to->pod->owner);
    vk_json_end_object(json);
    free(app_name);
}

/* The kubelet expands $(NAME) in arguments and variables, and reads $$ as a dollar sign. */
static void put_literal(vk_json_writer *json, const char *key, const char *text)
{
    vk_buf escaped = {0};
    for (; *text; text++) {
        if (*text == '$') vk_buf_puts(&escaped, "$");
        vk_buf_put(&escaped, text, 1);
    }
    vk_json_put_text(json, key, vk_buf_text(&escaped));
    vk_buf_free(&escaped);
}

static void put_variable(vk_json_writer *json, const char *name, const char *value)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", name);
    put_literal(json, "value", value);
    vk_json_end_object(json);
}

/* `reference` is "SECRET:KEY". */
static void put_secret_variable(vk_json_writer *json, const char *name, const char *reference)
{
    size_t size = strcspn(reference, ":");
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", name);
    vk_json_begin_object(json, "valueFrom");
    vk_json_begin_object(json, "secretKeyRef");
    vk_json_put_bytes(json, "name", (vk_bytes){(const uint8_t *)reference, size});
    vk_json_put_text(json, "key", reference + size + (reference[size] == ':'));
    vk_json_end_object(json);
    vk_json_end_object(json);
    vk_json_end_object(json);
}

/* Pods have no names in DNS, so each goes by its address. */
static void put_environment(const draft *to, const vk_kube_volumes *volumes)
{
    static const char address[] = "{\"name\":\"SPARK_LOCAL_IP\",\"valueFrom\":{\"fieldRef\":{"
                                  "\"fieldPath\":\"status.podIP\"}}}";
    vk_json_begin_array(to->json, "env");
    vk_json_put_raw(to->json, NULL, vk_bytes_of(address));
    char *scratch = vk_kube_scratch_folders(volumes);
    if (*scratch) put_variable(to->json, "SPARK_LOCAL_DIRS", scratch);
    free(scratch);
    if (to->pod->role == VK_KUBE_DRIVER) {
        put_family(to, VK_SET_K8S_DRIVER_ENV, put_variable);
    } else {
        char *key = vk_format("%s:" VK_KUBE_KEY_NAME, to->pod->secret);
        put_secret_variable(to->json, VK_ENV_APP_KEY, key);
        free(key);
    }
    put_family(to, VK_SET_K8S_SECRET_ENV, put_secret_variable);
    vk_json_end_array(to->json);
}

static bool put_devices(const draft *to, vk_error *err)
{
    const vk_executor_demand *shape = to->pod->shape;
    bool ok = true;
    for (size_t i = 0; ok && i < shape->resource_count; i++) {
        char *key = vk_format("spark.executor.resource.%s.vendor", shape->resources[i].name);
        const char *vendor = vk_conf_get(to->conf, key);
        char *name = vk_format("%s/%s", vendor ? vendor : "", shape->resources[i].name);
        vk_json_put_format(to->json, name, "%u", shape->resources[i].amount);
        ok = vendor || vk_fail(err, VK_INVALID, "Kubernetes needs %s, such as nvidia.com", key);
        free(name);
        free(key);
    }
    return ok;
}

static bool put_resources(const draft *to, vk_error *err)
{
    vk_json_writer *json = to->json;
    int64_t mib = to->pod->memory_mib;
    vk_json_begin_object(json, "resources");
    vk_json_begin_object(json, "requests");
    if (setting(to, VK_SET_K8S_REQUEST_CORES))
        vk_json_put_text(json, "cpu", setting(to, VK_SET_K8S_REQUEST_CORES));
    else
        vk_json_put_format(json, "cpu", "%u", to->pod->shape->cores);
    vk_json_put_format(json, "memory", "%" PRId64 "Mi", mib);
    vk_json_end_object(json);
    vk_json_begin_object(json, "limits");
    vk_json_put_optional(json, "cpu", setting(to, VK_SET_K8S_LIMIT_CORES));
    vk_json_put_format(json, "memory", "%" PRId64 "Mi", mib);
    bool ok = put_devices(to, err);
    vk_json_end_object(json);
    vk_json_end_object(json);
    return ok;
}

static bool put_container(const draft *to, const vk_kube_volumes *volumes, vk_error *err)
{
    static const char *const policies[] = {"IfNotPresent", "Always", "Never"};
    vk_json_writer *json = to->json;
    const char *image = setting(to, VK_SET_K8S_ROLE_IMAGE);
    if (!image) image = vk_conf_text(to->conf, VK_SET_K8S_IMAGE);
    if (!image && !vk_json_get(to->template_container, "image"))
        return vk_fail(err, VK_INVALID, "%s must name an image that holds Vonk",
                       vk_settings[VK_SET_K8S_IMAGE].key);

    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", to->container_name);
    vk_json_put_optional(json, "image", image);
    if (vk_conf_has(to->conf, VK_SET_K8S_PULL_POLICY) ||
        !vk_json_get(to->template_container, "imagePullPolicy"))
        vk_json_put_text(json, "imagePullPolicy",
                         policies[vk_conf_int(to->conf, VK_SET_K8S_PULL_POLICY)]);
    vk_json_put_text(json, "terminationMessagePolicy", "FallbackToLogsOnError");
    vk_json_begin_array(json, "args");
    VK_EACH (word, to->pod->command) put_literal(json, NULL, *word);
    vk_json_end_array(json);
    put_environment(to, volumes);
    vk_kube_put_mounts(json, volumes);
    bool ok = put_resources(to, err);
    vk_json_end_object(json);
    return ok;
}

static void put_pull_secrets(const draft *to)
{
    vk_strings names = {0};
    if (vk_conf_has(to->conf, VK_SET_K8S_PULL_SECRETS))
        vk_split(vk_conf_text(to->conf, VK_SET_K8S_PULL_SECRETS), ',', &names);
    vk_json_begin_array(to->json, "imagePullSecrets");
    VK_EACH (name, &names) {
        vk_json_begin_object(to->json, NULL);
        vk_json_put_text(to->json, "name", *name);
        vk_json_end_object(to->json);
    }
    vk_json_end_array(to->json);
    vk_strings_free(&names);
}

/* A preference adds to a template's own rules, and cannot leave a pod with nowhere to go. */
static void put_affinity(const draft *to)
{
    vk_json_writer *json = to->json;
    if (!to->pod->excluded_nodes || !to->pod->excluded_nodes->count) return;
    vk_json_begin_object(json, "affinity");
    vk_json_begin_object(json, "nodeAffinity");
    vk_json_begin_array(json, "preferredDuringSchedulingIgnoredDuringExecution");
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "weight", FULL_WEIGHT);
    vk_json_begin_object(json, "preference");
    vk_json_begin_array(json, "matchFields");
    VK_EACH (node, to->pod->excluded_nodes) { /* A field is matched against only one value. */
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "key", "metadata.name");
        vk_json_put_text(json, "operator", "NotIn");
        vk_json_begin_array(json, "values");
        vk_json_put_text(json, NULL, *node);
        vk_json_end_array(json);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_end_object(json);
    vk_json_end_object(json);
    vk_json_end_array(json);
    vk_json_end_object(json);
    vk_json_end_object(json);
}

static void put_account_and_scheduler(const draft *to)
{
    const char *account = setting(to, VK_SET_K8S_ACCOUNT);
    if (!account && !vk_json_path(to->pod->template, "spec.serviceAccountName"))
        account = role_text(to->conf, VK_SET_K8S_ACCOUNT, VK_KUBE_DRIVER);
    const char *scheduler = setting(to, VK_SET_K8S_SCHEDULER);
    if (!scheduler) scheduler = vk_conf_text(to->conf, VK_SET_K8S_ANY_SCHEDULER);
    vk_json_put_optional(to->json, "serviceAccountName", account);
    vk_json_put_optional(to->json, "schedulerName", scheduler);
}

static bool put_spec(const draft *to, vk_error *err)
{
    vk_json_writer *json = to->json;
    vk_kube_volumes volumes = {0};
    bool ok = vk_kube_collect_volumes(to->conf, to->pod, &volumes, err);
    vk_json_begin_object(json, "spec");
    vk_json_put_text(json, "restartPolicy", "Never");
    put_account_and_scheduler(to);
    put_affinity(to);
    vk_json_begin_object(json, "nodeSelector");
    put_family(to, VK_SET_K8S_NODE_SELECTOR, vk_json_put_text);
    put_family(to, VK_SET_K8S_ROLE_SELECTOR, vk_json_put_text);
    vk_json_end_object(json);
    put_pull_secrets(to);
    vk_kube_put_volumes(json, &volumes);
    vk_json_begin_array(json, "containers");
    ok = ok && put_container(to, &volumes, err);
    vk_json_end_array(json);
    vk_json_end_object(json);
    vk_kube_volumes_free(&volumes);
    return ok;
}

static bool choose_container(draft *to, vk_error *err)
{
    const char *wanted = setting(to, VK_SET_K8S_TEMPLATE_CONTAINER);
    VK_JSON_EACH (container, vk_json_path(to->pod->template, "spec.containers"))
        if (!to->template_container &&
            (!wanted || strcmp(vk_json_text(container, "name", ""), wanted) == 0))
            to->template_container = container;
    to->container_name = vk_json_text(to->template_container, "name", role_names[to->pod->role]);
    if (wanted && !to->template_container)
        return vk_fail(err, VK_INVALID, "the pod template has no container named %s", wanted);
    return true;
}

bool vk_kube_write_pod(const vk_conf *conf, const vk_kube_pod *pod, vk_buf *out, vk_error *err)
{
    vk_buf ours = {0};
    vk_arena arena = {0};
    draft to = {conf, pod, .json = &(vk_json_writer){&ours}};
    bool ok = choose_container(&to, err);
    vk_json_begin_object(to.json, NULL);
    vk_json_put_text(to.json, "apiVersion", "v1");
    vk_json_put_text(to.json, "kind", "Pod");
    put_metadata(&to);
    ok = ok && put_spec(&to, err);
    vk_json_end_object(to.json);

    const vk_json *tree = ok ? vk_json_parse(vk_buf_bytes(&ours), &arena, err) : NULL;
    if (tree) vk_kube_merge(&(vk_json_writer){out}, NULL, pod->template, tree);
    vk_arena_free(&arena);
    vk_buf_free(&ours);
    return tree != NULL;
}

void vk_kube_write_secret(const char *name, const char *app_id, const vk_kube_owner *owner,
                          const vk_conf *files, vk_buf *out)
{
    vk_json_writer *json = &(vk_json_writer){out};
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "apiVersion", "v1");
    vk_json_put_text(json, "kind", "Secret");
    vk_json_put_bool(json, "immutable", true);
    vk_json_begin_object(json, "metadata");
    vk_json_put_text(json, "name", name);
    vk_json_begin_object(json, "labels");
    vk_json_put_text(json, VK_KUBE_APP_LABEL, app_id);
    vk_json_end_object(json);
    put_owner(json, owner);
    vk_json_end_object(json);
    vk_json_begin_object(json, "data");
    VK_STRMAP_EACH (file, &files->entries) vk_json_put_text(json, file->key, file->value);
    vk_json_end_object(json);
    vk_json_end_object(json);
}
