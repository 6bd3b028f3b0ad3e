#include "fs/input/files.h"

#include "base/os/thread.h"
#include "base/text/glob.h"
#include "base/text/text.h"
#include "fs/hadoop_conf.h"
#include "fs/store.h"

#include <stdatomic.h>

enum { MAX_DEPTH = 64, MAX_THREADS = 16, FILES_PER_THREAD = 256 };

typedef struct listing {
    const vk_conf *hadoop;
    vk_input_format format;
    bool recursive, skips_folders;
    vk_file_infos *out;
} listing;

static bool is_hidden(const listing *self, const char *path)
{
    const char *name = vk_fs_name(path);
    if (self->format != VK_INPUT_SQL_LINES) return *name == '.' || *name == '_';
    return *name == '.' || (*name == '_' && !strchr(name, '=')) || vk_ends_with(name, "._COPYING_");
}

/* A listing shows a pipe as an empty file, and only a closer look refuses it. */
static bool keep(const listing *self, vk_file_info *file, vk_error *err)
{
    vk_file_info again = {0};
    if (!file->size && vk_fs_local_path(file->path) &&
        !vk_fs_stat(self->hadoop, file->path, &again, err) && err->code == VK_INVALID)
        return false;
    free(again.path);
    VK_PUSH(self->out, *file);
    file->path = NULL;
    return true;
}

static bool add_folder(const listing *self, const char *folder, int depth, vk_error *err);

/* A MapFile is a folder whose records are in the SequenceFile "data". */
static bool add_map_file(const listing *self, const char *folder)
{
    char *path = vk_fs_join(folder, "data");
    vk_file_info data = {0};
    vk_error absent;
    bool found = vk_fs_stat(self->hadoop, path, &data, &absent) && !data.is_folder &&
                 keep(self, &data, &absent);
    free(data.path);
    free(path);
    return found;
}

static bool add_inner_folder(const listing *self, const char *folder, int depth, vk_error *err)
{
    bool is_sql_partition = self->format == VK_INPUT_SQL_LINES && strchr(vk_fs_name(folder), '=');
    if (self->recursive || is_sql_partition) return add_folder(self, folder, depth + 1, err);
    if (self->skips_folders || (self->format == VK_INPUT_SEQUENCE && add_map_file(self, folder)))
        return true;
    return vk_fail(err, VK_INVALID,
                   "Not a file: %s is a folder within the input folder; name its files with a glob "
                   "such as */*, or set %s=true",
                   folder, vk_settings[VK_SET_INPUT_RECURSIVE].key);
}

static bool add_folder(const listing *self, const char *folder, int depth, vk_error *err)
{
    if (depth == MAX_DEPTH)
        return vk_fail(err, VK_LIMIT, "folders are nested more than %d deep: %s", MAX_DEPTH,
                       folder);
    vk_file_infos entries = {0};
    bool ok = vk_store_list(self->hadoop, folder, "", &entries, err);
    VK_EACH (entry, &entries) {
        if (!ok || is_hidden(self, entry->path)) continue;
        ok = entry->is_folder ? add_inner_folder(self, entry->path, depth, err)
                              : keep(self, entry, err);
    }
    vk_file_infos_free(&entries);
    return ok;
}

static bool add_matches(const listing *self, const char *pattern, vk_file_infos *matches,
                        vk_error *err)
{
    bool any = false;
    VK_EACH (match, matches) {
        /* Spark SQL looks at the names of files only. */
        bool exempt = self->format == VK_INPUT_SQL_LINES && match->is_folder;
        if (is_hidden(self, match->path) && !exempt) continue;
        any = true;
        if (!(match->is_folder ? add_folder(self, match->path, 0, err) : keep(self, match, err)))
            return false;
    }
    if (any) return true;
    char *whole = vk_path_qualify(self->hadoop, pattern, err);
    if (!whole) return false;
    const char *hint =
        matches->count ? " (names that begin with _ or . are hidden from input)" : "";
    if (strpbrk(pattern, "*?[{"))
        vk_fail(err, VK_NOT_FOUND, "Input Pattern %s matches 0 files%s", whole, hint);
    else
        vk_fail(err, VK_NOT_FOUND, "Input path does not exist: %s%s", whole, hint);
    free(whole);
    return false;
}

/* Where a pattern finds nothing, a file may really be called "a[1].txt" or "a, b". */
static void try_literally(const listing *self, const char *path, vk_file_infos *matches)
{
    vk_file_info file;
    vk_error absent;
    if (strpbrk(path, "*?[{\\,") && vk_fs_stat(self->hadoop, path, &file, &absent))
        VK_PUSH(matches, file);
}

static bool add_pattern(const listing *self, const char *typed, vk_error *err)
{
    char *pattern = vk_path_with_default_fs(self->hadoop, typed);
    vk_file_infos matches = {0};
    bool ok = vk_fs_glob(self->hadoop, pattern, &matches, err);
    if (ok && !matches.count) try_literally(self, pattern, &matches);
    ok = ok && add_matches(self, pattern, &matches, err);
    vk_file_infos_free(&matches);
    free(pattern);
    return ok;
}

static bool add_list(const listing *self, const char *paths, vk_error *err)
{
    for (const char *end;; paths = end + 1) {
        end = vk_glob_find(paths, ",");
        char *pattern = vk_strndup(paths, (size_t)(end - paths));
        bool ok = add_pattern(self, pattern, err);
        free(pattern);
        if (!ok || !*end) return ok;
    }
}

static bool add_paths(const listing *self, const char *paths, vk_error *err)
{
    if (add_list(self, paths, err)) return true;
    if (!*vk_glob_find(paths, ",")) return false;

    /* The commas may be part of one name. If not, the first error is the one to report. */
    vk_error second;
    vk_file_infos_free(self->out);
    return add_pattern(self, paths, &second);
}

typedef struct sampling {
    vk_file_infos *files;
    atomic_size_t next;
} sampling;

static void *sample_some(void *user)
{
    sampling *self = user;
    for (size_t i; (i = self->next++) < self->files->count;) vk_fs_sample(&self->files->items[i]);
    return NULL;
}

bool vk_input_files(const vk_conf *hadoop, const vk_input_spec *spec, vk_file_infos *out,
                    vk_error *err)
{
    const listing self = {
        .hadoop = hadoop,
        .format = spec->format,
        .recursive = vk_conf_bool(hadoop, VK_SET_INPUT_RECURSIVE),
        .skips_folders =
            vk_conf_bool(hadoop, VK_SET_INPUT_SKIP_FOLDERS) || spec->format == VK_INPUT_SQL_LINES ||
            spec->format == VK_INPUT_WHOLE_TEXT || spec->format == VK_INPUT_WHOLE_BINARY,
        .out = out,
    };
    const char *filter = vk_hadoop_get(hadoop, "mapreduce.input.pathFilter.class");
    if (!filter) filter = vk_hadoop_get(hadoop, "mapred.input.pathFilter.class");
    if (filter)
        return vk_fail(err, VK_UNSUPPORTED,
                       "the input path filter %s needs Java, which Vonk does not run: choose the "
                       "files with a glob",
                       filter);
    if (!add_paths(&self, spec->paths, err)) return false;
    /* On a network file system, each sample is mostly waiting. */
    vk_run_on_threads(VK_MIN(out->count / FILES_PER_THREAD, MAX_THREADS), sample_some,
                      &(sampling){out});
    return true;
}
