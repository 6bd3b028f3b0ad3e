#include "sched/state.h"

void vk_sched_free_later(vk_sched *sched, void *item, void (*dispose)(void *item))
{
    VK_PUSH(&sched->queue.garbage, ((struct garbage){item, dispose}));
}

const char *vk_sched_text(vk_sched *sched, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    vk_sched_free_later(sched, text, free);
    return text;
}
