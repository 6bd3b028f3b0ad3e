#include "cluster/file_lists.h"

#include "base/text/text.h"
#include "base/text/url.h"
#include "fs/fs.h"
#include "proto/messages.h"

#include <unistd.h>

static bool rewrite_list(vk_conf *conf, vk_setting_id id, vk_entry_rewriter *rewrite, void *user,
                         vk_error *err)
{
    if (!vk_conf_has(conf, id)) return true;
    vk_strings entries = {0};
    vk_buf list = {0};
    bool ok = true;
    vk_split(vk_conf_text(conf, id), ',', &entries);
    VK_EACH (entry, &entries) {
        if (list.size) vk_buf_put_u8(&list, ',');
        ok = ok && rewrite(user, *entry, &list, err);
    }
    vk_conf_set(conf, vk_settings[id].key, vk_buf_text(&list));
    vk_buf_free(&list);
    vk_strings_free(&entries);
    return ok || vk_error_wrap(err, "%s", vk_settings[id].key);
}

bool vk_rewrite_file_lists(vk_conf *conf, vk_entry_rewriter *rewrite, void *user, vk_error *err)
{
    return rewrite_list(conf, VK_SET_FILES, rewrite, user, err) &&
           rewrite_list(conf, VK_SET_ARCHIVES, rewrite, user, err) &&
           rewrite_list(conf, VK_SET_PY_FILES, rewrite, user, err);
}

char *vk_split_alias(const char *entry, const char **alias)
{
    const char *local = vk_fs_local_path(entry);
    const char *mark = local && access(local, F_OK) == 0 ? NULL : strrchr(entry, '#');
    *alias = mark ? mark : entry + strlen(entry);
    return vk_strndup(entry, (size_t)(*alias - entry));
}

bool vk_file_entry_read(const vk_conf *conf, const char *entry, vk_file_entry *out, vk_error *err)
{
    if (vk_starts_with(entry, "local:")) entry += strlen("local:");
    bool is_web = vk_url_is_http(entry);
    const char *alias;
    char *path = vk_split_alias(entry, &alias);
    *out = (vk_file_entry){is_web ? vk_strdup(path) : vk_fs_qualify(conf, path, err)};
    free(path);
    if (!out->source) return false;
    char *plain = vk_strndup(out->source, strcspn(out->source, is_web ? "?" : ""));
    out->name = vk_strdup(*alias ? alias + 1 : vk_fs_name(plain));
    free(plain);
    return (vk_name_is_inside(out->name) && !strchr(out->name, '/')) ||
           vk_fail(err, VK_INVALID, "'%s' does not end in a plain file name", entry);
}

void vk_file_entry_free(vk_file_entry *entry)
{
    free(entry->source);
    free(entry->name);
}
