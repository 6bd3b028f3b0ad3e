#include "data/merge.h"
#include "base/memory/heap.h"

/* Each run that is being read holds a few blocks, so more than this many take several passes. */
enum { FAN_IN = 48 };

static int hash_precedes(void *user, const vk_run_head *a, const vk_run_head *b)
{
    (void)user;
    return a->record.hash < b->record.hash;
}

const vk_run_order vk_order_by_hash = {.precedes = hash_precedes};

static bool flush(vk_runs *runs)
{
    runs->bytes_written += (int64_t)runs->open.pile.tail.size;
    return vk_pile_flush(&runs->open.pile, &runs->spool, runs->folder, runs->err);
}

bool vk_runs_add(vk_runs *runs, const vk_record *record)
{
    vk_buf *tail = &runs->open.pile.tail;
    size_t start = tail->size;
    vk_record_put(tail, record);
    runs->open.largest = VK_MAX(runs->open.largest, tail->size - start);
    return tail->size < VK_BLOCK_TARGET || flush(runs);
}

bool vk_runs_end(vk_runs *runs)
{
    if (!flush(runs)) return false;
    vk_buf_free(&runs->open.pile.tail);
    VK_PUSH(&runs->ended, runs->open);
    runs->open = (vk_run){0};
    return true;
}

/* Heads lie in the order of their runs, so the lower address wins a tie. */
static int goes_first(const void *one, const void *other, void *user)
{
    const vk_runs *runs = user;
    const vk_run_head *a = *(vk_run_head *const *)one, *b = *(vk_run_head *const *)other;
    if (a > b) return runs->order->precedes(runs->user, a, b);
    int later = runs->order->precedes(runs->user, b, a);
    return later < 0 ? later : !later;
}

static bool sift_down(vk_runs *runs, size_t at)
{
    return vk_heap_sift_down(VK_HEAP_OF(&runs->heap, goes_first, runs), at);
}

static int advance(vk_runs *runs, vk_run_head *head)
{
    int more = vk_pile_next_record(&head->reader, &head->record, runs->err);
    if (more > 0 && runs->order->arrive && !runs->order->arrive(runs->user, head)) return -1;
    return more;
}

static void stop_reading(vk_runs *runs)
{
    if (runs->order->leave)
        VK_EACH (head, &runs->heap) runs->order->leave(runs->user, *head);
    for (size_t i = 0; i < runs->head_count; i++) {
        vk_pile_reader_free(&runs->heads[i].reader);
        vk_buf_free(&runs->heads[i].rank);
    }
    free(runs->heads);
    runs->heads = NULL;
    runs->head_count = runs->heap.count = 0;
    runs->top_taken = false;
}

static bool start_reading(vk_runs *runs, const vk_run *first, size_t count)
{
    runs->heads = VK_NEW_ARRAY(vk_run_head, count);
    runs->head_count = count;
    for (size_t i = 0; i < count; i++) {
        vk_pile_reader_start(&runs->heads[i].reader, &first[i].pile);
        int more = advance(runs, &runs->heads[i]);
        if (more < 0) return false;
        if (more) VK_PUSH(&runs->heap, &runs->heads[i]);
    }
    for (size_t at = runs->heap.count / 2; at-- > 0;)
        if (!sift_down(runs, at)) return false;
    return true;
}

int vk_runs_next(vk_runs *runs, vk_record *out)
{
    if (runs->top_taken) {
        vk_run_head **top = runs->heap.items;
        runs->top_taken = false;
        if (runs->order->leave) runs->order->leave(runs->user, *top);
        int more = advance(runs, *top);
        if (more <= 0) *top = VK_POP(&runs->heap);
        if (more < 0 || !sift_down(runs, 0)) return -1;
    }
    if (runs->heap.count == 0) return 0;
    runs->top_taken = true;
    *out = runs->heap.items[0]->record;
    return 1;
}

/* How many of `count` runs can be read together. */
static size_t fan_in(const vk_runs *runs, const vk_run *first, size_t count)
{
    size_t taken = 0;
    for (size_t held = 0; taken < VK_MIN(count, (size_t)FAN_IN); taken++) {
        held += first[taken].largest;
        if (taken >= 2 && held > runs->memory) break;
    }
    return taken;
}

static bool merge_into_one(vk_runs *runs, const vk_run *first, size_t count)
{
    int more = start_reading(runs, first, count) ? 1 : -1;
    vk_record record;
    while (more > 0 && (more = vk_runs_next(runs, &record)) > 0)
        if (!vk_runs_add(runs, &record)) more = -1;
    stop_reading(runs);
    return more == 0 && vk_runs_end(runs);
}

/* Writes to a new spool, so that the old one's space comes back. */
static bool merge_pass(vk_runs *runs)
{
    __typeof__(runs->ended) old = runs->ended;
    memset(&runs->ended, 0, sizeof runs->ended);
    vk_spool_release(runs->spool);
    runs->spool = NULL;

    bool ok = true;
    for (size_t at = 0, count; ok && at < old.count; at += count) {
        count = fan_in(runs, old.items + at, old.count - at);
        ok = merge_into_one(runs, old.items + at, count);
    }
    VK_EACH (run, &old) vk_pile_free(&run->pile);
    VK_VEC_FREE(&old);
    return ok;
}

bool vk_runs_merge(vk_runs *runs)
{
    while (fan_in(runs, runs->ended.items, runs->ended.count) < runs->ended.count)
        if (!merge_pass(runs)) return false;
    return start_reading(runs, runs->ended.items, runs->ended.count);
}

void vk_runs_free(vk_runs *runs)
{
    stop_reading(runs);
    VK_EACH (run, &runs->ended) vk_pile_free(&run->pile);
    VK_VEC_FREE(&runs->ended);
    VK_VEC_FREE(&runs->heap);
    vk_pile_free(&runs->open.pile);
    vk_spool_release(runs->spool);
    runs->spool = NULL;
}
