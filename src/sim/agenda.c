#include "sim/agenda.h"

static bool is_before(const vk_sim_due *a, const vk_sim_due *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->order < b->order;
}

void vk_sim_agenda_add(vk_sim_agenda *agenda, int64_t at_ms, uint32_t kind, uint32_t subject)
{
    vk_sim_due due = {at_ms, agenda->added++, kind, subject};
    VK_PUSH(&agenda->heap, due);
    vk_sim_due *heap = agenda->heap.items;
    size_t at = agenda->heap.count - 1;
    for (; at > 0 && is_before(&due, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = due;
}

vk_sim_due vk_sim_agenda_take(vk_sim_agenda *agenda)
{
    vk_sim_due *heap = agenda->heap.items;
    vk_sim_due first = heap[0], moved = VK_POP(&agenda->heap);
    size_t at = 0, count = agenda->heap.count;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && is_before(&heap[child + 1], &heap[child])) child++;
        if (!is_before(&heap[child], &moved)) break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
    return first;
}
