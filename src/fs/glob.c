/* Hadoop's globs. Braces are expanded first; what remains is matched one name at a time. */
#include "fs/store.h"

#include "base/text/glob.h"
#include "fs/hadoop_conf.h"

static bool add_if_present(const vk_conf *hadoop, const char *path, vk_file_infos *out,
                           vk_error *err)
{
    vk_file_info info;
    if (!vk_fs_stat(hadoop, path, &info, err)) return err->code == VK_NOT_FOUND;
    VK_PUSH(out, info);
    return true;
}

static bool add_matches(const vk_conf *hadoop, const char *folder, const char *name,
                        vk_file_infos *out, vk_error *err)
{
    size_t literal = strcspn(name, VK_GLOB_WILDCARDS);
    char *prefix = name[literal] ? vk_strndup(name, literal) : vk_fs_join(folder, name);
    vk_file_infos entries = {0};
    bool ok = !name[literal] ? add_if_present(hadoop, prefix, out, err)
                             : vk_store_list(hadoop, folder, prefix, &entries, err) ||
                                   err->code == VK_NOT_FOUND;
    VK_EACH (entry, &entries) {
        if (!vk_glob_matches(name, vk_fs_name(entry->path))) continue;
        VK_PUSH(out, *entry);
        entry->path = NULL;
    }
    vk_file_infos_free(&entries);
    free(prefix);
    return ok;
}

/* Replaces each folder in `found` by those of its entries that match the first name in `names`. */
static bool descend(const vk_conf *hadoop, const char *names, vk_file_infos *found, vk_error *err)
{
    char *name = vk_strndup(names, strcspn(names, "/"));
    vk_file_infos folders = *found;
    *found = (vk_file_infos){0};
    bool ok = true;
    VK_EACH (folder, &folders)
        ok = ok && (!folder->is_folder || add_matches(hadoop, folder->path, name, found, err));
    vk_file_infos_free(&folders);
    free(name);
    return ok;
}

static bool match(const vk_conf *hadoop, const char *pattern, vk_file_infos *out, vk_error *err)
{
    const char *names = pattern + strcspn(pattern, VK_GLOB_WILDCARDS);
    if (!*names) return add_if_present(hadoop, pattern, out, err);
    while (names > pattern && names[-1] != '/') names--;

    /* Only the plain part is qualified, so that the working folder's name is never a pattern. */
    char *plain = names > pattern ? vk_strndup(pattern, (size_t)(names - pattern)) : vk_strdup(".");
    vk_file_infos found = {0};
    VK_PUSH(&found, (vk_file_info){.path = vk_path_qualify(hadoop, plain, err), .is_folder = true});
    free(plain);
    bool ok = found.items[0].path != NULL;
    while (ok && *names) {
        ok = descend(hadoop, names, &found, err);
        names += strcspn(names, "/");
        names += strspn(names, "/");
    }
    VK_EACH (file, &found) VK_PUSH(out, *file);
    VK_VEC_FREE(&found);
    return ok;
}

bool vk_fs_glob(const vk_conf *conf, const char *pattern, vk_file_infos *out, vk_error *err)
{
    vk_error own;
    vk_conf hadoop = {0};
    vk_strings patterns = {0};
    size_t first = out->count;
    bool ok = vk_hadoop_conf_for(pattern, conf, &hadoop, &own) &&
              vk_glob_expand_braces(pattern, &patterns, &own);
    VK_EACH (alternative, &patterns) ok = ok && match(&hadoop, *alternative, out, &own);
    vk_file_infos_sort(out, first);
    vk_strings_free(&patterns);
    vk_conf_free(&hadoop);
    return vk_error_unless(ok, &own, err);
}
