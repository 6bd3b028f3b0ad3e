#include "driver/context.h"
#include "driver/jobs/function_notes.h"

enum { ATTEMPTS_THAT_REPEAT_SPILLS = 3 };

typedef struct table {
    uint64_t version;
    vk_buf message;
} table;

/* Encoding (DAG-9) */

static int64_t largest_input(vk_driver *driver, const vk_stage_run *run,
                             const vk_attempt_info *attempt)
{
    const vk_job_request *request = run->job ? &run->job->request : NULL;
    uint32_t count = request ? request->partition_count : attempt->stage->dataset->partitions;
    size_t largest = 0;
    for (uint32_t i = 0; i < count && run->program->has_payload; i++) {
        driver->engine.encoded.size = 0;
        vk_program_task_input(run->program,
                              request && request->partitions ? request->partitions[i] : i,
                              &driver->engine.encoded);
        largest = VK_MAX(largest, driver->engine.encoded.size);
    }
    return (int64_t)largest;
}

static void encode_message(vk_driver *driver, vk_stage_run *run, const vk_attempt_info *attempt)
{
    const vk_stage_info *stage = attempt->stage;
    vk_buf *properties = &driver->engine.encoded;
    properties->size = 0;
    vk_conf_encode(&attempt->job->properties, properties);
    vk_stage_code code = {.key = run->key,
                          .id = stage->id,
                          .attempt = attempt->number,
                          .partitions = stage->dataset->partitions,
                          .writes_shuffle = stage->shuffle != NULL,
                          .wants_sizes = attempt->wants_reducer_bytes,
                          .shuffle_id = stage->shuffle ? stage->shuffle->shuffle_id : 0,
                          .properties = vk_buf_bytes(properties),
                          .program = vk_program_bytes(run->program)};
    vk_message_encode(&(vk_message){VK_MSG_STAGE, .stage = code}, &run->message);
}

static vk_stage_run *capture(vk_driver *driver, const vk_attempt_info *attempt)
{
    const vk_stage_info *stage = attempt->stage;
    vk_stage_run *run = VK_NEW(vk_stage_run);
    run->key = driver->stages.next_key++;
    vk_list_append(&driver->stages.runs, &run->link);
    if (stage->shuffle) {
        run->program = vk_program_for_shuffle((const vk_node *)stage->shuffle, &stage->truncated);
        run->reducers = stage->shuffle->partitions;
    } else {
        run->job = vk_job_hold(attempt->job->user);
        run->job->live_attempts++;
        run->program = vk_program_for_result((const vk_node *)stage->dataset, &stage->truncated,
                                             &run->job->goal);
    }
    for (uint32_t i = 0; i < stage->dataset_count; i++)
        if (vk_stage_fetches(stage, stage->datasets[i]))
            VK_PUSH(&run->inputs, stage->datasets[i]->shuffle_id);
    const char *name, *details;
    vk_report_stage_names(stage, attempt->job, &name, &details);
    run->name = vk_strdup(name);

    return run;
}

void vk_stages_encode(vk_driver *driver, const vk_attempt_info *attempt)
{
    if (!attempt->tasks) return;
    vk_stage_run *run = capture(driver, attempt);
    encode_message(driver, run, attempt);
    vk_error err;
    bool fits =
        run->message.size <= VK_FRAME_LIMIT ||
        vk_fail(&err, VK_LIMIT, "its functions take %s, but the limit is %s; use a broadcast",
                vk_show_size((int64_t)run->message.size).text, vk_show_size(VK_FRAME_LIMIT).text);
    int64_t task_bytes = largest_input(driver, run, attempt);
    if (fits && task_bytes > (int64_t)VK_FRAME_LIMIT - VK_MIB)
        fits = vk_fail(&err, VK_LIMIT, "a task takes %s, but the limit is %s; use more partitions",
                       vk_show_size(task_bytes).text, vk_show_size(VK_FRAME_LIMIT).text);
    vk_event answer = {VK_EVENT_STAGE_ENCODED, .encoded = {attempt->stage->id, attempt->number, run,
                                                           fits ? NULL : err.message, task_bytes}};
    if (fits && !vk_racks_are_resolved(&driver->racks))
        VK_PUSH(&driver->stages.held, answer);
    else
        vk_engine_step(driver, &answer);
}

static void release_held_at(vk_driver *driver, size_t index)
{
    vk_event answer = driver->stages.held.items[index];
    VK_REMOVE(&driver->stages.held, index);
    vk_engine_step(driver, &answer);
}

void vk_stages_release_held(vk_driver *driver)
{
    while (driver->stages.held.count && vk_racks_are_resolved(&driver->racks))
        release_held_at(driver, 0);
}

void vk_stages_complete(vk_driver *driver, const vk_attempt_info *attempt)
{
    if (attempt->stage->shuffle) driver->stages.outputs_stamp++;
    /* One that was cancelled while it was held needs no racks any more. */
    VK_EACH (answer, &driver->stages.held) {
        if (answer->encoded.stage != attempt->stage->id ||
            answer->encoded.attempt != attempt->number)
            continue;
        release_held_at(driver, (size_t)(answer - driver->stages.held.items));
        return;
    }
}

void vk_stages_release(vk_driver *driver, vk_stage_run *run)
{
    if (!run) return;
    VK_MAP_EACH (slot, &run->told)
        vk_peer_send(driver->peers.by_number.items[slot->key],
                     &(vk_message){VK_MSG_DROP_STAGE, .id = run->key});
    vk_list_remove(&driver->stages.runs, &run->link);
    if (run->job) {
        run->job->live_attempts--;
        vk_job_advance(run->job);
        vk_job_release(run->job);
    }
    if (driver->engine.encoded.capacity > VK_MIB) vk_buf_free(&driver->engine.encoded);
    vk_program_free(run->program);
    vk_buf_free(&run->message);
    VK_VEC_FREE(&run->inputs);
    vk_map_free(&run->told);
    free(run->name);
    VK_MAP_EACH (slot, &run->accumulators) free(slot->value);
    vk_map_free(&run->accumulators);
    vk_function_notes_free(&run->function_notes);
    free(run);
}

/* Tables of map outputs */

static void encode_table(vk_driver *driver, const vk_shuffle_info *shuffle, vk_buf *out)
{
    vk_buf holders = {0}, outputs = {0};
    vk_map positions = {0}; /* Plus 1. */
    for (const vk_map_output *output = shuffle->outputs; output < shuffle->outputs + shuffle->maps;
         output++) {
        uintptr_t position = 1;
        if (output->writer != VK_NO_TASK)
            position = (uintptr_t)vk_map_get(&positions, output->executor);
        if (!position) {
            const vk_peer *holder = driver->peers.by_number.items[output->executor];
            position = positions.count + 1;
            vk_map_put(&positions, output->executor, (void *)position);
            vk_holder_put(&holders,
                          (vk_holder){holder->number, {holder->shuffle_address, holder->folder}});
        }
        vk_map_status_put(&outputs, (vk_map_status){output->writer, (uint32_t)position - 1});
    }
    out->size = 0;
    vk_message_encode(&(vk_message){VK_MSG_MAP_TABLE, .table = {shuffle->id, vk_buf_bytes(&holders),
                                                                vk_buf_bytes(&outputs)}},
                      out);
    vk_map_free(&positions);
    vk_buf_free(&holders);
    vk_buf_free(&outputs);
}

static void send_table(vk_peer *peer, uint32_t shuffle_id)
{
    vk_driver *driver = peer->driver;
    const vk_shuffle_info *shuffle = vk_sched_shuffle(driver->sched, shuffle_id);
    if (!shuffle) return;
    void *mark = (void *)(uintptr_t)(shuffle->version + 1);
    if (vk_map_put(&peer->tables, shuffle_id, mark) == mark) return;
    table *kept = vk_map_get(&driver->stages.tables, shuffle_id);
    if (!kept) vk_map_put(&driver->stages.tables, shuffle_id, kept = VK_NEW(table));
    if (!kept->message.size || kept->version != shuffle->version)
        encode_table(driver, shuffle, &kept->message);
    kept->version = shuffle->version;
    vk_channel_send(peer->channel, VK_MSG_MAP_TABLE, vk_buf_bytes(&kept->message));
}

static void free_table(table *kept)
{
    if (kept) vk_buf_free(&kept->message);
    free(kept);
}

void vk_stages_forget_table(vk_driver *driver, uint32_t shuffle_id)
{
    free_table(vk_map_remove(&driver->stages.tables, shuffle_id));
    VK_LIST_EACH (peer, &driver->peers.connections, vk_peer, link)
        vk_map_remove(&peer->tables, shuffle_id);
}

/* Tasks (TSK-7) */

static void bring_up_to_date(vk_peer *peer, vk_stage_run *run)
{
    void *stamp = (void *)peer->driver->stages.outputs_stamp;
    void *last = vk_map_get(&run->told, peer->number);
    if (last == stamp) return;
    vk_map_put(&run->told, peer->number, stamp);
    if (!last) vk_channel_send(peer->channel, VK_MSG_STAGE, vk_buf_bytes(&run->message));
    VK_EACH (shuffle_id, &run->inputs) send_table(peer, *shuffle_id);
}

static void put_peers(const vk_task_info *task, vk_buf *out)
{
    for (uint32_t i = 0; i < task->attempt->tasks; i++) {
        const vk_peer *peer = task->peers[i]->user;
        vk_endpoint served = {.port = 0};
        vk_error ignored;
        if (!vk_address_is_path(peer->address))
            vk_address_split(peer->address, 0, &served, &ignored);
        vk_buf_put_string(out, vk_address_of(peer->host, served.port).text);
    }
}

void vk_stages_send_task(vk_driver *driver, const vk_task_info *task, bool queued)
{
    vk_peer *peer = task->executor->user;
    vk_stage_run *run = task->attempt->user;
    if (!peer->channel) return;
    bring_up_to_date(peer, run);

    vk_buf *parts = &driver->engine.encoded;
    parts->size = 0;
    for (uint32_t i = 0; i < task->resource_count; i++) {
        vk_buf_put_string(parts, task->resources[i].name);
        vk_buf_put_string(parts, task->resources[i].address);
    }
    size_t peers_at = parts->size;
    if (task->peers) put_peers(task, parts);
    size_t input_at = parts->size;
    vk_program_task_input(run->program, task->partition, parts);
    /* A task that keeps failing may lack the memory that the first run had. */
    if (task->number < ATTEMPTS_THAT_REPEAT_SPILLS)
        vk_program_put_spill_points(run->program, task->partition, parts);
    vk_buf_reserve(parts, 0);

    vk_message message;
    message.type = VK_MSG_TASK;
    message.task = (vk_task_order){.id = task->id,
                                   .stage_key = run->key,
                                   .partition = task->partition,
                                   .attempt = task->number,
                                   .cpus = task->cpus,
                                   .queued = queued,
                                   .resources = {parts->data, peers_at},
                                   .peers = {parts->data + peers_at, input_at - peers_at},
                                   .input = {parts->data + input_at, parts->size - input_at}};
    vk_send(peer->channel, &message);
}

void vk_stages_free(vk_driver *driver)
{
    VK_LIST_EACH (run, &driver->stages.runs, vk_stage_run, link) vk_stages_release(driver, run);
    VK_MAP_EACH (slot, &driver->stages.tables) free_table(slot->value);
    vk_map_free(&driver->stages.tables);
    VK_VEC_FREE(&driver->stages.held);
}
