#include "status/eventlog/parts.h"

#include "base/io/codec.h"
#include "base/text/text.h"

#include <inttypes.h>

/* Databricks writes `eventlog`, and renames it to eventlog-DATE--TIME.gz every hour. */
static bool is_current_databricks_part(const char *name)
{
    return strcmp(name, "eventlog") == 0 || vk_starts_with(name, "eventlog.");
}

static bool is_databricks_part(const vk_file_info *file)
{
    const char *name = vk_fs_name(file->path);
    return !file->is_folder &&
           (is_current_databricks_part(name) || vk_starts_with(name, "eventlog-2"));
}

/* Spark names the parts events_N_APP; before 1.3 a log was a folder with EVENT_LOG_N. Databricks'
 * parts have their numbers inside, and are in order of name. -1 for any other file. */
static int64_t part_number(const vk_file_info *file)
{
    const char *name = vk_fs_name(file->path);
    if (is_databricks_part(file)) return is_current_databricks_part(name);
    const char *digits = vk_starts_with(name, "events_")      ? name + strlen("events_")
                         : vk_starts_with(name, "EVENT_LOG_") ? name + strlen("EVENT_LOG_")
                                                              : "";
    return file->is_folder || *digits < '0' || *digits > '9' ? -1 : strtoll(digits, NULL, 10);
}

static bool is_compacted(const vk_file_info *file)
{
    return vk_ends_with(file->path, ".compact");
}

static int by_part(const void *a, const void *b)
{
    int64_t left = part_number(a), right = part_number(b);
    if (left != right) return left > right ? 1 : -1;
    if (is_compacted(a) != is_compacted(b)) return is_compacted(a) - is_compacted(b);
    return strcmp(((const vk_file_info *)a)->path, ((const vk_file_info *)b)->path);
}

/* `zstd -d` leaves events_1_APP beside events_1_APP.zstd, and only the second can still grow. */
static bool is_unpacked_copy(const vk_file_info *file, const vk_file_info *next)
{
    return vk_starts_with(next->path, file->path) && next->path[strlen(file->path)] == '.' &&
           vk_codec_of_path(next->path) != VK_CODEC_NONE;
}

static void copy_file(vk_file_infos *files, vk_file_info file)
{
    file.path = vk_strdup(file.path);
    VK_PUSH(files, file);
}

/* Unpacking leaves a log's folder alone in another. A Databricks cluster's is eventlog/HOST/ID. */
static const vk_file_info *way_to_log(const vk_file_infos *entries)
{
    const vk_file_info *only = NULL;
    size_t visible = 0;
    VK_EACH (entry, entries) {
        const char *name = vk_fs_name(entry->path);
        if (entry->is_folder && strcmp(name, "eventlog") == 0) return entry;
        if (*name == '.') continue;
        only = entry;
        visible++;
    }
    return visible == 1 && only->is_folder ? only : NULL;
}

bool vk_log_files(const vk_conf *conf, const vk_file_info *log, vk_file_infos *files, vk_error *err)
{
    if (!log->is_folder) {
        copy_file(files, *log);
        return true;
    }
    vk_file_infos all = {0};
    bool listed = vk_fs_list(conf, log->path, &all, err);
    VK_SORT(&all, by_part);
    size_t first = 0; /* A compacted part stands for all before it. */
    for (size_t i = 0; i < all.count; i++)
        if (part_number(&all.items[i]) < 0)
            first = i + 1;
        else if (is_compacted(&all.items[i]))
            first = i;
    bool found = listed && first < all.count;
    for (size_t i = first; found && i < all.count; i++)
        if (i + 1 == all.count || !is_unpacked_copy(&all.items[i], &all.items[i + 1]))
            copy_file(files, all.items[i]);
    const vk_file_info *inner = listed && !found ? way_to_log(&all) : NULL;
    if (inner)
        found = vk_log_files(conf, inner, files, err);
    else if (listed && !found)
        vk_fail(err, VK_NOT_FOUND,
                "%s is a folder, but not a rolling event log; name one log in it",
                vk_fs_name(log->path));
    vk_file_infos_free(&all);
    return found;
}

static bool check_order(vk_log_notes *notes, const vk_file_info *before, const vk_file_info *file,
                        vk_error *err)
{
    int64_t previous = before ? part_number(before) : 0;
    if (before && part_number(file) == previous)
        return vk_fail(err, VK_INVALID, "%s and %s are the same part of the log; remove one",
                       vk_fs_name(before->path), vk_fs_name(file->path));
    if (part_number(file) - 1 > previous && !is_compacted(file))
        vk_log_note(notes, "Part %" PRId64 " is missing before %s, so the log is incomplete.",
                    previous + 1, vk_fs_name(file->path));
    return true;
}

bool vk_log_check_part(vk_log_notes *notes, bool in_folder, const vk_file_info *before,
                       const vk_file_info *file, vk_error *err)
{
    if (in_folder && !is_databricks_part(file) && !check_order(notes, before, file, err))
        return false;
    if (!is_compacted(file)) return true;
    notes->is_compacted = true;
    vk_log_note(notes, "The log was compacted, which removed the jobs that had finished by then. "
                       "Figures cover only what is left.");
    return true;
}
