#include "executor/resources.h"

#include "base/io/file.h"
#include "base/os/process.h"
#include "base/text/json.h"

enum { FILE_LIMIT = 16 << 20 };

void vk_resources_parse(const char *text, vk_resources *out)
{
    vk_strings entries = {0};
    vk_split(text, ';', &entries);
    VK_EACH (entry, &entries) {
        size_t length = strcspn(*entry, "=");
        vk_resource resource = {vk_strndup(*entry, length)};
        if ((*entry)[length]) vk_split(*entry + length + 1, ',', &resource.addresses);
        VK_PUSH(out, resource);
    }
    vk_strings_free(&entries);
}

void vk_resources_format(const vk_resources *resources, vk_buf *out)
{
    VK_EACH (resource, resources) {
        vk_buf_printf(out, "%s%s=", resource > resources->items ? ";" : "", resource->name);
        VK_EACH (address, &resource->addresses)
            vk_buf_printf(out, "%s%s", address > resource->addresses.items ? "," : "", *address);
    }
}

void vk_resources_free(vk_resources *resources)
{
    VK_EACH (resource, resources) {
        free(resource->name);
        vk_strings_free(&resource->addresses);
    }
    VK_VEC_FREE(resources);
}

static const vk_resource *find(const vk_resources *resources, const char *name)
{
    VK_EACH (resource, resources)
        if (strcmp(resource->name, name) == 0) return resource;
    return NULL;
}

static bool add(vk_resources *resources, const char *name, const vk_json *addresses, vk_error *err)
{
    if (!vk_json_is(addresses, VK_JSON_ARRAY))
        return vk_fail(err, VK_INVALID, "\"addresses\" must be a list");
    VK_PUSH(resources, (vk_resource){vk_strdup(name)});
    VK_JSON_EACH (address, addresses) {
        const char *text = vk_json_as_text(address, "");
        if (!*text || strpbrk(text, ",;"))
            return vk_fail(err, VK_INVALID, "an address must be text without ',' or ';'");
        VK_PUSH(&VK_LAST(resources).addresses, vk_strdup(text));
    }
    return true;
}

/* [{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["0"]}] */
static bool take_listed(vk_resources *resources, const vk_json *list, const char *name,
                        vk_error *err)
{
    if (!vk_json_is(list, VK_JSON_ARRAY)) return vk_fail(err, VK_INVALID, "it must hold a list");
    VK_JSON_EACH (entry, list)
        if (strcmp(vk_json_as_text(vk_json_path(entry, "id.resourceName"), ""), name) == 0)
            return add(resources, name, vk_json_get(entry, "addresses"), err);
    return true;
}

/* {"name": "gpu", "addresses": ["0"]} */
static bool take_printed(vk_resources *resources, const vk_json *printed, const char *name,
                         vk_error *err)
{
    const char *named = vk_json_text(printed, "name", "");
    if (strcmp(named, name) != 0)
        return vk_fail(err, VK_INVALID, "it printed the name '%s', not '%s'", named, name);
    return add(resources, name, vk_json_get(printed, "addresses"), err);
}

/* Takes `key`. Not finding the resource there is no failure. */
static bool consult(vk_resources *resources, const vk_conf *conf, char *key, bool is_script,
                    const char *name, vk_error *err)
{
    const char *path = find(resources, name) ? NULL : vk_conf_get(conf, key);
    vk_buf text = {0};
    vk_arena arena = {0};
    bool ok = !path;
    if (path) {
        char *program = vk_format("%s%s", strchr(path, '/') ? "" : "./", path);
        vk_process_options options = {.argv = (const char *[]){program, NULL}};
        ok = is_script ? vk_process_run(&options, VK_DISCOVERY_TIMEOUT_MS, &text, err)
                       : vk_file_read(path, FILE_LIMIT, &text, err);
        free(program);
        const vk_json *json = ok ? vk_json_parse(vk_buf_bytes(&text), &arena, err) : NULL;
        ok = json && (is_script ? take_printed : take_listed)(resources, json, name, err);
    }
    if (!ok) vk_error_wrap(err, "%s (%s)", key, path);
    vk_arena_free(&arena);
    vk_buf_free(&text);
    free(key);
    return ok;
}

/* Elsewhere that variable may name GPUs that other processes have too. */
static void take_gpus_from_slurm(vk_resources *resources)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!visible || !getenv("SLURM_JOB_ID") || find(resources, "gpu")) return;
    VK_PUSH(resources, (vk_resource){vk_strdup("gpu")});
    vk_split(visible, ',', &VK_LAST(resources).addresses);
}

bool vk_resources_discover(vk_resources *resources, const vk_conf *conf, const char *const *roles,
                           const char *name, uint32_t amount, vk_error *err)
{
    for (const char *const *role = roles; *role; role++)
        if (!consult(resources, conf, vk_format("spark.%s.resourcesFile", *role), false, name,
                     err) ||
            !consult(resources, conf,
                     vk_format("spark.%s.resource.%s.discoveryScript", *role, name), true, name,
                     err))
            return false;
    if (strcmp(name, "gpu") == 0) take_gpus_from_slurm(resources);

    const vk_resource *found = find(resources, name);
    if (!found)
        return vk_fail(err, VK_INVALID,
                       "the resource %s is needed, but spark.%s.resource.%s.discoveryScript is not "
                       "set",
                       name, roles[0], name);
    if (found->addresses.count < amount)
        return vk_fail(err, VK_INVALID, "the %s needs %u of the resource %s, but has only %zu",
                       roles[0], amount, name, found->addresses.count);
    return true;
}

bool vk_resources_discover_all(vk_resources *resources, const vk_conf *conf, const char *role,
                               vk_error *err)
{
    static const char suffix[] = ".amount";
    char *prefix = vk_format("spark.%s.resource.", role);
    bool ok = true;
    VK_STRMAP_EACH (entry, &conf->entries) {
        if (!ok || !vk_starts_with(entry->key, prefix)) continue;
        const char *rest = entry->key + strlen(prefix);
        if (!vk_ends_with(rest, suffix)) continue;
        char *name = vk_strndup(rest, strlen(rest) - strlen(suffix));
        int64_t amount;
        if (!vk_parse_int(entry->value, &amount) || amount < 0 || amount > INT32_MAX)
            ok = vk_fail(err, VK_INVALID, "%s must be a whole number, not '%s'", entry->key,
                         (const char *)entry->value);
        else if (amount)
            ok = vk_resources_discover(resources, conf, (const char *[]){role, NULL}, name,
                                       (uint32_t)amount, err);
        free(name);
    }
    free(prefix);
    return ok;
}
