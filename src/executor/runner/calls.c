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

/* Appends the answer's data to `out`, which may be NULL, also after a refusal. */
static bool call(const vk_message *request, vk_buf *out, vk_error *err)
{
    if (!runner->calls) return vk_fail(err, VK_INVALID, "this can be done only within a task");
    pthread_mutex_lock(&runner->calls_lock);
    vk_frame frame;
    vk_message reply;
    if (!vk_send_now(runner->calls, request, err) || !vk_wire_receive(runner->calls, &frame, err) ||
        !vk_message_decode(frame.type, frame.payload, &reply, err) || frame.type != VK_MSG_ANSWER)
        _exit(1); /* The executor is gone. */
    const vk_answer *answer = &reply.answer;
    if (out) vk_buf_put(out, answer->data.data, answer->data.size);
    bool ok = answer->code == VK_OK || vk_fail(err, answer->code, "%s", answer->text);
    pthread_mutex_unlock(&runner->calls_lock);
    return ok;
}

static bool ask(vk_message_type type, uint64_t first, uint32_t second, vk_buf *out, vk_error *err)
{
    return call(&(vk_message){type, .call = {runner->context.id, first, second}}, out, err);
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
    return call(&(vk_message){VK_MSG_BARRIER, .call = {context->id, gather, 0, message}}, out, err);
}

/* Shuffles. The layout of the answers is in storage/shuffles.c. */

typedef struct source {
    uint32_t executor;
    bool remote, fetched;
    const char *path; /* Of the file that was fetched, or else of the holder's folder. */
} source;

static char *keep_text(vk_task *task, const char *text)
{
    return vk_arena_text(&task->arena, text, strlen(text));
}

static const source *read_sources(vk_task *task, vk_cursor *in)
{
    size_t count = vk_read_count(in);
    source *sources = vk_arena_alloc(&task->arena, count * sizeof *sources);
    for (source *each = sources; each < sources + count; each++) {
        each->executor = (uint32_t)vk_read_varint(in);
        each->remote = vk_read_u8(in);
        each->fetched = vk_read_u8(in);
        each->path = keep_text(task, vk_read_string(in));
        if (each->fetched) VK_PUSH(&runner->fetched, vk_strdup(each->path));
    }
    return sources;
}

static const char *path_of(vk_task *task, const source *from, const vk_output_origin *origin)
{
    if (from->fetched) return from->path;
    vk_file_name name = vk_map_output_name(origin->shuffle_id, origin->map, origin->writer);
    char *path = vk_arena_alloc(&task->arena, strlen(from->path) + strlen(name.text) + 2);
    stpcpy(stpcpy(stpcpy(path, from->path), "/"), name.text);
    return path;
}

static size_t read_segments(vk_task *task, uint32_t shuffle_id, vk_cursor *in,
                            const vk_segment **out)
{
    const source *sources = read_sources(task, in);
    vk_bytes given = vk_read_bytes(in);
    const char *enclosed = vk_arena_text(&task->arena, (const char *)given.data, given.size);
    size_t count = vk_read_count(in);
    vk_segment *segments = vk_arena_alloc(&task->arena, count * sizeof *segments);
    for (vk_segment *each = segments; each < segments + count; each++) {
        const source *from = &sources[vk_read_varint(in)];
        bool is_enclosed = vk_read_u8(in);
        vk_output_origin origin = {shuffle_id, (uint32_t)vk_read_varint(in), from->executor};
        origin.writer = (int64_t)vk_read_varint(in);
        bool same_map = each > segments && each[-1].map == origin.map;
        if (!same_map) VK_PUSH(&runner->origins, origin);
        *each = (vk_segment){origin.map, from->remote};
        each->extent.offset = (int64_t)vk_read_varint(in);
        each->extent.size = (int64_t)vk_read_varint(in);
        if (is_enclosed)
            each->data = (const uint8_t *)enclosed + each->extent.offset;
        else
            each->path = same_map ? each[-1].path : path_of(task, from, &origin);
    }
    *out = segments;
    return count;
}

static bool shuffle_input(vk_task *task, uint32_t shuffle_id, uint32_t reducer,
                          const vk_segment **segments, size_t *count)
{
    vk_buf answer = {0};
    bool ok = ask(VK_MSG_SHUFFLE_INPUT, shuffle_id, reducer, &answer, &task->err);
    vk_cursor in = vk_cursor_over(vk_buf_bytes(&answer));
    if (ok) {
        *count = read_segments(task, shuffle_id, &in, segments);
    } else if (task->err.code == VK_FETCH) {
        vk_output_origin origin = {shuffle_id, (uint32_t)vk_read_varint(&in)};
        origin.executor = (uint32_t)vk_read_varint(&in);
        origin.writer = vk_read_signed(&in);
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
    if (ok && in.left) {
        bool fetched = vk_read_u8(&in);
        *path = keep_text(task, vk_read_string(&in));
        if (fetched) VK_PUSH(&runner->fetched, vk_strdup(*path));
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
    vk_error ignored;
    call(&(vk_message){VK_MSG_DROP_CACHED, .block = {node->shape.id, partition}}, NULL, &ignored);
}

const vk_task_host vk_runner_host = {.shuffle_input = shuffle_input,
                                     .find_cached = find_cached,
                                     .put_cached = put_cached,
                                     .drop_cached = drop_cached};
