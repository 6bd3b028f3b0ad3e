/* A report as JSON, and as text for a terminal. */
#include "status/report/findings.h"

#include "status/eventlog/event_json.h"

#include <inttypes.h>
#include <stdio.h>

enum { WIDTH = 100, SHOWN_STEPS = 5, SHOWN_QUERIES = 10, SHOWN_OF_A_KIND = 3 };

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
                          "so findings cover only what is left."));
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

static void put_queries(vk_json_writer *json, const vk_report *report)
{
    vk_json_begin_array(json, "queries");
    VK_EACH (item, &report->store->queries) {
        const vk_query_record *query = *item;
        vk_id_vec stages = {0};
        vk_query_stages(report->store, query, &stages);
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", query->id);
        vk_json_put_text(json, "description", query->description);
        vk_json_put_text(json, "status", vk_query_status_name(report->store, query));
        vk_json_put_int(json, "startMs", query->submitted_ms - report->start_ms);
        vk_json_put_int(json, "durationMs", vk_query_ms(query, report->end_ms));
        vk_ids_write(json, "jobIds", (vk_ids){query->job_ids.items, query->job_ids.count});
        vk_ids_write(json, "stageIds", (vk_ids){stages.items, stages.count});
        if (!report->omits_plans) vk_json_put_text(json, "plan", query->plan);
        vk_json_end_object(json);
        VK_VEC_FREE(&stages);
    }
    vk_json_end_array(json);
}

void vk_report_write_json(const vk_report *report, vk_buf *out)
{
    const vk_store *store = report->store;
    const vk_totals *totals = &report->totals;
    const vk_stage_sums *work = &totals->work;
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
        {"jobs", totals->jobs},
        {"failedJobs", totals->failed_jobs},
        {"taskMs", work->task_ms},
        {"stages", work->stages},
        {"skippedStages", work->skipped_stages},
        {"succeededTasks", work->succeeded_tasks},
        {"failedTasks", work->failed_tasks},
        {"killedTasks", work->killed_tasks},
        {"executors", totals->executors},
        {"spilledBytes", work->spilled_bytes},
        {"exitCode", store->exit_code},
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
    put_queries(json, report);
    vk_json_end_object(json);
    vk_buf_put_u8(out, '\n');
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
    const vk_totals *totals = &report->totals;
    const vk_stage_sums *work = &totals->work;
    put_paragraph(out, "",
                  vk_format("%.200s (%.200s)", store->name ? store->name : "Unnamed",
                            store->id ? store->id : "no id"));
    put_paragraph(
        out, "",
        vk_format(
            "%s for %s%s: " VK_COUNTED_FORMAT ", " VK_COUNTED_FORMAT " and " VK_COUNTED_FORMAT
            " on " VK_COUNTED_FORMAT " with up to " VK_COUNTED_FORMAT ".",
            report->is_partial ? "From its first known job, it ran" : "It ran",
            vk_show_time(report->end_ms - report->start_ms).text,
            store->completed ? "" : " as far as the log goes", VK_COUNTED(totals->jobs, "job"),
            VK_COUNTED(work->stages, "stage"), VK_COUNTED(vk_stage_sums_tasks(work), "task"),
            VK_COUNTED(totals->executors, "executor"), VK_COUNTED(report->peak_slots, "slot")));
    put_paragraph(out, "",
                  vk_format("Tasks ran for %s of that, jobs waited with no task running for %s, "
                            "and %s was driver-only time.",
                            vk_show_time(report->working_ms).text,
                            vk_show_time(report->waiting_ms).text,
                            vk_show_time(report->driver_ms).text));
    if (store->exit_code) vk_buf_printf(out, "It failed, with exit code %d.\n", store->exit_code);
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

typedef struct timed_query {
    const vk_query_record *query;
    int64_t ms;
} timed_query;

static int by_query_time(const void *a, const void *b)
{
    const timed_query *left = a, *right = b;
    return left->ms != right->ms ? (left->ms < right->ms ? 1 : -1)
                                 : left->query->id - right->query->id;
}

static void write_query(const vk_report *report, timed_query timed, vk_buf *out)
{
    const vk_query_record *query = timed.query;
    vk_id_vec stages = {0};
    vk_query_stages(report->store, query, &stages);
    bool failed = strcmp(vk_query_status_name(report->store, query), "FAILED") == 0;
    put_timed(out, timed.ms,
              vk_format("Query %d (%s), " VK_COUNTED_FORMAT " and " VK_COUNTED_FORMAT "%s",
                        query->id, vk_short_name(query->description).text,
                        VK_COUNTED(query->job_ids.count, "job"), VK_COUNTED(stages.count, "stage"),
                        failed ? ", failed" : ""));
    VK_VEC_FREE(&stages);
}

static void write_queries(const vk_report *report, vk_buf *out)
{
    VK_VEC(timed_query) queries = {0};
    VK_EACH (query, &report->store->queries)
        VK_PUSH(&queries, (timed_query){*query, vk_query_ms(*query, report->end_ms)});
    VK_SORT(&queries, by_query_time);
    if (queries.count)
        vk_buf_printf(out, "\nSQL queries, longest first (--json has all %zu, with their plans):\n",
                      queries.count);
    for (size_t i = 0; i < VK_MIN(queries.count, SHOWN_QUERIES); i++)
        write_query(report, queries.items[i], out);
    VK_VEC_FREE(&queries);
}

void vk_report_write_text(const vk_report *report, vk_buf *out)
{
    write_summary(report, out);
    write_findings(report, out);
    write_queries(report, out);
    write_path(report, out);
}
