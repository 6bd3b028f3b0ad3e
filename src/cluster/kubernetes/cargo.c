#include "cluster/kubernetes/cargo.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/properties.h"
#include "cluster/kubernetes/access.h"
#include "cluster/remote.h"
#include "fs/fs.h"

enum { SECRET_ROOM = 900 << 10 }; /* Kubernetes allows 1 MiB, and the settings need some. */

typedef struct packer {
    vk_conf conf; /* The driver's. */
    vk_kube_cargo *cargo;
    const char *pod_name;
    vk_conf places; /* Of the files in the Secret, by path. */
    size_t room;
    unsigned uploads;
} packer;

static void add_file(vk_kube_cargo *cargo, const char *name, vk_bytes content)
{
    vk_buf encoded = {0};
    vk_base64_encode(content, &encoded);
    vk_conf_set(&cargo->files, name, vk_buf_text(&encoded));
    vk_buf_free(&encoded);
}

static bool fits_secret(const packer *to, const vk_file_info *file, const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    return (size_t)file->size <= to->room && !name[strspn(name, allowed)] &&
           strcmp(name, VK_KUBE_SETTINGS_NAME) != 0 && !vk_conf_get(&to->cargo->files, name);
}

static char *upload(packer *to, const char *path, vk_error *err)
{
    const char *folder = vk_conf_text(&to->conf, VK_SET_K8S_UPLOAD_PATH);
    if (!folder) {
        vk_fail(err, VK_LIMIT,
                "%s cannot travel in a Secret, which holds %s of plainly named files; put it in "
                "the image and name it with local://, or set %s",
                path, vk_show_size(SECRET_ROOM).text, vk_settings[VK_SET_K8S_UPLOAD_PATH].key);
        return NULL;
    }
    char *name = vk_format("%s/%u/%s", to->pod_name, ++to->uploads, vk_fs_name(path));
    char *place = vk_fs_join(folder, name);
    free(name);
    if (vk_fs_copy(&to->conf, path, place, err)) return place;
    free(place);
    return NULL;
}

/* Where the pod will find `source`. The caller frees it. */
static char *pack_file(packer *to, const char *source, vk_error *err)
{
    const char *path = vk_fs_local_path(source), *name = vk_fs_name(source);
    if (!path) return vk_strdup(source);
    if (vk_conf_get(&to->places, path)) return vk_strdup(vk_conf_get(&to->places, path));
    vk_file_info file;
    if (!vk_fs_stat(NULL, path, &file, err)) return NULL;
    free(file.path);
    if (!fits_secret(to, &file, name)) return upload(to, path, err);

    vk_buf content = {0};
    bool ok = vk_file_read(path, to->room, &content, err);
    add_file(to->cargo, name, vk_buf_bytes(&content));
    to->room -= VK_MIN(content.size, to->room);
    vk_buf_free(&content);
    char *place = ok ? vk_format(VK_KUBE_SECRET_FOLDER "/%s", name) : NULL;
    vk_conf_set(&to->places, path, place);
    return place;
}

/* Packs each file of a comma-separated setting, and rewrites it. An entry may end in "#name". */
static bool pack_setting(packer *to, const char *key, vk_error *err)
{
    if (!vk_conf_get(&to->conf, key)) return true;
    vk_strings entries = {0};
    vk_buf list = {0};
    bool ok = true;
    vk_split(vk_conf_get(&to->conf, key), ',', &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        char *alias = strrchr(entries.items[i], '#');
        if (alias) *alias++ = '\0';
        char *place = pack_file(to, entries.items[i], err);
        ok = place != NULL;
        if (ok)
            vk_buf_printf(&list, "%s%s%s%s", i ? "," : "", place, alias ? "#" : "",
                          alias ? alias : "");
        free(place);
    }
    vk_conf_set(&to->conf, key, vk_buf_text(&list));
    vk_buf_free(&list);
    vk_strings_free(&entries);
    return ok;
}

/* The pod has its own service account and address; the submitter's mean nothing there. */
static void adapt_settings(vk_conf *conf, const char *pod_name, const char *namespace)
{
    vk_strings dropped = {0};
    VK_STRMAP_EACH (entry, &conf->entries)
        if (vk_starts_with(entry->key, VK_KUBE_AUTHENTICATE) &&
            !vk_ends_with(entry->key, ".serviceAccountName"))
            VK_PUSH(&dropped, vk_strdup(entry->key));
    VK_EACH (key, &dropped) vk_conf_set(conf, *key, NULL);
    vk_strings_free(&dropped);
    vk_conf_set(conf, vk_settings[VK_SET_K8S_CONTEXT].key, NULL);
    vk_conf_set(conf, vk_settings[VK_SET_DRIVER_HOST].key, NULL);

    const char *server = vk_conf_text(conf, VK_SET_K8S_DRIVER_MASTER);
    char *master = vk_format("k8s://%s", server ? server : "");
    vk_conf_set(conf, vk_settings[VK_SET_MASTER].key, master);
    vk_conf_set(conf, vk_settings[VK_SET_K8S_DRIVER_POD].key, pod_name);
    vk_conf_set(conf, vk_settings[VK_SET_K8S_NAMESPACE].key, namespace);
    free(master);
}

bool vk_kube_pack(const vk_submission *submission, const char *pod_name, const char *namespace,
                  vk_kube_cargo *cargo, vk_error *err)
{
    packer to = {.cargo = cargo, .pod_name = pod_name, .room = SECRET_ROOM};
    char *template_key = vk_kube_role_key(VK_SET_K8S_TEMPLATE, VK_KUBE_EXECUTOR);
    vk_remote_driver_conf(submission, &to.conf);
    adapt_settings(&to.conf, pod_name, namespace);
    bool ok = pack_setting(&to, template_key, err) &&
              (cargo->program = pack_file(&to, submission->program, err)) &&
              pack_setting(&to, vk_settings[VK_SET_PY_FILES].key, err) &&
              pack_setting(&to, vk_settings[VK_SET_FILES].key, err) &&
              pack_setting(&to, vk_settings[VK_SET_ARCHIVES].key, err);
    vk_buf settings = {0};
    vk_properties_write(&to.conf, &settings);
    add_file(cargo, VK_KUBE_SETTINGS_NAME, vk_buf_bytes(&settings));
    vk_buf_free(&settings);
    vk_conf_free(&to.places);
    vk_conf_free(&to.conf);
    free(template_key);
    return ok;
}

void vk_kube_cargo_free(vk_kube_cargo *cargo)
{
    vk_conf_free(&cargo->files);
    free(cargo->program);
}
