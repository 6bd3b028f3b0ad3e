/* What a running task asks of its executor. Each call waits for its answer. */
#include "executor/runner/state.h"

#include <unistd.h>

static vk_runner_state *const runner = &vk_this_runner;

const vk_task_context *vk_runner_task(void)
{
    return atomic_load(&runner->in_task) ? &runner->context : NULL;
}

const char *vk_runner_executor_id(void)
{
    return runner->executor_id;
}

const char *vk_runner_files_folder(void)
{
    return runner->files;
}

const char *vk_runner_local_folder(void)
{
    return runner->folder;
}

static bool exchange(vk_wire *wire, const vk_message *request, vk_message *reply, vk_error *err)
{
    vk_frame frame;
    return vk_send_now(wire, request, err) && vk_wire_receive(wire, &frame, err) &&
           vk_message_decode(frame.type, frame.payload, reply, err) &&
           (frame.type == VK_MSG_ANSWER || vk_fail(err, VK_CORRUPT, "its answer is malformed"));
}

static bool take_answer(const vk_answer *answer, vk_buf *out, vk_error *err)
{
    if (out) vk_buf_put(out, answer->data.data, answer->data.size);
    return answer->code == VK_OK || vk_fail(err, answer->code, "%s", answer->text);
}

static bool call_from_fork(const vk_message *request, vk_buf *out, vk_error *err)
{
    vk_wire *wire = vk_fork_connect(err);
    if (!wire) return false;
    vk_message reply;
    bool ok = exchange(wire, request, &reply, err)
                  ? take_answer(&reply.answer, out, err)
                  : vk_error_wrap(err, "a process that a task forked cannot reach the executor");
    vk_wire_close(wire);
    return ok;
}

/* Appends the answer's data to `out`, which may be NULL, also after a refusal. */
static bool call(const vk_message *request, vk_buf *out, vk_error *err)
{
    if (!runner->calls)
        return vk_fail(err, VK_INVALID,
                       "this can be done only within a task, or in a process that one forked");
    if (runner->forked) return call_from_fork(request, out, err);
    pthread_mutex_lock(&runner->calls_lock);
    vk_message reply = {0};
    if (!exchange(runner->calls, request, &reply, err)) _exit(1); /* The executor is gone. */
    bool ok = take_answer(&reply.answer, out, err);
    pthread_mutex_unlock(&runner->calls_lock);
    return ok;
}

static bool ask(vk_message_type type, uint64_t id, uint32_t partition, vk_buf *out, vk_error *err)
{
    return call(&(vk_message){type, .call = {runner->context.id, id, partition}}, out, err);
}

char *vk_runner_broadcast(uint64_t id, vk_error *err)
{
    vk_buf path = {0};
    if (ask(VK_MSG_BROADCAST, id, 0, &path, err)) return vk_buf_take_text(&path);
    vk_buf_free(&path);
    return NULL;
}

bool vk_runner_barrier(bool gather, vk_bytes message, vk_buf *out, vk_error *err)
{
    const vk_task_context *context = vk_runner_task();
    if (!context || !context->peers)
        return vk_fail(err, VK_INVALID, "only a task of a barrier stage can wait at a barrier");
    return call(
        &(vk_message){VK_MSG_BARRIER, .call = {context->id, .gathers = gather, .data = message}},
        out, err);
}

/* Shuffles */

static char *keep_text(vk_task *task, const char *text)
{
    return vk_arena_text(&task->arena, text, strlen(text));
}

static const vk_shuffle_source *read_sources(vk_task *task, const vk_reducer_input *input)
{
    vk_cursor in = vk_cursor_over(input->sources);
    vk_shuffle_source *sources =
        vk_arena_alloc(&task->arena, input->source_count * sizeof *sources);
    for (vk_shuffle_source *each = sources; vk_shuffle_source_next(&in, each); each++) {
        each->path = keep_text(task, each->path);
        if (each->fetched) VK_PUSH(&runner->fetched, vk_strdup(each->path));
    }
    return sources;
}

static const char *path_of(vk_task *task, const vk_shuffle_source *from,
                           const vk_output_origin *origin)
{
    if (from->fetched) return from->path;
    vk_file_name name = vk_map_output_name(origin->shuffle_id, origin->map, origin->writer);
    char *path = vk_arena_alloc(&task->arena, strlen(from->path) + strlen(name.text) + 2);
    stpcpy(stpcpy(stpcpy(path, from->path), "/"), name.text);
    return path;
}

static const vk_segment *read_segments(vk_task *task, uint32_t shuffle_id,
                                       const vk_reducer_input *input)
{
    const vk_shuffle_source *sources = read_sources(task, input);
    const char *enclosed =
        vk_arena_text(&task->arena, (const char *)input->enclosed.data, input->enclosed.size);
    vk_segment *segments = vk_arena_alloc(&task->arena, input->segment_count * sizeof *segments);
    vk_cursor in = vk_cursor_over(input->segments);
    vk_shuffle_segment given;
    for (vk_segment *each = segments; vk_shuffle_segment_next(&in, &given); each++) {
        const vk_shuffle_source *from = &sources[given.source];
        vk_output_origin origin = {shuffle_id, given.output.map, from->executor,
                                   given.output.writer};
        bool same_map = each > segments && each[-1].map == origin.map;
        if (!same_map) VK_PUSH(&runner->origins, origin);
        *each = (vk_segment){origin.map, from->remote, .extent = {given.offset, given.size}};
        if (given.enclosed)
            each->data = (const uint8_t *)enclosed + given.offset;
        else
            each->path = same_map ? each[-1].path : path_of(task, from, &origin);
    }
    return segments;
}

static bool shuffle_input(vk_task *task, uint32_t shuffle_id, uint32_t reducer,
                          const vk_segment **segments, size_t *count)
{
    vk_buf answer = {0};
    bool ok = ask(VK_MSG_SHUFFLE_INPUT, shuffle_id, reducer, &answer, &task->err);
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&answer));
    if (ok) {
        vk_reducer_input input = {0};
        vk_reducer_input_next(&in, &input);
        *segments = read_segments(task, shuffle_id, &input);
        *count = input.segment_count;
    } else if (task->err.code == VK_FETCH) {
        vk_missing_output missing = {0};
        vk_missing_output_next(&in, &missing);
        vk_output_origin origin = {shuffle_id, missing.output.map, missing.executor,
                                   missing.output.writer};
        VK_PUSH(&runner->origins, origin);
        task->failed_fetch.shuffle_id = shuffle_id;
        task->failed_fetch.map = origin.map;
        task->failed_fetch.reducer = reducer;
    }
    vk_buf_free(&answer);
    return ok;
}

/* Cached partitions */

static bool find_cached(vk_task *task, const vk_node *node, uint32_t partition, const char **path)
{
    vk_buf answer = {0};
    bool ok = ask(VK_MSG_FIND_CACHED, node->shape.id, partition, &answer, &task->err);
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&answer));
    *path = NULL;
    vk_cached_copy found = {0};
    if (ok && vk_cached_copy_next(&in, &found)) {
        *path = keep_text(task, found.path);
        if (found.fetched) VK_PUSH(&runner->fetched, vk_strdup(*path));
        VK_PUSH(&runner->cached_origins,
                (vk_cached_origin){node->shape.id, partition, found.holder});
    }
    vk_buf_free(&answer);
    return ok;
}

static bool put_cached(vk_task *task, const vk_node *node, uint32_t partition, const char *path,
                       int64_t size)
{
    vk_storage_level level = node->level;
    vk_block_state block = {node->shape.id, partition,         size, level.memory,
                            level.disk,     level.replication, path};
    return call(&(vk_message){VK_MSG_PUT_CACHED, .block = block}, NULL, &task->err);
}

static void drop_cached(vk_task *task, const vk_node *node, uint32_t partition)
{
    (void)task;
    vk_block_state block = {node->shape.id, partition, .holder = VK_NO_EXECUTOR};
    VK_EACH (origin, &runner->cached_origins)
        if (origin->dataset == block.dataset && origin->partition == partition)
            block.holder = origin->holder;
    vk_error ignored;
    call(&(vk_message){VK_MSG_DROP_CACHED, .block = block}, NULL, &ignored);
}

const vk_task_host vk_runner_host = {.shuffle_input = shuffle_input,
                                     .find_cached = find_cached,
                                     .put_cached = put_cached,
                                     .drop_cached = drop_cached};
