/* Names in the folder are links: to a local file, or to what has been fetched or unpacked into a
 * hidden folder beside them. So a driver that starts again can tell them from others' files. */
#include "cli/driver_folder.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/text/text.h"
#include "cluster/file_lists.h"
#include "fs/archive.h"
#include "fs/fs.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define HIDDEN ".vonk-files"
#define FETCHED HIDDEN "/fetched"
#define UNPACKED HIDDEN "/unpacked"
#define READY HIDDEN "/ready"

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* `path` appears whole or not at all. */
static bool obtain(const vk_conf *conf, const char *source, bool unpacks, const char *path,
                   vk_error *err)
{
    const char *local = vk_fs_local_path(source);
    bool ok = vk_make_folders(READY, 0700, err) &&
              (local || vk_fs_download(conf, source, FETCHED, err)) &&
              (!unpacks || vk_archive_unpack(local ? local : FETCHED, UNPACKED, err)) &&
              (rename(unpacks ? UNPACKED : FETCHED, path) == 0 ||
               vk_fail_errno(err, "cannot create %s", path));
    vk_remove_tree(FETCHED, &(vk_error){0});
    vk_remove_tree(UNPACKED, &(vk_error){0});
    return ok;
}

static bool place(const vk_conf *conf, const vk_file_entry *file, bool unpacks, vk_error *err)
{
    const char *local = vk_fs_local_path(file->source);
    if (local && is_same_file(local, file->name)) return true;
    bool as_it_is = local && !unpacks;
    char *target = as_it_is ? vk_strdup(local) : vk_fs_join(READY, file->name);
    bool ok =
        is_same_file(target, file->name) ||
        ((as_it_is || access(target, F_OK) == 0 ||
          obtain(conf, file->source, unpacks, target, err)) &&
         (symlink(target, file->name) == 0 || vk_fail_errno(err, "cannot create %s", file->name)));
    free(target);
    return ok;
}

static void place_all(const vk_conf *conf, vk_setting_id list)
{
    vk_strings entries = {0};
    if (vk_conf_has(conf, list)) vk_split(vk_conf_text(conf, list), ',', &entries);
    VK_EACH (entry, &entries) {
        vk_file_entry file;
        vk_error err;
        if (!vk_file_entry_read(conf, *entry, &file, &err) ||
            !place(conf, &file, list == VK_SET_ARCHIVES, &err))
            vk_log(VK_LOG_WARN, "an entry of %s is not in the driver's working folder: %s",
                   vk_settings[list].key, err.message);
        vk_file_entry_free(&file);
    }
    vk_strings_free(&entries);
}

void vk_driver_folder_fill(const vk_conf *conf)
{
    place_all(conf, VK_SET_FILES);
    place_all(conf, VK_SET_ARCHIVES);
}
