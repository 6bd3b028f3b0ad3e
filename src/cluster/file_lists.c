#include "cluster/file_lists.h"

#include "base/text.h"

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
    const char *mark = access(entry, F_OK) == 0 ? NULL : strrchr(entry, '#');
    *alias = mark ? mark : entry + strlen(entry);
    return vk_strndup(entry, (size_t)(*alias - entry));
}
