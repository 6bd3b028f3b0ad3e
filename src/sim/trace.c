#include "sim/trace.h"

#include "status/report/report.h"

static bool matches(const vk_sim_trace *trace, vk_log_subject subject)
{
    return (!trace->by_job || subject.job == trace->job) &&
           (!trace->by_stage || subject.stage == trace->stage);
}

static bool is_wanted(const vk_sim_tracer *tracer, vk_log_subject subject)
{
    bool of_cluster = subject.job == VK_NO_LABEL && subject.stage == VK_NO_LABEL;
    return matches(tracer->trace, subject) || (of_cluster && tracer->active);
}

static void write_line(const vk_sim_trace *trace, int64_t now_ms, const vk_action *action)
{
    static const char *const levels[] = {
        [VK_SCHED_DEBUG] = "DEBUG", [VK_SCHED_INFO] = "INFO", [VK_SCHED_WARN] = "WARN"};
    vk_buf line = {0};
    vk_buf_printf(&line, "%9.3f %s %s: ", (double)now_ms / 1000, levels[action->log.level],
                  action->log.source);
    vk_put_printable(&line, action->text); /* Names come from the recording. */
    vk_buf_put_u8(&line, '\n');
    trace->write(vk_buf_bytes(&line));
    vk_buf_free(&line);
}

void vk_sim_trace_action(vk_sim_tracer *tracer, int64_t now_ms, const vk_action *action)
{
    if (action->kind == VK_ACTION_LOG && is_wanted(tracer, action->log.subject))
        write_line(tracer->trace, now_ms, action);
    if (action->kind != VK_ACTION_STAGE_SUBMITTED && action->kind != VK_ACTION_STAGE_COMPLETED)
        return;
    const vk_attempt_info *attempt = action->attempt;
    if (matches(tracer->trace, (vk_log_subject){attempt->job->label, attempt->stage->label}))
        tracer->active += action->kind == VK_ACTION_STAGE_SUBMITTED ? 1 : -1;
}
