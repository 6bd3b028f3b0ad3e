#include "driver/context.h"

#include "base/io/file.h"
#include "base/log.h"
#include "cluster/file_lists.h"
#include "fs/archive.h"
#include "fs/fs.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COMPARE_STEP = 64 << 10 };

typedef VK_VEC(vk_shipped_file) listing;

vk_message vk_added_files_message(const vk_shipped_file *file)
{
    return (vk_message){VK_MSG_FILE, .file = {file->name, file->unpack, file->mode, file->is_code}};
}

static void publish(vk_driver *driver, void *user)
{
    listing *added = user;
    VK_EACH (file, added) {
        VK_PUSH(&driver->files.shipped, *file);
        vk_message message = vk_added_files_message(file);
        vk_peers_send(driver, &message);
    }
    added->count = 0;
}

static void list_children(const char *path, const char *name, listing *out)
{
    DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (vk_name_is_inside(entry->d_name))
            VK_PUSH(out, (vk_shipped_file){vk_format("%s/%s", name, entry->d_name)});
    if (folder) closedir(folder);
}

/* Fills in the mode of each entry, and adds what is in each folder after it. */
static void expand(const vk_driver *driver, listing *files)
{
    for (size_t i = 0; i < files->count; i++) {
        char *path = vk_format("%s/%s", driver->files.folder, files->items[i].name);
        struct stat status = {0};
        stat(path, &status);
        files->items[i].mode = status.st_mode;
        if (S_ISDIR(status.st_mode)) list_children(path, files->items[i].name, files);
        free(path);
    }
}

static bool same_contents(const char *one, const char *other)
{
    FILE *a = fopen(one, "re"), *b = fopen(other, "re");
    char *bytes = vk_alloc((size_t)2 * COMPARE_STEP);
    bool same = a && b;
    for (size_t got = COMPARE_STEP; same && got == COMPARE_STEP;) {
        got = fread(bytes, 1, COMPARE_STEP, a);
        same = fread(bytes + COMPARE_STEP, 1, COMPARE_STEP, b) == got && !ferror(a) && !ferror(b) &&
               memcmp(bytes, bytes + COMPARE_STEP, got) == 0;
    }
    if (a) fclose(a);
    if (b) fclose(b);
    free(bytes);
    return same;
}

static bool download(const vk_driver *driver, const vk_file_entry *file, vk_file_kind kind,
                     const char *to, vk_error *err)
{
    const char *local = vk_fs_local_path(file->source);
    struct stat status = {0};
    if (local && stat(local, &status) != 0) return vk_fail_errno(err, "cannot add %s", local);
    if (S_ISDIR(status.st_mode) && kind == VK_FILE_ARCHIVE)
        return vk_fail(err, VK_INVALID, "%s is a folder; expected a zip or tar archive", local);
    if (S_ISDIR(status.st_mode) && kind == VK_FILE_PLAIN)
        return vk_fail(err, VK_INVALID,
                       "Added file %s is a directory and recursive is not turned on", file->source);
    if (!vk_fs_download(&driver->app.conf, file->source, to, err)) return false;
    chmod(to, 0700); /* As in Spark, an added script can be piped through. */
    return true;
}

/* An archive is kept beside its folder, for executors to unpack by themselves. */
static bool install(const vk_driver *driver, const vk_file_entry *file, vk_file_kind kind,
                    const char *draft, listing *out, vk_error *err)
{
    char *path = vk_format("%s/%s", driver->files.folder, file->name);
    vk_shipped_file shipped = {.is_code = kind == VK_FILE_CODE};
    bool ok = true;
    if (kind == VK_FILE_ARCHIVE) {
        ok = vk_archive_unpack(draft, path, err) || vk_error_wrap(err, "%s", file->source);
        if (!ok) vk_remove_tree(path, &(vk_error){0});
        free(path);
        shipped.name = vk_strdup(vk_archive_name(file->name).text);
        shipped.unpack = vk_strdup(file->name);
        path = vk_format("%s/%s", driver->files.folder, shipped.name);
    } else {
        shipped.name = vk_strdup(file->name);
    }
    VK_PUSH(out, shipped);
    ok = ok && (rename(draft, path) == 0 || vk_fail_errno(err, "cannot create %s", path));
    free(path);
    if (ok) expand(driver, out);
    return ok;
}

/* As in Spark, the archive's folder takes the place of the file. */
static bool unpack_in_place(const vk_driver *driver, const vk_file_entry *file, const char *draft,
                            listing *out, vk_error *err)
{
    char *path = vk_format("%s/%s", driver->files.folder, file->name);
    char *archive = vk_format("%s/%s", driver->files.folder, vk_archive_name(file->name).text);
    bool ok = (vk_archive_unpack(path, draft, err) || vk_error_wrap(err, "%s", file->source)) &&
              ((rename(path, archive) == 0 && rename(draft, path) == 0) ||
               vk_fail_errno(err, "cannot replace %s", path));
    if (ok) {
        VK_PUSH(out, (vk_shipped_file){vk_strdup(vk_archive_name(file->name).text),
                                       vk_strdup(file->name)});
        expand(driver, out);
    }
    free(archive);
    free(path);
    return ok;
}

static bool admit_duplicate(const vk_driver *driver, const vk_file_entry *file, vk_file_kind kind,
                            const vk_file_source *taken, const char *draft, listing *out,
                            vk_error *err)
{
    bool was_unpacked = taken->kind == VK_FILE_ARCHIVE;
    char *path = vk_format("%s/%s", driver->files.folder,
                           was_unpacked ? vk_archive_name(file->name).text : file->name);
    bool same = strcmp(taken->source, file->source) == 0 || same_contents(draft, path);
    free(path);
    if (!same)
        return vk_fail(err, VK_EXISTS, "cannot add %s: %s was already added under the name %s",
                       file->source, taken->source, file->name);
    bool unpacks = kind == VK_FILE_ARCHIVE && !was_unpacked;
    if ((unpacks && taken->kind == VK_FILE_CODE) || (was_unpacked && kind != VK_FILE_ARCHIVE))
        return vk_fail(err, VK_EXISTS,
                       "cannot add %s both packed and unpacked under one name; give the archive "
                       "another, as in %s#unpacked",
                       file->name, file->name);
    if (unpacks) {
        unlink(draft);
        return unpack_in_place(driver, file, draft, out, err);
    }
    /* The file is there, but runners do not yet know that it is code. */
    if (kind == VK_FILE_CODE && taken->kind != VK_FILE_CODE)
        VK_PUSH(out, (vk_shipped_file){vk_strdup(file->name), .is_code = true});
    return true;
}

static bool add(vk_driver *driver, const vk_file_entry *file, vk_file_kind kind, listing *out,
                vk_error *err)
{
    const vk_file_source *taken = NULL;
    VK_EACH (known, &driver->files.sources)
        if (strcmp(known->name, file->name) == 0) taken = known;
    bool again = taken && strcmp(taken->source, file->source) == 0;

    char *draft = vk_format("%s/adding", driver->app.scratch.path);
    bool ok = (again || download(driver, file, kind, draft, err)) &&
              (taken ? admit_duplicate(driver, file, kind, taken, draft, out, err)
                     : install(driver, file, kind, draft, out, err));
    vk_remove_tree(draft, &(vk_error){0});
    free(draft);
    if (ok && out->count)
        VK_PUSH(&driver->files.sources,
                (vk_file_source){vk_strdup(file->source), vk_strdup(file->name), kind});
    return ok;
}

static bool add_and_publish(vk_driver *driver, const char *source, vk_file_kind kind, bool running,
                            vk_error *err)
{
    vk_file_entry file;
    listing added = {0};
    pthread_mutex_lock(&driver->files.lock);
    bool ok = vk_file_entry_read(&driver->app.conf, source, &file, err) &&
              add(driver, &file, kind, &added, err);
    if (ok && running)
        vk_engine_run(driver, publish, &added);
    else if (ok)
        publish(driver, &added);
    pthread_mutex_unlock(&driver->files.lock);
    VK_EACH (unused, &added) {
        free(unused->name);
        free(unused->unpack);
    }
    VK_VEC_FREE(&added);
    vk_file_entry_free(&file);
    return ok;
}

bool vk_driver_add_file(vk_driver *driver, const char *source, vk_file_kind kind, vk_error *err)
{
    return vk_engine_is_usable(driver, err) && add_and_publish(driver, source, kind, true, err);
}

static bool add_setting(vk_driver *driver, vk_setting_id setting, vk_file_kind kind, vk_error *err)
{
    const char *list = vk_conf_text(&driver->app.given, setting);
    vk_strings sources = {0};
    if (list) vk_split(list, ',', &sources);
    bool ok = true;
    VK_EACH (source, &sources) ok = ok && add_and_publish(driver, *source, kind, false, err);
    vk_strings_free(&sources);
    return ok || vk_error_wrap(err, "%s", vk_settings[setting].key);
}

/* A link, since only executors on other machines need its bytes. */
static bool add_program(vk_driver *driver, const char *program, vk_error *err)
{
    char *target = realpath(program, NULL);
    if (!target) return vk_fail_errno(err, "cannot find the program %s", program);
    driver->app.runner.program = vk_format(".program/%s", vk_fs_name(target));
    char *folder = vk_format("%s/.program", driver->files.folder);
    char *path = vk_format("%s/%s", driver->files.folder, driver->app.runner.program);
    bool ok = vk_make_folders(folder, 0700, err) &&
              (symlink(target, path) == 0 || vk_fail_errno(err, "cannot create %s", path));
    VK_PUSH(&driver->files.shipped, (vk_shipped_file){vk_strdup(".program"), .mode = S_IFDIR});
    VK_PUSH(&driver->files.shipped,
            (vk_shipped_file){vk_strdup(driver->app.runner.program), .mode = S_IFREG | 0700});
    free(path);
    free(folder);
    free(target);
    return ok;
}

bool vk_added_files_add_initial(vk_driver *driver, const vk_runner_spec *runner, vk_error *err)
{
    return (!runner->ship_program || !driver->app.manager ||
            add_program(driver, runner->argv[0], err)) &&
           add_setting(driver, VK_SET_FILES, VK_FILE_TREE, err) &&
           add_setting(driver, VK_SET_ARCHIVES, VK_FILE_ARCHIVE, err) &&
           add_setting(driver, VK_SET_PY_FILES, VK_FILE_CODE, err);
}

void vk_driver_list_files(vk_driver *driver, vk_file_kind kind, vk_strings *out)
{
    if (kind == VK_FILE_TREE) kind = VK_FILE_PLAIN;
    pthread_mutex_lock(&driver->files.lock);
    VK_EACH (known, &driver->files.sources)
        if ((known->kind == VK_FILE_TREE ? VK_FILE_PLAIN : known->kind) == kind)
            VK_PUSH(out, vk_strdup(known->source));
    pthread_mutex_unlock(&driver->files.lock);
}

void vk_added_files_free(vk_added_files *files)
{
    VK_EACH (file, &files->shipped) {
        free(file->name);
        free(file->unpack);
    }
    VK_EACH (file, &files->sources) {
        free(file->source);
        free(file->name);
    }
    VK_VEC_FREE(&files->shipped);
    VK_VEC_FREE(&files->sources);
    free(files->folder);
    pthread_mutex_destroy(&files->lock);
}
