#include "status/eventlog/lines.h"

#include "base/io/codec.h"
#include "base/text/text.h"
#include "status/eventlog/event_json.h"

#include <inttypes.h>

enum {
    READ_SIZE = 128 << 10,
    CHECKED_UNKNOWN_SIZE = 16 << 10, /* Longer unknown events are skipped unread. */
    MALFORMED_LIMIT = 10000,
    MALFORMED_OPENING_LIMIT = 20,
};

vk_log_lines vk_log_lines_new(const vk_log_reading *reading, vk_log_notes *notes)
{
    const vk_conf *conf = reading->conf;
    return (vk_log_lines){
        .reading = reading,
        .notes = notes,
        .redactor = vk_redactor_new(conf),
        .line_limit = (size_t)vk_conf_int(conf, VK_SET_LOG_MAX_LINE),
        .size_limit = vk_conf_int(conf, VK_SET_LOG_MAX_SIZE),
        .file_limit = INT64_MAX,
    };
}

void vk_log_lines_free(vk_log_lines *lines)
{
    vk_redactor_free(lines->redactor);
    vk_buf_free(&lines->text);
    vk_log_parser_free(&lines->parser);
    vk_arena_free(&lines->arena);
}

/* The event's name, if the line starts as Spark starts them. */
static vk_bytes peek_name(vk_bytes line)
{
    vk_bytes opening = vk_bytes_of("{\"Event\":\"");
    if (line.size < opening.size || memcmp(line.data, opening.data, opening.size) != 0)
        return (vk_bytes){0};
    const uint8_t *name = line.data + opening.size;
    const uint8_t *end = memchr(name, '"', line.size - opening.size);
    return (vk_bytes){name, end ? (size_t)(end - name) : 0};
}

static bool is_outline(vk_status_kind kind)
{
    return kind == VK_STATUS_LOG_START || kind == VK_STATUS_APP_START || kind == VK_STATUS_APP_END;
}

/* Each part of a Databricks log opens with its number. */
static void begin_databricks_part(vk_log_lines *lines, const vk_json *tree)
{
    int64_t part = vk_json_int(tree, "Rollover Number", lines->next_part);
    if (part < lines->next_part)
        vk_fail(&lines->refusal, VK_INVALID,
                "%s repeats part %" PRId64 " of the log; remove one copy", lines->name, part);
    else if (part > lines->next_part && !lines->reading->outline_only)
        vk_log_note(lines->notes,
                    "Part %" PRId64 " is missing before %s, so the log is incomplete.",
                    lines->next_part, lines->name);
    lines->next_part = vk_add_capped(part, 1);
}

static bool deliver(vk_log_lines *lines, vk_bytes line, vk_error *err)
{
    const vk_json *tree = vk_log_parse(&lines->parser, line, &lines->arena, err);
    if (!tree) return false;
    const char *name = vk_json_text(tree, "Event", NULL);
    if (!name) return vk_fail(err, VK_INVALID, "the line has no \"Event\"");

    vk_status_event event;
    lines->events++;
    if (strcmp(name, "DBCEventLoggingListenerMetadata") == 0) {
        begin_databricks_part(lines, tree);
        return true;
    }
    if (!vk_event_kind_named(vk_bytes_of(name), &event.kind)) {
        lines->notes->unknown_events++;
        return true;
    }
    if (lines->reading->outline_only && !is_outline(event.kind)) return true;
    if (!vk_event_parse(tree, &lines->arena, &event, err)) return false;
    if (event.kind == VK_STATUS_ENVIRONMENT || event.kind >= VK_STATUS_QUERY_START)
        vk_redact_event(lines->redactor, &event, &lines->arena);
    if (event.kind == VK_STATUS_APP_START && lines->app_started) {
        vk_fail(&lines->refusal, VK_INVALID,
                "a second application starts in line %" PRId64 " of %s; a log may hold only one",
                lines->line, lines->name);
        return true;
    }
    lines->app_started |= event.kind == VK_STATUS_APP_START;
    lines->reading->listener(lines->reading->user, &event);
    return true;
}

static bool can_skip(vk_log_lines *lines, vk_bytes line)
{
    bool outlining = lines->reading->outline_only && lines->app_started;
    if (!outlining && line.size < CHECKED_UNKNOWN_SIZE) return false;
    vk_bytes name = peek_name(line);
    if (outlining) {
        vk_bytes last = vk_bytes_of(vk_event_names[VK_STATUS_APP_END]);
        return name.size ? !vk_bytes_equal(name, last)
                         : !memmem(line.data, line.size, last.data, last.size);
    }
    vk_status_kind kind;
    if (!name.size || vk_event_kind_named(name, &kind) || line.data[line.size - 1] != '}')
        return false;
    lines->events++;
    lines->notes->unknown_events++;
    return true;
}

static bool note_malformed(vk_log_lines *lines, const char *cause, vk_error *err)
{
    vk_log_notes *notes = lines->notes;
    if (lines->reading->outline_only && lines->app_started) return true;
    vk_log_note(notes, "Line %" PRId64 " of %s was skipped: %s.", lines->line, lines->name, cause);
    notes->malformed_lines++;
    if (!lines->events && notes->malformed_lines >= MALFORMED_OPENING_LIMIT)
        return vk_fail(err, VK_INVALID,
                       "%s is not an event log: none of its first %d lines is an event",
                       lines->name, MALFORMED_OPENING_LIMIT);
    return notes->malformed_lines <= MALFORMED_LIMIT ||
           vk_fail(err, VK_LIMIT,
                   "%s has more than %d malformed lines; the last read is line %" PRId64,
                   lines->name, MALFORMED_LIMIT, lines->line);
}

static bool note_too_long(vk_log_lines *lines, vk_error *err)
{
    char *cause = vk_format("it is longer than the limit of %s (vonk.history.maxLineLength)",
                            vk_show_size((int64_t)lines->line_limit).text);
    bool ok = note_malformed(lines, cause, err);
    free(cause);
    return ok;
}

static bool deliver_line(vk_log_lines *lines, vk_bytes line, vk_error *fault)
{
    bool delivered = deliver(lines, line, fault);
    vk_arena_reset(&lines->arena);
    return delivered;
}

static bool take_line(vk_log_lines *lines, vk_bytes line, vk_error *err)
{
    lines->line++;
    if (line.size > lines->line_limit) return note_too_long(lines, err);
    line = vk_trim(line);
    vk_error fault;
    if (!line.size || can_skip(lines, line)) return true;
    if (!deliver_line(lines, line, &fault)) return note_malformed(lines, fault.message, err);
    return vk_error_unless(lines->refusal.code == VK_OK, &lines->refusal, err);
}

/* What follows the last line end. Unless it is a whole event, it is kept for the rest to arrive. */
static bool take_remainder(vk_log_lines *lines, vk_error *err)
{
    vk_bytes line = vk_trim(vk_buf_bytes(&lines->text));
    vk_error fault;
    if (!line.size || can_skip(lines, line)) return true;
    if (deliver_line(lines, line, &fault)) {
        lines->text.size = 0;
    } else if (lines->events) {
        vk_log_note(lines->notes, "%s is cut off in line %" PRId64 ", so the log is incomplete.",
                    lines->name, lines->line + 1);
    } else {
        lines->line++;
        return note_malformed(lines, fault.message, err);
    }
    return true;
}

static bool has_enough(const vk_log_lines *lines)
{
    return lines->stop_at_app_start && lines->app_started;
}

/* Takes the whole lines in the buffer, whose first `searched` bytes hold no line end. */
static bool take_lines(vk_log_lines *lines, size_t searched, vk_error *err)
{
    vk_buf *text = &lines->text;
    uint8_t *start = text->data, *end = start + text->size, *stop;
    for (uint8_t *from = start + searched; (stop = memchr(from, '\n', (size_t)(end - from)));
         from = start = stop + 1) {
        if (!lines->discarding && !take_line(lines, (vk_bytes){start, (size_t)(stop - start)}, err))
            return false;
        lines->discarding = false;
        if (has_enough(lines)) return true;
    }
    vk_buf_drop_front(text, (size_t)(start - text->data));
    if (!lines->discarding && text->size <= lines->line_limit) return true;
    text->size = 0;
    if (lines->discarding) return true;
    lines->discarding = true;
    lines->line++;
    return note_too_long(lines, err);
}

static bool check_size(const vk_log_lines *lines, vk_error *err)
{
    if (lines->file_size > lines->file_limit)
        return vk_fail(err, VK_LIMIT,
                       "%s unpacks to more than %s, the limit for a file of its size "
                       "(vonk.history.maxCompressionRatio)",
                       lines->name, vk_show_size(lines->file_limit).text);
    return lines->size <= lines->size_limit ||
           vk_fail(err, VK_LIMIT, "%s takes the log past the limit of %s (vonk.history.maxLogSize)",
                   lines->name, vk_show_size(lines->size_limit).text);
}

/* What came before a damaged or missing end is still worth showing. */
static bool note_broken_end(vk_log_lines *lines, const vk_source *source, vk_error *err)
{
    bool is_cut = lines->is_packed && vk_codec_cut_short(source);
    if (!is_cut && (err->code != VK_CORRUPT || !lines->events))
        return vk_error_wrap(err, "%s", lines->name);
    if (is_cut)
        vk_log_note(lines->notes, "%s is cut off after line %" PRId64 ", so the log is incomplete.",
                    lines->name, lines->line);
    else
        vk_log_note(lines->notes,
                    "%s is damaged after line %" PRId64 " (%s), so the log is incomplete.",
                    lines->name, lines->line, err->message);
    return true;
}

void vk_log_lines_begin(vk_log_lines *lines)
{
    lines->line = lines->file_size = 0;
    lines->text.size = 0;
    lines->discarding = false;
}

bool vk_log_lines_read(vk_log_lines *lines, vk_source *source, vk_error *err)
{
    vk_buf *text = &lines->text;
    while (!has_enough(lines)) {
        size_t searched = text->size;
        ssize_t got = source->read(source, vk_buf_reserve(text, READ_SIZE), READ_SIZE, err);
        lines->lasting_notes = lines->notes->warnings.count;
        if (got < 0) return note_broken_end(lines, source, err);
        if (got == 0) return take_remainder(lines, err);
        text->size += (size_t)got;
        lines->size += got;
        lines->file_size += got;
        if (!check_size(lines, err) || !take_lines(lines, searched, err)) return false;
    }
    return true;
}
