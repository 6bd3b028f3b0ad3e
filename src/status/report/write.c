/* A report as JSON, and as text for a terminal. */
#include "status/report/report.h"

#include "base/text/json.h"
#include "base/text/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { WIDTH = 100, SHOWN_STEPS = 5, SHOWN_OF_A_KIND = 3 };

typedef struct totals {
    int64_t stages, skipped, succeeded, failed, killed, executors, spilled_bytes;
} totals;

static totals add_up(const vk_store *store)
{
    totals sum = {0};
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        sum.stages += stage->submitted_ms != 0;
        sum.skipped += stage->status == VK_STAGE_STATUS_SKIPPED;
        sum.succeeded += stage->tasks.succeeded;
        sum.failed += stage->tasks.failed;
        sum.killed += stage->tasks.killed;
        sum.spilled_bytes = vk_add_capped(sum.spilled_bytes, stage->usage.spill_disk_bytes);
    }
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        sum.executors += executor->cores || executor->total_tasks;
    return sum;
}

static bool is_complete(const vk_report *report)
{
    return report->store->completed && !(report->notes && report->notes->warnings.count);
}

static void list_warnings(const vk_report *report, vk_strings *warnings)
{
    for (size_t i = 0; report->notes && i < report->notes->warnings.count; i++)
        VK_PUSH(warnings, vk_strdup(report->notes->warnings.items[i]));
    if (report->dropped_tasks || report->store->dropped_stages)
        VK_PUSH(warnings,
                vk_strdup("Older stages or tasks are no longer retained (spark.ui.retained*), "
                          "so this covers only what is left."));
}

static void put_path(vk_json_writer *json, const vk_report *report)
{
    vk_json_begin_array(json, "criticalPath");
    VK_EACH (step, &report->path) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "stageId", step->stage->id);
        vk_json_put_int(json, "attemptId", step->stage->attempt);
        vk_json_put_text(json, "name", step->stage->name);
        vk_json_put_int(json, "startMs", step->start_ms - report->start_ms);
        vk_json_put_int(json, "durationMs", step->end_ms - step->start_ms);
        vk_json_put_int(json, "numTasks", step->stage->task_count);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_findings(vk_json_writer *json, const vk_report *report)
{
    vk_json_begin_array(json, "findings");
    VK_EACH (finding, &report->findings) {
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "kind", finding->kind);
        vk_json_put_int(json, "costMs", finding->cost_ms);
        if (finding->stage_id >= 0) vk_json_put_int(json, "stageId", finding->stage_id);
        vk_json_put_text(json, "text", finding->text);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

void vk_report_write_json(const vk_report *report, vk_buf *out)
{
    const vk_store *store = report->store;
    totals sum = add_up(store);
    const struct {
        const char *key;
        int64_t value;
    } figures[] = {
        {"durationMs", report->end_ms - report->start_ms},
        {"driverOnlyMs", report->driver_ms},
        {"waitingMs", report->waiting_ms},
        {"workingMs", report->working_ms},
        {"criticalPathMs", report->path_ms},
        {"slotMs", (int64_t)VK_MIN(report->slot_ms, 1e18)},
        {"idleSlotMs", (int64_t)VK_MIN(report->slot_ms - report->busy_ms, 1e18)},
        {"peakSlots", report->peak_slots},
        {"jobs", (int64_t)store->jobs.count},
        {"stages", sum.stages},
        {"skippedStages", sum.skipped},
        {"succeededTasks", sum.succeeded},
        {"failedTasks", sum.failed},
        {"killedTasks", sum.killed},
        {"executors", sum.executors},
        {"spilledBytes", sum.spilled_bytes},
    };
    vk_json_writer *json = &(vk_json_writer){out};
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "version", 1);
    vk_json_put_text(json, "id", store->id);
    vk_json_put_text(json, "name", store->name);
    vk_json_put_bool(json, "complete", is_complete(report));
    vk_strings warnings = {0};
    list_warnings(report, &warnings);
    vk_json_begin_array(json, "warnings");
    VK_EACH (warning, &warnings) vk_json_put_text(json, NULL, *warning);
    vk_json_end_array(json);
    vk_strings_free(&warnings);
    for (size_t i = 0; i < VK_COUNT(figures); i++)
        vk_json_put_int(json, figures[i].key, figures[i].value);
    put_findings(json, report);
    put_path(json, report);
    vk_json_end_object(json);
    vk_buf_put_u8(out, '\n');
}

/* C0 and C1 controls, and the marks that reorder a line (U+202A to 202E, U+2066 to 2069). */
static bool is_control(const uint8_t *at, size_t size)
{
    if (size == 3 && at[0] == 0xe2)
        return (at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
               (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9);
    return at[0] < 0x20 || at[0] == 0x7f || (size == 2 && at[0] == 0xc2 && at[1] < 0xa0);
}

void vk_put_printable(vk_buf *out, const char *text)
{
    for (vk_bytes rest = vk_bytes_of(text); rest.size;) {
        size_t size = vk_utf8_length(rest);
        if (size && !is_control(rest.data, size)) {
            vk_buf_put(out, rest.data, size);
        } else {
            size = 1;
            vk_buf_printf(out, "\\x%02x", *rest.data);
        }
        rest = (vk_bytes){rest.data + size, rest.size - size};
    }
}

/* Writes one paragraph after `lead`, wrapped and indented to match it. Takes `text`. */
static void put_paragraph(vk_buf *out, const char *lead, char *text)
{
    vk_buf safe = {0};
    vk_put_printable(&safe, text);
    int indent = (int)strlen(lead);
    for (const char *rest = vk_buf_text(&safe); *rest; lead = "") {
        size_t whole = strlen(rest), room = (size_t)(WIDTH - indent), size = VK_MIN(whole, room);
        while (size && size < whole && rest[size] != ' ') size--;
        if (!size) size = 1 + strcspn(rest + 1, " ");
        vk_buf_printf(out, "%*s%.*s\n", indent, lead, (int)size, rest);
        rest += size + strspn(rest + size, " ");
    }
    vk_buf_free(&safe);
    free(text);
}

static void write_summary(const vk_report *report, vk_buf *out)
{
    const vk_store *store = report->store;
    totals sum = add_up(store);
    put_paragraph(out, "",
                  vk_format("%.200s (%.200s)", store->name ? store->name : "Unnamed",
                            store->id ? store->id : "no id"));
    put_paragraph(out, "",
                  vk_format("It ran for %s%s: " VK_COUNTED_FORMAT ", " VK_COUNTED_FORMAT
                            " and " VK_COUNTED_FORMAT " on " VK_COUNTED_FORMAT
                            " with up to " VK_COUNTED_FORMAT ".",
                            vk_show_time(report->end_ms - report->start_ms).text,
                            store->completed ? "" : " as far as the log goes",
                            VK_COUNTED(store->jobs.count, "job"), VK_COUNTED(sum.stages, "stage"),
                            VK_COUNTED(sum.succeeded + sum.failed + sum.killed, "task"),
                            VK_COUNTED(sum.executors, "executor"),
                            VK_COUNTED(report->peak_slots, "slot")));
    put_paragraph(out, "",
                  vk_format("Tasks ran for %s of that, jobs waited with no task running for %s, "
                            "and %s was driver-only time.",
                            vk_show_time(report->working_ms).text,
                            vk_show_time(report->waiting_ms).text,
                            vk_show_time(report->driver_ms).text));
    vk_strings warnings = {0};
    list_warnings(report, &warnings);
    if (warnings.count) vk_buf_put_u8(out, '\n');
    VK_EACH (warning, &warnings) {
        vk_buf_puts(out, "Warning: ");
        vk_put_printable(out, *warning);
        vk_buf_put_u8(out, '\n');
    }
    vk_strings_free(&warnings);
}

static void put_timed(vk_buf *out, int64_t ms, char *text)
{
    char *lead = vk_format("%10s  ", vk_show_time(ms).text);
    put_paragraph(out, lead, text);
    free(lead);
}

static void write_findings(const vk_report *report, vk_buf *out)
{
    if (!report->findings.count) return;
    vk_buf_puts(out, "\nWhat cost time, worst first (these are estimates, and they overlap):\n");
    vk_tally shown = {0};
    size_t hidden = 0;
    VK_EACH (finding, &report->findings) {
        uintptr_t before = (uintptr_t)vk_strmap_get(&shown, finding->kind);
        vk_strmap_put(&shown, finding->kind, (void *)(before + 1));
        if (before < SHOWN_OF_A_KIND)
            put_timed(out, finding->cost_ms, vk_strdup(finding->text));
        else
            hidden++;
    }
    if (hidden) vk_buf_printf(out, "%12s--json lists %zu more of the same kinds.\n", "", hidden);
    vk_strmap_free(&shown);
}

static int by_length(const void *a, const void *b)
{
    const vk_path_step *left = a, *right = b;
    int64_t longer_by = (left->end_ms - left->start_ms) - (right->end_ms - right->start_ms);
    return longer_by ? (longer_by < 0) - (longer_by > 0) : left->stage->id - right->stage->id;
}

static void write_path(const vk_report *report, vk_buf *out)
{
    size_t count = report->path.count;
    if (!count) return;
    vk_buf_printf(out, "\nThe critical path runs through " VK_COUNTED_FORMAT " and takes %s%s:\n",
                  VK_COUNTED(count, "stage"), vk_show_time(report->path_ms).text,
                  count > 1 ? ". The longest" : "");
    vk_path_step *steps = vk_memdup(report->path.items, count * sizeof *steps);
    qsort(steps, count, sizeof *steps, by_length);
    for (size_t i = 0; i < VK_MIN(count, SHOWN_STEPS); i++) {
        const vk_stage_record *stage = steps[i].stage;
        char attempt[16] = "";
        if (stage->attempt) snprintf(attempt, sizeof attempt, ".%d", stage->attempt);
        put_timed(out, steps[i].end_ms - steps[i].start_ms,
                  vk_format("Stage %d%s (%.200s), " VK_COUNTED_FORMAT, stage->id, attempt,
                            stage->name, VK_COUNTED(stage->task_count, "task")));
    }
    free(steps);
}

void vk_report_write_text(const vk_report *report, vk_buf *out)
{
    write_summary(report, out);
    write_findings(report, out);
    write_path(report, out);
}
