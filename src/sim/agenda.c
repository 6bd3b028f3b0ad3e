#include "sim/agenda.h"

#include "base/memory/heap.h"

static int is_before(const void *one, const void *other, void *user)
{
    (void)user;
    const vk_sim_due *a = one, *b = other;
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->order < b->order;
}

void vk_sim_agenda_add(vk_sim_agenda *agenda, int64_t at_ms, uint32_t kind, uint32_t subject)
{
    vk_sim_due due = {at_ms, agenda->added++, kind, subject};
    VK_HEAP_PUSH(&agenda->heap, is_before, due);
}

vk_sim_due vk_sim_agenda_take(vk_sim_agenda *agenda)
{
    return VK_HEAP_POP(&agenda->heap, is_before);
}
