#include "status/eventlog/archived.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "fs/archive.h"
#include "fs/magic.h"
#include "status/eventlog/parts.h"

enum { HEAD_SIZE = 512, DEEPEST = 16 };

static vk_bytes read_head(const vk_conf *conf, const char *path, vk_codec codec, uint8_t *head)
{
    vk_error ignored; /* Reading it as a log meets the same fault. */
    vk_source *file = vk_fs_open(conf, path, 0, codec ? VK_TO_END : HEAD_SIZE, &ignored);
    vk_source *source = file ? vk_codec_source(codec, file) : NULL;
    ssize_t got = source ? vk_source_fill(source, head, HEAD_SIZE, &ignored) : 0;
    vk_source_close(source);
    return (vk_bytes){head, (size_t)VK_MAX(got, 0)};
}

/* vk_is_archive would load libarchive for every log, and cannot look into remote ones. */
bool vk_log_is_archived(const vk_conf *conf, const char *path)
{
    uint8_t room[HEAD_SIZE];
    vk_bytes head = read_head(conf, path, VK_CODEC_NONE, room);
    vk_magic magic = vk_magic_of(head);
    if (magic.codec) head = read_head(conf, path, magic.codec, room);
    const char *inner = vk_magic_of(head).name;
    return (magic.name && strcmp(magic.name, "zip") == 0) || (inner && strcmp(inner, "tar") == 0);
}

static void note_event(void *found, const vk_status_event *event)
{
    (void)event;
    *(bool *)found = true;
}

static bool is_log(const vk_conf *conf, const vk_file_info *entry)
{
    if (!entry->is_folder && vk_log_is_archived(conf, entry->path)) return false;
    bool found = false;
    vk_log_notes notes = {0};
    vk_log_reader *reader =
        vk_log_reader_new(entry->path, (vk_log_reading){conf, note_event, &found, true}, &notes);
    vk_log_reader_advance(reader, &(vk_error){0});
    vk_log_reader_free(reader);
    vk_log_notes_free(&notes);
    return found;
}

/* A folder of parts is one log. macOS adds files whose names begin with a dot. */
static void find_logs(const vk_conf *conf, const vk_file_info *entry, int depth, vk_strings *logs)
{
    vk_error ignored;
    vk_file_infos inside = {0};
    if (*vk_fs_name(entry->path) == '.' || depth > DEEPEST) return;
    if (entry->is_folder ? vk_log_files(conf, entry, &inside, &ignored) : is_log(conf, entry))
        VK_PUSH(logs, vk_strdup(entry->path));
    else if (entry->is_folder && vk_fs_list(conf, entry->path, &inside, &ignored))
        VK_EACH (next, &inside) find_logs(conf, next, depth + 1, logs);
    vk_file_infos_free(&inside);
}

/* Attempt 10 follows attempt 9. */
static int by_version(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static bool unpack(const vk_conf *conf, const vk_file_info *archive, const char *temporary,
                   const char *target, vk_error *err)
{
    int64_t limit =
        VK_MIN(vk_log_unpacked_limit(conf, archive->size), vk_conf_int(conf, VK_SET_LOG_MAX_SIZE));
    const char *local = vk_fs_local_path(archive->path);
    char *copy = vk_format("%s/archive", temporary);
    bool ok = (local || vk_fs_download(conf, archive->path, copy, err)) &&
              vk_archive_unpack_files(local ? local : copy, target, limit, err);
    free(copy);
    if (!ok && err->code == VK_LIMIT)
        vk_error_wrap(err, "see vonk.history.maxCompressionRatio and vonk.history.maxLogSize");
    return ok || vk_error_wrap(err, "cannot unpack %s", vk_fs_name(archive->path));
}

bool vk_log_unpack(const vk_conf *conf, const vk_file_info *archive, vk_unpacked_log *unpacked,
                   vk_log_notes *notes, vk_error *err)
{
    const char *name = vk_fs_name(archive->path), *parent = getenv("TMPDIR");
    char *folder = vk_format("%s/vonk-log-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder)) {
        vk_fail_errno(err, "cannot create %s to unpack %s", folder, name);
        free(folder);
        return false;
    }
    unpacked->folder = folder;
    vk_file_info root = {vk_format("%s/log", folder), .is_folder = true};
    vk_strings logs = {0};
    bool ok = unpack(conf, archive, folder, root.path, err);
    if (ok) find_logs(conf, &root, 0, &logs);
    VK_SORT(&logs, by_version);
    if (logs.count > 1)
        vk_log_note(notes, "%s holds %zu logs, and this is only %s. Unpack it to read the others.",
                    name, logs.count, vk_fs_name(VK_LAST(&logs)));
    if (logs.count)
        unpacked->path = VK_POP(&logs);
    else if (ok)
        vk_fail(err, VK_INVALID, "%s is an archive that holds no event log", name);
    vk_strings_free(&logs);
    free(root.path);
    return unpacked->path != NULL;
}

void vk_unpacked_log_remove(vk_unpacked_log *unpacked)
{
    if (unpacked->folder) vk_remove_tree(unpacked->folder, &(vk_error){0});
    free(unpacked->folder);
    free(unpacked->path);
}
