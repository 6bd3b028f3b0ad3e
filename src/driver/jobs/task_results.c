#include "driver/context.h"
#include "driver/jobs/function_notes.h"

#include "data/record.h"

#include <unistd.h>

static const uint64_t *spread_sizes(vk_driver *driver, const vk_task_ending *end)
{
    const vk_task_info *task = vk_sched_task(driver->sched, end->id);
    if (!task || !task->attempt->wants_reducer_bytes || !task->attempt->user) return NULL;
    uint32_t reducers = ((const vk_stage_run *)task->attempt->user)->reducers;
    if (!reducers) return NULL;
    VK_RESERVE(&driver->task_results.reducer_bytes, reducers);
    uint64_t *bytes = memset(driver->task_results.reducer_bytes.items, 0, reducers * sizeof *bytes);
    vk_cursor in = vk_cursor_over(end->sizes);
    for (vk_block_size size; vk_block_size_next(&in, &size);)
        if (size.partition < reducers) bytes[size.partition] = size.bytes;
    return bytes;
}

static void conclude(vk_driver *driver, vk_task_payload payload)
{
    const vk_task_ending *end = payload.end;
    vk_event event = {VK_EVENT_TASK_ENDED, .task = {.id = end->id,
                                                    .outcome = end->outcome,
                                                    .message = *end->message ? end->message : NULL,
                                                    .metrics = &end->metrics,
                                                    .payload = &payload,
                                                    .checksum = end->checksum}};
    if (end->outcome == VK_TASK_SUCCEEDED && !end->result.size)
        event.task.reducer_bytes = spread_sizes(driver, end);
    if (end->outcome == VK_TASK_FETCH_FAILED)
        event.task.fetch = (vk_fetch_failure){end->fetch_shuffle, end->fetch_map,
                                              end->fetch_executor, end->fetch_writer};
    vk_engine_step(driver, &event);
}

/* Large results */

typedef struct large_result {
    vk_peer *peer;
    vk_task_ending end; /* Borrows from `copies`. */
    char *path;
    int64_t began_ms;
    uint8_t copies[];
} large_result;

static void drop_file(vk_peer *peer, int64_t task)
{
    vk_peer_send(peer, &(vk_message){VK_MSG_DROP_RESULT, .id = (uint64_t)task});
}

static void on_result_here(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    large_result *large = user;
    vk_peer *peer = large->peer;
    vk_error err;
    vk_mapped *mapped =
        failure ? NULL : vk_mapped_open(large->path, large->end.metrics.result_bytes, &err);
    if (!mapped) {
        large->end.outcome = VK_TASK_RESULT_LOST;
        large->end.message = (failure ? failure : &err)->message;
    }
    if (!peer->shares_folder) unlink(large->path);
    drop_file(peer, large->end.id);
    conclude(peer->driver, (vk_task_payload){&large->end, mapped, large->began_ms});
    vk_mapped_release(mapped);
    vk_peer_end_transfers(peer, 1);
    free(large->path);
    free(large);
}

static void fetch_result(vk_peer *peer, const vk_task_ending *end)
{
    vk_driver *driver = peer->driver;
    large_result *large = vk_alloc(sizeof *large + end->accumulators.size + end->spill_points.size);
    uint8_t *points = vk_copy(large->copies, end->accumulators.data, end->accumulators.size);
    vk_copy(points, end->spill_points.data, end->spill_points.size);
    large->peer = peer;
    large->began_ms = vk_engine_now(driver);
    large->end = (vk_task_ending){.id = end->id,
                                  .metrics = end->metrics,
                                  .accumulators = {large->copies, end->accumulators.size},
                                  .spill_points = {points, end->spill_points.size},
                                  .message = ""};
    vk_file_name name = vk_result_name(end->id);
    large->path = vk_format("%s/%s", peer->shares_folder ? peer->folder : driver->app.scratch.path,
                            name.text);
    peer->transfers_out++;
    if (peer->shares_folder)
        on_result_here(large, NULL, (vk_bytes){0});
    else
        vk_fetch_file(driver->peers.fetcher, (vk_location){peer->address, peer->folder}, name.text,
                      large->path, on_result_here, large);
}

void vk_task_results_keep_spill_points(const vk_action *ended)
{
    const vk_task_payload *payload = ended->end.payload;
    const vk_task_info *task = ended->end.task;
    const vk_stage_run *run = task->attempt->user;
    /* Of a map's attempts, only the one whose output is read may be the one to repeat. */
    if (payload && run && (ended->end.registered || !run->program->shuffle))
        vk_program_keep_spill_points(run->program, task->partition, payload->end->spill_points);
}

void vk_task_results_take(vk_peer *peer, const vk_task_ending *end)
{
    vk_driver *driver = peer->driver;
    if (end->function_notes.size) vk_function_notes_take(driver, end);
    if (!end->result_in_file || end->outcome != VK_TASK_SUCCEEDED) {
        conclude(driver, (vk_task_payload){end});
        return;
    }
    /* The scheduler may refuse it for its size, or no longer want it. */
    driver->task_results.wanted = VK_NO_TASK;
    vk_engine_step(driver, &(vk_event){VK_EVENT_TASK_FETCHING,
                                       .task = {.id = end->id, .metrics = &end->metrics}});
    if (driver->task_results.wanted == end->id)
        fetch_result(peer, end);
    else
        drop_file(peer, end->id);
}

void vk_task_results_free(vk_task_results *results)
{
    VK_VEC_FREE(&results->reducer_bytes);
}
