#include "status/eventlog/reader.h"

#include "fs/magic.h"
#include "status/eventlog/archived.h"
#include "status/eventlog/growing_file.h"
#include "status/eventlog/lines.h"
#include "status/eventlog/parts.h"

#define ALWAYS_UNPACKED (256 * VK_MIB)
#define TAIL_SIZE VK_MIB /* Of a plain file, where the application's end is looked for. */

struct vk_log_reader {
    char *path;
    vk_log_reading reading;
    vk_log_lines lines;
    vk_strings begun; /* The files so far. The last is the one being read: */
    vk_source *file;  /* as it is stored, */
    vk_source *text;  /* and unpacked. This owns the other. */
    bool knows_codec; /* False if it was too short to tell. */
};

/* By the first bytes, since logs get renamed, unpacked and packed again on their travels. */
static bool find_codec(const vk_conf *conf, const char *path, vk_codec *codec, bool *certain,
                       vk_error *err)
{
    uint8_t head[VK_MAGIC_SIZE];
    vk_source *source = vk_fs_open(conf, path, 0, sizeof head, err);
    ssize_t got = source ? vk_source_fill(source, head, sizeof head, err) : -1;
    vk_source_close(source);
    vk_magic magic = vk_magic_of((vk_bytes){head, (size_t)VK_MAX(got, 0)});
    *certain = got == sizeof head;
    *codec = magic.codec;
    if (magic.name && !magic.codec)
        return vk_fail(err, VK_UNSUPPORTED,
                       "%s is %s data; if it holds an event log, unpack it first", vk_fs_name(path),
                       magic.name);
    return got >= 0;
}

int64_t vk_log_unpacked_limit(const vk_conf *conf, int64_t size)
{
    double limit = (double)size * (double)vk_conf_int(conf, VK_SET_LOG_MAX_RATIO);
    return (int64_t)VK_MIN(limit, 1e18) + ALWAYS_UNPACKED;
}

static bool read_on(vk_log_reader *self, const vk_file_info *file, vk_error *err)
{
    self->lines.file_limit =
        self->lines.is_packed ? vk_log_unpacked_limit(self->reading.conf, file->size) : INT64_MAX;
    return vk_log_lines_read(&self->lines, self->text, err);
}

static bool read_from(vk_log_reader *self, const vk_file_info *file, vk_codec codec, int64_t offset,
                      vk_error *err)
{
    vk_source_close(self->text);
    self->file = vk_growing_file_open(self->reading.conf, file->path, offset, err);
    self->text = self->file ? vk_codec_source(codec, self->file) : NULL;
    vk_log_lines_begin(&self->lines);
    return self->text && read_on(self, file, err);
}

/* An outline needs the application's start, and its end if the file may hold that. */
static bool read_file(vk_log_reader *self, const vk_file_info *file, bool near_end, vk_error *err)
{
    vk_log_lines *lines = &self->lines;
    bool outlines = self->reading.outline_only;
    if (outlines && lines->app_started && !near_end) return true;
    vk_codec codec;
    if (!find_codec(self->reading.conf, file->path, &codec, &self->knows_codec, err)) return false;
    lines->name = vk_fs_name(VK_LAST(&self->begun));
    lines->is_packed = codec != VK_CODEC_NONE;
    bool skips_middle = outlines && near_end && !lines->is_packed && file->size > 2 * TAIL_SIZE;
    lines->stop_at_app_start = skips_middle || (outlines && !near_end);
    if (!read_from(self, file, codec, 0, err)) return false;
    lines->stop_at_app_start = false;
    return !skips_middle || !lines->app_started ||
           read_from(self, file, codec, file->size - TAIL_SIZE, err);
}

static bool read_new_files(vk_log_reader *self, const vk_file_infos *files, bool is_folder,
                           vk_error *err)
{
    vk_log_notes *notes = self->lines.notes;
    for (size_t at = self->begun.count; at < files->count; at++) {
        const vk_file_info *file = &files->items[at];
        if (at && at == files->count - 1 && !file->size) break; /* Its codec is yet to be seen. */
        if (!vk_log_check_part(notes, is_folder, at ? file - 1 : NULL, file, err)) return false;
        VK_PUSH(&self->begun, vk_strdup(file->path));
        /* The end is in the last part, unless a few late events spilled into a new one. */
        if (!read_file(self, file, files->count - at <= 2, err)) return false;
    }
    return true;
}

static bool resume(vk_log_reader *self, const vk_file_infos *files, vk_error *err)
{
    size_t count = self->begun.count;
    if (!count) return true;
    bool same = self->knows_codec && count <= files->count;
    for (size_t i = 0; same && i < count; i++)
        same = strcmp(self->begun.items[i], files->items[i].path) == 0;
    if (!same) return vk_fail(err, VK_INVALID, "%s has been replaced", vk_fs_name(self->path));

    vk_strings *warnings = &self->lines.notes->warnings;
    while (warnings->count > self->lines.lasting_notes) free(VK_POP(warnings));
    vk_codec_resume(self->text);
    return vk_growing_file_resume(self->file, err) && read_on(self, &files->items[count - 1], err);
}

static bool check_events(const vk_log_lines *lines, const char *name, vk_error *err)
{
    if (lines->events) return true;
    if (!lines->notes->malformed_lines)
        return vk_fail(err, VK_NOT_FOUND, "%s holds no events yet", name);
    const char *first = lines->notes->warnings.items[0];
    return vk_fail(err, VK_INVALID, "%s is not an event log. %.*s", name, (int)strlen(first) - 1,
                   first);
}

vk_log_reader *vk_log_reader_new(const char *path, vk_log_reading reading, vk_log_notes *notes)
{
    vk_log_reader *reader = VK_NEW(vk_log_reader);
    reader->path = vk_strdup(path);
    static const vk_conf defaults;
    reader->reading = reading;
    if (!reading.conf) reader->reading.conf = &defaults;
    reader->lines = vk_log_lines_new(&reader->reading, notes);
    return reader;
}

void vk_log_reader_free(vk_log_reader *reader)
{
    if (!reader) return;
    vk_source_close(reader->text);
    vk_log_lines_free(&reader->lines);
    vk_strings_free(&reader->begun);
    free(reader->path);
    free(reader);
}

static bool read_log(vk_log_reader *self, const vk_file_info *log, vk_error *err)
{
    vk_file_infos files = {0};
    bool ok = vk_log_files(self->reading.conf, log, &files, err) && resume(self, &files, err) &&
              read_new_files(self, &files, log->is_folder, err) &&
              check_events(&self->lines, vk_fs_name(log->path), err);
    vk_file_infos_free(&files);
    return ok;
}

/* The unpacked files go at once, so a later call finds that the log has been replaced. */
static bool read_archive(vk_log_reader *self, const vk_file_info *archive, vk_error *err)
{
    const vk_conf *conf = self->reading.conf;
    vk_unpacked_log unpacked = {0};
    vk_file_info log = {0};
    bool ok = vk_log_unpack(conf, archive, &unpacked, self->lines.notes, err) &&
              vk_fs_stat(conf, unpacked.path, &log, err) && read_log(self, &log, err);
    vk_unpacked_log_remove(&unpacked);
    free(log.path);
    return ok;
}

bool vk_log_reader_advance(vk_log_reader *reader, vk_error *err)
{
    const vk_conf *conf = reader->reading.conf;
    vk_file_info log;
    if (!vk_fs_stat(conf, reader->path, &log, err)) return false;
    bool is_archive = !reader->begun.count && !log.is_folder && vk_log_is_archived(conf, log.path);
    bool ok = is_archive ? read_archive(reader, &log, err) : read_log(reader, &log, err);
    free(log.path);
    return ok;
}

vk_store *vk_log_store_new(const vk_conf *conf)
{
    if (!conf) return vk_store_new((vk_retention){0});
    vk_retention given = vk_retention_of(conf);
    return vk_store_new((vk_retention){
        vk_conf_has(conf, VK_SET_RETAINED_JOBS) ? given.jobs : 0,
        vk_conf_has(conf, VK_SET_RETAINED_STAGES) ? given.stages : 0,
        vk_conf_has(conf, VK_SET_RETAINED_TASKS) ? given.tasks_per_stage : 0,
        vk_conf_has(conf, VK_SET_RETAINED_TASKS_IN_ALL) ? given.tasks : 0,
        vk_conf_has(conf, VK_SET_RETAINED_DEAD_EXECUTORS) ? given.dead_executors : 0,
    });
}

vk_store *vk_log_load(const vk_conf *conf, const char *path, vk_log_notes *notes, vk_error *err)
{
    vk_store *store = vk_log_store_new(conf);
    vk_log_reader *reader =
        vk_log_reader_new(path, (vk_log_reading){conf, vk_store_apply, store}, notes);
    bool ok = vk_log_reader_advance(reader, err);
    vk_log_reader_free(reader);
    if (!ok) {
        vk_store_free(store);
        return NULL;
    }
    vk_log_note_gaps(store, notes);
    return store;
}
