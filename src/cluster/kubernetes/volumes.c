#include "cluster/kubernetes/volumes.h"

#include "base/text/text.h"

#include <strings.h>

static vk_kube_volume *volume_named(vk_kube_volumes *volumes, const char *type, const char *name)
{
    VK_EACH (volume, volumes)
        if (strcmp(volume->name, name) == 0) return volume;
    VK_PUSH(volumes, (vk_kube_volume){vk_strdup(name), vk_strdup(type)});
    return &VK_LAST(volumes);
}

static vk_kube_volume *add_secret(vk_kube_volumes *volumes, const char *secret, const char *folder)
{
    char *name = vk_format("vonk-secret-%zu", volumes->count);
    vk_kube_volume *volume = volume_named(volumes, "secret", name);
    vk_conf_set(&volume->options, "secretName", secret);
    vk_conf_set(&volume->mount, "mountPath", folder);
    free(name);
    return volume;
}

/* `field` is TYPE.NAME.mount.FIELD or TYPE.NAME.options.FIELD. */
static bool add_field(vk_kube_volumes *volumes, const char *field, const char *value)
{
    vk_strings parts = {0};
    vk_split(field, '.', &parts);
    bool is_mount = parts.count == 4 && strcmp(parts.items[2], "mount") == 0;
    bool ok = is_mount || (parts.count == 4 && strcmp(parts.items[2], "options") == 0);
    if (ok) {
        vk_kube_volume *volume = volume_named(volumes, parts.items[0], parts.items[1]);
        const char *key =
            is_mount && strcmp(parts.items[3], "path") == 0 ? "mountPath" : parts.items[3];
        vk_conf_set(is_mount ? &volume->mount : &volume->options, key, value);
    }
    vk_strings_free(&parts);
    return ok;
}

bool vk_kube_collect_volumes(const vk_conf *conf, const vk_kube_pod *pod, vk_kube_volumes *volumes,
                             vk_error *err)
{
    char *described = vk_kube_role_key(VK_SET_K8S_VOLUME, pod->role);
    char *secrets = vk_kube_role_key(VK_SET_K8S_SECRET_MOUNT, pod->role);
    bool ok = true;
    if (pod->role == VK_KUBE_DRIVER) /* A native program travels in it, and must be executable. */
        vk_conf_set(&add_secret(volumes, pod->secret, VK_KUBE_SECRET_FOLDER)->options,
                    "defaultMode", "365" /* 0555 */);
    VK_STRMAP_EACH (entry, &conf->entries) {
        if (vk_starts_with(entry->key, secrets))
            add_secret(volumes, entry->key + strlen(secrets), entry->value);
        else if (vk_starts_with(entry->key, described) &&
                 !add_field(volumes, entry->key + strlen(described), entry->value))
            ok = vk_fail(err, VK_INVALID,
                         "%s should end in TYPE.NAME.mount.FIELD or TYPE.NAME.options.FIELD",
                         entry->key);
    }
    free(secrets);
    free(described);
    return ok;
}

void vk_kube_volumes_free(vk_kube_volumes *volumes)
{
    VK_EACH (volume, volumes) {
        free(volume->name);
        free(volume->type);
        vk_conf_free(&volume->options);
        vk_conf_free(&volume->mount);
    }
    VK_VEC_FREE(volumes);
}

static void put_fields(vk_json_writer *json, const vk_conf *fields)
{
    VK_STRMAP_EACH (field, &fields->entries) {
        int64_t mode;
        if (strcmp(field->key, "readOnly") == 0)
            vk_json_put_bool(json, field->key, strcasecmp(field->value, "true") == 0);
        else if (strcmp(field->key, "defaultMode") == 0 && vk_parse_int(field->value, &mode))
            vk_json_put_int(json, field->key, mode);
        else
            vk_json_put_text(json, field->key, field->value);
    }
}

char *vk_kube_scratch_folders(const vk_kube_volumes *volumes)
{
    vk_buf list = {0};
    VK_EACH (volume, volumes) {
        const char *folder = vk_conf_get(&volume->mount, "mountPath");
        if (folder && vk_starts_with(volume->name, "spark-local-dir-"))
            vk_buf_printf(&list, "%s%s", list.size ? "," : "", folder);
    }
    return vk_buf_take_text(&list);
}

/* Kubernetes makes this claim for the pod, and deletes it with the pod. */
static void put_own_claim(vk_json_writer *json, const vk_conf *options)
{
    vk_json_begin_object(json, "ephemeral");
    vk_json_begin_object(json, "volumeClaimTemplate");
    vk_json_begin_object(json, "spec");
    vk_json_put_raw(json, "accessModes", vk_bytes_of("[\"ReadWriteOnce\"]"));
    vk_json_put_optional(json, "storageClassName", vk_conf_get(options, "storageClass"));
    vk_json_begin_object(json, "resources");
    vk_json_begin_object(json, "requests");
    vk_json_put_optional(json, "storage", vk_conf_get(options, "sizeLimit"));
    for (int depth = 0; depth < 5; depth++) vk_json_end_object(json);
}

void vk_kube_put_volumes(vk_json_writer *json, const vk_kube_volumes *volumes)
{
    vk_json_begin_array(json, "volumes");
    VK_EACH (volume, volumes) {
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "name", volume->name);
        const char *claim = vk_conf_get(&volume->options, "claimName");
        if (claim && strcmp(claim, "OnDemand") == 0) {
            put_own_claim(json, &volume->options);
        } else {
            vk_json_begin_object(json, volume->type);
            put_fields(json, &volume->options);
            vk_json_end_object(json);
        }
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

void vk_kube_put_mounts(vk_json_writer *json, const vk_kube_volumes *volumes)
{
    vk_json_begin_array(json, "volumeMounts");
    VK_EACH (volume, volumes) {
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "name", volume->name);
        put_fields(json, &volume->mount);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}
