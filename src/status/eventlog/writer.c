#include "status/eventlog/writer.h"

#include "base/io/codec.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "fs/fs.h"
#include "status/eventlog/event_json.h"
#include "status/eventlog/spool.h"
#include "status/redact.h"

#include <ctype.h>

enum { WRITE_AT = 64 << 10, FLUSH_EVERY_MS = 1000 };

struct vk_log_writer {
    const vk_conf *conf;
    char *name;
    char *folder;   /* Of a rolling log; otherwise NULL. */
    char *finished; /* This path has the suffix .inprogress until the close. */
    char *in_progress;
    vk_codec codec;
    vk_spool *spool;
    vk_sink *sink;
    int part;
    int64_t part_size, part_limit, flushed_ms;
    bool logs_blocks;
    vk_redactor *redactor;
    vk_arena scratch;
    vk_buf lines;
    vk_error failure;
};

static char *name_of(const char *app_id, const char *attempt)
{
    char *name = attempt ? vk_format("%s_%s", app_id, attempt) : vk_strdup(app_id);
    for (char *at = name; *at; at++)
        if (strchr(" :/", *at))
            *at = '-';
        else
            *at = strchr(".${}'\"", *at) ? '_' : (char)tolower((unsigned char)*at);
    return name;
}

static bool choose_codec(const vk_conf *conf, vk_codec *codec, vk_error *err)
{
    const char *name = vk_conf_text(conf, VK_SET_EVENT_LOG_CODEC);
    *codec = VK_CODEC_NONE;
    if (!vk_conf_bool(conf, VK_SET_EVENT_LOG_COMPRESS)) return true;
    if (vk_codec_named(name, codec, err) &&
        (*codec == VK_CODEC_NONE || (*codec >= VK_CODEC_ZSTD && *codec <= VK_CODEC_LZF)))
        return true;
    return vk_fail(
        err, VK_INVALID,
        "spark.eventLog.compression.codec must be zstd, lz4, snappy, lzf or none, not \"%s\"",
        name);
}

/* Takes `path`. */
static char *with_codec(char *path, vk_codec codec)
{
    if (codec == VK_CODEC_NONE) return path;
    char *longer = vk_format("%s.%s", path, vk_codec_name(codec));
    free(path);
    return longer;
}

static bool check_folder(const vk_conf *conf, const char *folder, vk_error *err)
{
    vk_file_info info;
    if (!vk_fs_stat(conf, folder, &info, err))
        return err->code == VK_NOT_FOUND && !vk_fs_has_folders(folder);
    free(info.path);
    return info.is_folder || vk_fail(err, VK_INVALID, "%s is not a folder", folder);
}

/* In full, since the program may change its working folder. The caller frees it. */
static char *find_folder(const vk_conf *conf, vk_error *err)
{
    char *folder = vk_fs_qualify(conf, vk_conf_text(conf, VK_SET_EVENT_LOG_DIR), err);
    if (folder && check_folder(conf, folder, err)) return folder;
    free(folder);
    vk_error_wrap(err, "%s", vk_settings[VK_SET_EVENT_LOG_DIR].key);
    return NULL;
}

static bool make_way(const vk_conf *conf, const char *path, vk_error *err)
{
    vk_file_info info;
    if (!vk_fs_stat(conf, path, &info, err)) return err->code == VK_NOT_FOUND;
    free(info.path);
    if (vk_conf_bool(conf, VK_SET_EVENT_LOG_OVERWRITE)) return vk_fs_delete(conf, path, err);
    return vk_fail(err, VK_EXISTS,
                   "the event log %s exists; spark.eventLog.overwrite would replace it", path);
}

static void open_file(vk_log_writer *writer, const char *path)
{
    writer->sink = vk_codec_sink(writer->codec, vk_spool_create(writer->spool, path));
    writer->part_size = 0;
}

static void open_next_part(vk_log_writer *writer)
{
    char *path = with_codec(
        vk_format("%s/events_%d_%s", writer->folder, ++writer->part, writer->name), writer->codec);
    open_file(writer, path);
    free(path);
}

static bool make_rolling_folder(vk_log_writer *writer, vk_error *err)
{
    if (!vk_fs_make_folders_with_mode(writer->conf, writer->folder, VK_LOG_FOLDER_MODE, err))
        return false;
    vk_sink *marker = vk_spool_create(writer->spool, writer->in_progress);
    return marker->finish(marker, err);
}

static bool open_first(vk_log_writer *writer, const char *parent, vk_error *err)
{
    const vk_conf *conf = writer->conf;
    if (vk_conf_bool(conf, VK_SET_EVENT_LOG_ROLLING)) {
        char *name = vk_format("eventlog_v2_%s", writer->name);
        writer->folder = vk_fs_join(parent, name);
        free(name);
        writer->finished = vk_format("%s/appstatus_%s", writer->folder, writer->name);
    } else {
        writer->finished = with_codec(vk_fs_join(parent, writer->name), writer->codec);
    }
    writer->in_progress = vk_format("%s.inprogress", writer->finished);
    if (!make_way(conf, writer->folder ? writer->folder : writer->finished, err)) return false;
    if (!writer->folder)
        open_file(writer, writer->in_progress);
    else if (make_rolling_folder(writer, err))
        open_next_part(writer);
    return writer->sink && vk_spool_drain(writer->spool, err);
}

static void free_writer(vk_log_writer *writer)
{
    if (writer->sink) writer->sink->close(writer->sink);
    vk_spool_stop(writer->spool);
    vk_redactor_free(writer->redactor);
    vk_arena_free(&writer->scratch);
    vk_buf_free(&writer->lines);
    free(writer->name);
    free(writer->folder);
    free(writer->finished);
    free(writer->in_progress);
    free(writer);
}

vk_log_writer *vk_log_writer_open(const vk_conf *conf, const char *app_id, const char *attempt,
                                  vk_error *err)
{
    vk_log_writer *writer = VK_NEW(vk_log_writer);
    writer->conf = conf;
    writer->name = name_of(app_id, attempt);
    writer->part_limit = vk_conf_int(conf, VK_SET_EVENT_LOG_PART_SIZE);
    writer->logs_blocks = vk_conf_bool(conf, VK_SET_EVENT_LOG_BLOCKS);
    writer->redactor = vk_redactor_new(conf);
    char *parent = choose_codec(conf, &writer->codec, err) ? find_folder(conf, err) : NULL;
    bool ok =
        parent && (writer->spool = vk_spool_start(conf, err)) && open_first(writer, parent, err);
    free(parent);
    if (ok) return writer;
    free_writer(writer);
    return NULL;
}

static bool write_lines(vk_log_writer *writer, vk_error *err)
{
    vk_bytes lines = vk_buf_bytes(&writer->lines);
    writer->part_size += (int64_t)lines.size;
    writer->lines.size = 0;
    return !lines.size || writer->sink->write(writer->sink, lines, err);
}

static bool finish_file(vk_log_writer *writer, vk_error *err)
{
    bool ok = write_lines(writer, err) && writer->sink->finish(writer->sink, err);
    writer->sink->close(writer->sink);
    writer->sink = NULL;
    return ok;
}

static bool add_event(vk_log_writer *writer, const vk_status_event *event, vk_error *err)
{
    if (event->kind == VK_STATUS_BLOCK_UPDATED && !writer->logs_blocks) return true;
    if (writer->folder && writer->part_size + (int64_t)writer->lines.size >= writer->part_limit) {
        if (!finish_file(writer, err)) return false;
        open_next_part(writer);
    }
    if (event->properties.count || event->kind == VK_STATUS_ENVIRONMENT) {
        vk_status_event redacted = *event;
        vk_redact_event(writer->redactor, &redacted, &writer->scratch);
        vk_event_write(&redacted, &writer->lines);
        vk_arena_reset(&writer->scratch);
    } else {
        vk_event_write(event, &writer->lines);
    }
    return writer->lines.size < WRITE_AT || write_lines(writer, err);
}

static bool add_events(vk_log_writer *writer, const vk_status_event *events, size_t count,
                       vk_error *err)
{
    int64_t now_ms = vk_steady_ms();
    bool worth_showing = now_ms - writer->flushed_ms >= FLUSH_EVERY_MS;
    for (const vk_status_event *event = events; event < events + count; event++) {
        if (!add_event(writer, event, err)) return false;
        worth_showing |= event->kind != VK_STATUS_TASK_START && event->kind != VK_STATUS_TASK_END &&
                         event->kind != VK_STATUS_BLOCK_UPDATED;
    }
    if (!worth_showing) return true;
    writer->flushed_ms = now_ms;
    return write_lines(writer, err) && writer->sink->flush(writer->sink, err);
}

void vk_log_writer_add(vk_log_writer *writer, const vk_status_event *events, size_t count)
{
    vk_error err;
    if (writer->failure.code != VK_OK || add_events(writer, events, count, &err)) return;
    writer->failure = err;
    vk_log(VK_LOG_ERROR, "the event log stops here: %s", err.message);
}

bool vk_log_writer_close(vk_log_writer *writer, vk_error *err)
{
    if (!writer) return true;
    if (writer->failure.code != VK_OK) *err = writer->failure;
    bool ok = writer->failure.code == VK_OK && finish_file(writer, err) &&
              vk_spool_drain(writer->spool, err) &&
              vk_fs_rename(writer->conf, writer->in_progress, writer->finished, err);
    free_writer(writer);
    return ok || vk_error_wrap(err, "the event log is incomplete");
}
