/* A study for a terminal. */
#include "base/text/text.h"
#include "sim/agenda.h"
#include "sim/study.h"
#include "status/report/report.h"

#include <math.h>
#include <stdio.h>

enum { JOBS_SHOWN = 10, ROWS_SHOWN = 30, BAR_WIDTH = 22, NAME_WIDTH = 48, LINE_WIDTH = 96 };

static vk_label show_change(int64_t ms, int64_t before_ms)
{
    vk_label label;
    snprintf(label.text, sizeof label.text, "%+.1f%%",
             100 * (double)(ms - before_ms) / (double)VK_MAX(before_ms, 1));
    return label;
}

/* Three digits or more, and never an exponent. */
static vk_label show_hours(double hours)
{
    vk_label label;
    int decimals = hours > 0 ? 2 - (int)floor(log10(hours)) : 0;
    snprintf(label.text, sizeof label.text, "%.*f", VK_MIN(VK_MAX(decimals, 0), 9), hours);
    return label;
}

static void put_cluster(vk_buf *out, const vk_sim_case *run, uint32_t executors)
{
    vk_buf_printf(out, "%s%lld %s%s of %lld %s%s, %s", run->is_dynamic ? "dynamic, up to " : "",
                  VK_COUNTED(executors, "executor"), VK_COUNTED(run->executor_cores, "core"),
                  run->is_fair ? "FAIR" : "FIFO");
    if (run->task_cpus > 1) vk_buf_printf(out, ", %u cores a task", run->task_cpus);
    vk_buf_puts(out, run->speculates ? ", speculation\n" : "\n");
}

static void put_totals(vk_buf *out, const vk_sim_study *study)
{
    const vk_sim_workload *workload = &study->workload;
    const vk_sim_outcome *replay = &study->replay.outcome, *prediction = &study->prediction.outcome;
    vk_put_printable(out, workload->store->name ? workload->store->name : "An application");
    vk_buf_printf(out, ": %lld %s%s, from the first's submission to the last's end\n\n",
                  VK_COUNTED(workload->jobs.count, "job"));
    vk_buf_printf(out, "Recorded   %12s   ", vk_show_time(workload->recorded_ms).text);
    put_cluster(out, &study->replay, workload->peak_executors);
    vk_buf_printf(out, "Replayed   %12s   the same settings; the model's error is %s\n",
                  vk_show_time(replay->total_ms).text,
                  show_change(replay->total_ms, workload->recorded_ms).text);
    vk_buf_printf(out, "Predicted  %12s   ", vk_show_time(prediction->total_ms).text);
    put_cluster(out, &study->prediction, study->prediction.executors);
    vk_buf_printf(out,
                  "\nAgainst the replay, the time changes by %s, and the cost goes from %s to %s "
                  "core-hours.\n",
                  show_change(prediction->total_ms, replay->total_ms).text,
                  show_hours(replay->core_hours).text, show_hours(prediction->core_hours).text);
    if (prediction->lost_executor)
        vk_buf_printf(out, "Losing an executor at %s costs %s; %lld %s%s must run again.\n",
                      vk_show_time(study->question->loss_at_ms).text,
                      vk_show_time(VK_MAX(prediction->total_ms - study->without_loss_ms, 0)).text,
                      VK_COUNTED(prediction->reruns, "task"));
}

static void put_name(vk_buf *out, const vk_job_record *job)
{
    const char *name = job->description ? job->description : job->name;
    size_t size = VK_MIN(strcspn(name, "\r\n"), NAME_WIDTH);
    while (size && (name[size] & 0xc0) == 0x80) size--;
    char *start = vk_strndup(name, size);
    vk_put_printable(out, start);
    vk_buf_puts(out, name[size] ? "...\n" : "\n");
    free(start);
}

static int64_t length_of(vk_sim_span span)
{
    return span.end_ms - span.start_ms;
}

static void put_job(vk_buf *out, const vk_sim_study *study, size_t position)
{
    const vk_sim_job *job = &study->workload.jobs.items[position];
    vk_buf_printf(out, "%6d %12s %12s %12s   ", job->record->id,
                  vk_show_time(job->recorded_end_ms - job->recorded_start_ms).text,
                  vk_show_time(length_of(study->replay.outcome.jobs.items[position])).text,
                  vk_show_time(length_of(study->prediction.outcome.jobs.items[position])).text);
    put_name(out, job->record);
}

/* A few jobs are shown in order, and of many the longest. */
static void put_jobs(vk_buf *out, const vk_sim_study *study)
{
    size_t count = study->workload.jobs.count;
    vk_sim_agenda ranking = {0};
    for (uint32_t i = 0; i < count; i++) {
        int64_t ms = VK_MAX(length_of(study->replay.outcome.jobs.items[i]),
                            length_of(study->prediction.outcome.jobs.items[i]));
        vk_sim_agenda_add(&ranking, count > JOBS_SHOWN ? -ms : 0, 0, i);
    }
    vk_buf_printf(out, "\n%6s %12s %12s %12s   %s\n", "Job", "Recorded", "Replayed", "Predicted",
                  count > JOBS_SHOWN ? "Name (the longest jobs; --json has all)" : "Name");
    for (size_t i = 0; i < VK_MIN(count, JOBS_SHOWN); i++)
        put_job(out, study, vk_sim_agenda_take(&ranking).subject);
    VK_VEC_FREE(&ranking.heap);
}

static void put_bar(vk_buf *out, double value, double most)
{
    static const char *const eighths[] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    long left = most > 0 ? VK_MAX(lround(value / most * BAR_WIDTH * 8), 1) : 0;
    for (int cell = 0; cell < BAR_WIDTH; cell++, left -= 8)
        vk_buf_puts(out, eighths[VK_MIN(VK_MAX(left, 0), 8)]);
}

/* A long sweep shows its small sizes densely and its large ones sparsely, as the curve bends. */
static void put_sweep(vk_buf *out, const vk_sim_study *study)
{
    double longest_ms = 0, dearest = 0, next_row = 1;
    VK_EACH (point, &study->sweep) {
        longest_ms = VK_MAX(longest_ms, (double)point->predicted_ms);
        dearest = VK_MAX(dearest, point->core_hours);
    }
    size_t count = study->sweep.count;
    double stretch = count > ROWS_SHOWN ? pow((double)count, 1.0 / ROWS_SHOWN) : 1;
    vk_buf_printf(out, "\n%9s %12s %*s %10s\n",
                  study->prediction.is_dynamic ? "Maximum" : "Executors", "Time", BAR_WIDTH, "",
                  "Core-hours");
    for (size_t row = 1; row <= count; row++) {
        const vk_sim_point *point = &study->sweep.items[row - 1];
        bool is_knee = point->executors == study->knee,
             is_cheapest = point->executors == study->choice.cheapest.executors;
        if ((double)row < next_row && row < count && !is_knee && !is_cheapest) continue;
        next_row = (double)row * stretch;
        vk_buf_printf(out, "%9u %12s ", point->executors, vk_show_time(point->predicted_ms).text);
        put_bar(out, (double)point->predicted_ms, longest_ms);
        vk_buf_printf(out, " %10s ", show_hours(point->core_hours).text);
        put_bar(out, point->core_hours, dearest);
        vk_buf_printf(out, "%s%s", is_knee ? " <- knee" : "", is_cheapest ? " <- deadline" : "");
        while (out->data[out->size - 1] == ' ') out->size--;
        vk_buf_put_u8(out, '\n');
    }
    vk_buf_printf(out, "\nThe knee is at %lld %s%s%s.\n", VK_COUNTED(study->knee, "executor"),
                  study->knee == VK_LAST(&study->sweep).executors
                      ? ", or past the end of this sweep"
                      : ": beyond it, cost rises faster than time falls");
}

static void put_point(vk_buf *out, const vk_sim_point *point, bool is_maximum)
{
    vk_buf_printf(out, "%s%lld %s%s: %s for %s core-hours.\n", is_maximum ? "a maximum of " : "",
                  VK_COUNTED(point->executors, "executor"), vk_show_time(point->predicted_ms).text,
                  show_hours(point->core_hours).text);
}

static void put_deadline(vk_buf *out, const vk_sim_study *study)
{
    const vk_sim_choice *choice = &study->choice;
    vk_label deadline = vk_show_time(study->question->deadline_ms);
    const char *scope = study->sweep.count ? " in this sweep" : "";
    bool is_dynamic = study->prediction.is_dynamic;
    if (choice->cheapest.executors) {
        vk_buf_printf(out, "\nThe cheapest size that meets the deadline of %s%s is ", deadline.text,
                      scope);
        put_point(out, &choice->cheapest, is_dynamic);
        return;
    }
    vk_buf_printf(out, "\nNo %s meets the deadline of %s%s. The fastest is ",
                  is_dynamic ? "maximum" : "size", deadline.text, scope);
    put_point(out, &choice->fastest, is_dynamic);
    if (!study->fixed_choice.cheapest.executors) return;
    vk_buf_puts(out, "Without dynamic allocation, it is met by ");
    put_point(out, &study->fixed_choice.cheapest, false);
}

static void put_limits(vk_buf *out)
{
    vk_buf_puts(out, "\nThe simulation cannot model:\n");
    for (const char *const *limit = vk_sim_limits; *limit; limit++) {
        for (const char *rest = *limit; *rest; rest += *rest == ' ') {
            int size = (int)strlen(rest);
            if (size > LINE_WIDTH)
                size = (int)((const char *)memrchr(rest, ' ', LINE_WIDTH) - rest);
            vk_buf_printf(out, "%s%.*s\n", rest == *limit ? "  - " : "    ", size, rest);
            rest += size;
        }
    }
}

void vk_sim_write_text(const vk_sim_study *study, vk_buf *out)
{
    put_totals(out, study);
    if (study->sweep.count)
        put_sweep(out, study);
    else
        put_jobs(out, study);
    if (study->question->deadline_ms) put_deadline(out, study);
    put_limits(out);
}
