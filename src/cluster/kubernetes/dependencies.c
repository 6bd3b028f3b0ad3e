#include "cluster/kubernetes/dependencies.h"

#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/text/base64.h"
#include "cluster/file_lists.h"
#include "cluster/kubernetes/access.h"
#include "cluster/remote.h"
#include "fs/fs.h"

enum { SECRET_LIMIT = 900 << 10 }; /* Kubernetes allows 1 MiB, and the settings need some. */

typedef struct packer {
    vk_conf conf; /* The driver's. */
    vk_kube_dependencies *dependencies;
    const char *pod_name;
    vk_conf pod_paths; /* Of the files in the Secret, by path. */
    size_t bytes_left;
    unsigned uploads;
} packer;

static void add_file(vk_kube_dependencies *dependencies, const char *name, vk_bytes content)
{
    vk_buf encoded = {0};
    vk_base64_encode(content, &encoded);
    vk_conf_set(&dependencies->files, name, vk_buf_text(&encoded));
    vk_buf_free(&encoded);
}

static bool fits_secret(const packer *to, const vk_file_info *file, const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    return (size_t)file->size <= to->bytes_left && !name[strspn(name, allowed)] &&
           strcmp(name, VK_KUBE_SETTINGS_NAME) != 0 && !vk_conf_get(&to->dependencies->files, name);
}

static char *upload(packer *to, const char *path, vk_error *err)
{
    const char *folder = vk_conf_text(&to->conf, VK_SET_K8S_UPLOAD_PATH);
    if (!folder) {
        vk_fail(err, VK_LIMIT,
                "%s cannot travel in a Secret, which holds %s of plainly named files; put it in "
                "the image and name it with local://, or set %s",
                path, vk_show_size(SECRET_LIMIT).text, vk_settings[VK_SET_K8S_UPLOAD_PATH].key);
        return NULL;
    }
    char *name = vk_format("%s/%u/%s", to->pod_name, ++to->uploads, vk_fs_name(path));
    char *pod_path = vk_fs_join(folder, name);
    free(name);
    if (vk_fs_copy(&to->conf, path, pod_path, err)) return pod_path;
    free(pod_path);
    return NULL;
}

/* Where the pod will find `source`. The caller frees it. */
static char *pack_file(packer *to, const char *source, vk_error *err)
{
    const char *path = vk_fs_local_path(source), *name = vk_fs_name(source);
    if (!path) return vk_strdup(source);
    if (vk_conf_get(&to->pod_paths, path)) return vk_strdup(vk_conf_get(&to->pod_paths, path));
    vk_file_info file;
    if (!vk_fs_stat(NULL, path, &file, err)) return NULL;
    free(file.path);
    if (!fits_secret(to, &file, name)) return upload(to, path, err);

    vk_buf content = {0};
    bool ok = vk_file_read(path, to->bytes_left, &content, err);
    add_file(to->dependencies, name, vk_buf_bytes(&content));
    to->bytes_left -= VK_MIN(content.size, to->bytes_left);
    vk_buf_free(&content);
    char *pod_path = ok ? vk_format(VK_KUBE_SECRET_FOLDER "/%s", name) : NULL;
    vk_conf_set(&to->pod_paths, path, pod_path);
    return pod_path;
}

static bool pack_entry(void *user, const char *entry, vk_buf *out, vk_error *err)
{
    const char *alias;
    char *source = vk_split_alias(entry, &alias);
    char *pod_path = pack_file(user, source, err);
    bool ok = pod_path != NULL;
    if (ok) vk_buf_printf(out, "%s%s", pod_path, alias);
    free(pod_path);
    free(source);
    return ok;
}

static bool pack_template(packer *to, vk_error *err)
{
    char *key = vk_kube_role_key(VK_SET_K8S_TEMPLATE, VK_KUBE_EXECUTOR);
    const char *path = vk_conf_get(&to->conf, key);
    char *pod_path = path ? pack_file(to, path, err) : NULL;
    bool ok = !path || pod_path || vk_error_wrap(err, "%s", key);
    vk_conf_set(&to->conf, key, pod_path);
    free(pod_path);
    free(key);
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
                  vk_kube_dependencies *dependencies, vk_error *err)
{
    packer to = {.dependencies = dependencies, .pod_name = pod_name, .bytes_left = SECRET_LIMIT};
    vk_remote_driver_conf(submission, &to.conf);
    adapt_settings(&to.conf, pod_name, namespace);
    bool ok = pack_template(&to, err) &&
              (dependencies->program = pack_file(&to, submission->program, err)) &&
              vk_rewrite_file_lists(&to.conf, pack_entry, &to, err);
    vk_buf settings = {0};
    vk_properties_write(&to.conf, &settings);
    add_file(dependencies, VK_KUBE_SETTINGS_NAME, vk_buf_bytes(&settings));
    vk_buf_free(&settings);
    vk_conf_free(&to.pod_paths);
    vk_conf_free(&to.conf);
    return ok;
}

void vk_kube_dependencies_free(vk_kube_dependencies *dependencies)
{
    vk_conf_free(&dependencies->files);
    free(dependencies->program);
}
