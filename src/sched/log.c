#include "sched/log.h"

enum { MOST_PREFERENCES_SHOWN = 5 };

void vk_sched_set_log_level(vk_sched *sched, vk_sched_log_level level)
{
    sched->log_level = level;
}

vk_log_subject vk_subject_of_set(const struct task_set *set)
{
    return (vk_log_subject){set->info.job->label, set->info.stage->label};
}

vk_log_subject vk_subject_of_stage(const struct stage *stage)
{
    return (vk_log_subject){stage->jobs.count ? stage->jobs.items[0]->info.label : VK_NO_LABEL,
                            stage->info.label};
}

vk_log_subject vk_subject_of_job(const struct job *job)
{
    return (vk_log_subject){job ? job->info.label : VK_NO_LABEL, VK_NO_LABEL};
}

void vk_sched_log(vk_sched *sched, vk_sched_log_level level, const char *source,
                  vk_log_subject subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    vk_sched_free_later(sched, text, free);
    VK_EMIT(sched, VK_ACTION_LOG, text, .log = {level, source, subject});
}

const char *vk_sched_keep_text(vk_sched *sched, vk_buf *text)
{
    const char *kept = vk_sched_text(sched, "%s", vk_buf_text(text));
    vk_buf_free(text);
    return kept;
}

const char *vk_stage_name(vk_sched *sched, const vk_stage_info *stage)
{
    return vk_sched_text(sched, "%s %u", stage->shuffle ? "ShuffleMapStage" : "ResultStage",
                         stage->label);
}

const char *vk_task_name(vk_sched *sched, const vk_task_info *task)
{
    return vk_sched_text(sched, "task %u.%u in stage %u.%u (TID %lld)", task->index, task->number,
                         task->attempt->stage->label, task->attempt->number, (long long)task->id);
}

const char *vk_preference_names(vk_sched *sched, const struct task_set *set, uint32_t index)
{
    if (!set->preference_starts) return NULL;
    uint32_t at = set->preference_starts[index], end = set->preference_starts[index + 1];
    if (at == end) return NULL;
    vk_buf names = {0};
    for (int shown = 0; at < end && shown < MOST_PREFERENCES_SHOWN; shown++) {
        if (shown) vk_buf_puts(&names, ", ");
        if (set->preferences.items[at]->level == VK_PROCESS_LOCAL)
            vk_buf_printf(&names, "executor %s on ", set->preferences.items[at++]->name);
        vk_buf_puts(&names, set->preferences.items[at++]->name);
    }
    if (at < end) vk_buf_puts(&names, " and others");
    return vk_sched_keep_text(sched, &names);
}
