#include "driver/jobs/function_notes.h"

#include "base/log.h"
#include "driver/context.h"

#define COMPILED "compiled"

enum { MOST_NOTES = 100 };

void vk_function_notes_take(vk_driver *driver, const vk_task_ending *end)
{
    const vk_task_info *task = vk_sched_task(driver->sched, end->id);
    vk_stage_run *run = task ? task->attempt->user : NULL;
    for (vk_cursor in = vk_cursor_over(end->function_notes); run && in.left;) {
        const char *function = vk_read_string(&in), *problem = vk_read_optional_string(&in);
        const char *known = vk_strmap_get(&run->function_notes, function);
        /* The first problem in any task is the one that stays. */
        bool is_new = known ? problem && strcmp(known, COMPILED) == 0
                            : run->function_notes.count < MOST_NOTES;
        if (in.failed || !is_new) continue;
        char *note = problem ? vk_format("not compiled: %s", problem) : vk_strdup(COMPILED);
        free(vk_strmap_put(&run->function_notes, function, note));
        vk_log(VK_LOG_INFO, "In stage %u, the function %s is %s", task->attempt->stage->id,
               function, note);
    }
}

vk_pairs vk_function_notes_of_stage(const vk_stage_run *run, vk_arena *arena)
{
    if (!run) return (vk_pairs){0};
    vk_pair *pairs = vk_arena_alloc(arena, run->function_notes.count * sizeof *pairs);
    size_t count = 0;
    VK_STRMAP_EACH (entry, &run->function_notes)
        pairs[count++] = (vk_pair){entry->key, entry->value};
    return (vk_pairs){pairs, count};
}

void vk_function_notes_free(vk_strmap *notes)
{
    VK_STRMAP_EACH (entry, notes) free(entry->value);
    vk_strmap_free(notes);
}
