/* The program as a runner, and what its functions can ask about their task. */
#include "api/call.h"
#include "api/handles.h"
#include "api/objects.h"

#include "executor/runner.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static vk_map broadcasts; /* Of vonk_bytes, mapped. */
static vk_map updates;    /* Of vk_sums, for the running task. */

static void forget_broadcast(uint64_t id)
{
    vonk_bytes *value = vk_map_remove(&broadcasts, id);
    if (value && value->size) munmap((void *)value->data, value->size);
    free(value);
}

static bool start(vk_bytes library_builds, vk_error *err)
{
    vk_globals_remember();
    return vk_library_builds_check(library_builds, err);
}

static void end_task(const vk_task *task, bool succeeded, vk_task_report *report)
{
    (void)succeeded;
    report->fatal = task->err.code == VK_LIMIT && !task->metrics.result_bytes;
    VK_MAP_EACH (slot, &updates) {
        vk_buf_put_varint(&report->accumulators, slot->key);
        vk_buf_put(&report->accumulators, slot->value, sizeof(vk_sums));
        free(slot->value);
    }
    vk_map_free(&updates);
    fflush(stdout);
    report->last_task = vk_globals_may_have_changed();
}

void vk_c_run_tasks(void)
{
    vk_runner_main(&(vk_runner_hooks){.lang = &vk_c_lang,
                                      .identity = vk_program_build(),
                                      .start = start,
                                      .forget_broadcast = forget_broadcast,
                                      .end_task = end_task});
}

static const vk_task_context *task_of(const vonk_call *call)
{
    static const vk_task_context none;
    return call && vk_runner_task() ? vk_runner_task() : &none;
}

int64_t vonk_task_id(const vonk_call *call)
{
    return task_of(call)->id;
}

uint32_t vonk_task_attempt(const vonk_call *call)
{
    return task_of(call)->attempt;
}

uint32_t vonk_task_stage(const vonk_call *call)
{
    return task_of(call)->stage;
}

uint32_t vonk_task_cpus(const vonk_call *call)
{
    return task_of(call)->cpus;
}

const char *vonk_task_property(const vonk_call *call, const char *key)
{
    const vk_conf *properties = task_of(call)->properties;
    return properties && key ? vk_conf_get(properties, key) : NULL;
}

const char *vonk_task_resource(const vonk_call *call, const char *name, uint32_t index)
{
    const vk_task_context *task = task_of(call);
    for (uint32_t i = 0; name && i < task->resource_count; i++)
        if (strcmp(task->resources[i].name, name) == 0 && index-- == 0)
            return task->resources[i].address;
    return NULL;
}

const char *vonk_task_executor(const vonk_call *call)
{
    return call ? vk_runner_executor_id() : "";
}

const char *vonk_files_folder(const vonk_call *call)
{
    return call ? vk_runner_files_folder() : "";
}

static bool map_file(const char *path, vonk_bytes *out, vk_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    bool ok = fd >= 0 && fstat(fd, &status) == 0;
    if (ok && status.st_size) {
        void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        ok = data != MAP_FAILED;
        if (ok) *out = vonk_slice(data, (size_t)status.st_size);
    }
    if (!ok) vk_fail_errno(err, "cannot read the broadcast in %s", path);
    if (fd >= 0) close(fd);
    return ok;
}

vonk_bytes vonk_broadcast_value(vonk_call *call, vonk_broadcast broadcast)
{
    vonk_bytes value = VONK_EMPTY;
    if (!call || !broadcast.id) {
        vonk_fail(call, "the broadcast was never created");
        return value;
    }
    const vonk_bytes *known = vk_map_get(&broadcasts, broadcast.id - 1);
    if (known) return *known;

    vk_error why;
    char *path = vk_runner_broadcast(broadcast.id - 1, &why);
    if (path && map_file(path, &value, &why))
        vk_map_put(&broadcasts, broadcast.id - 1, vk_memdup(&value, sizeof value));
    else
        vk_call_fail(call, &why);
    free(path);
    return value;
}

static void accumulate(vonk_call *call, vonk_accumulator accumulator, vk_sums amount)
{
    if (vk_runner_is_forked())
        vk_runner_end_fork("only the task's own process can add to an accumulator");
    if (!accumulator.id) vonk_fail(call, "the accumulator was never created");
    vk_sums *sums = vk_map_get(&updates, accumulator.id);
    if (!sums) vk_map_put(&updates, accumulator.id, sums = VK_NEW(vk_sums));
    vk_sums_add(sums, amount);
}

void vonk_accumulate_i64(vonk_call *call, vonk_accumulator accumulator, int64_t amount)
{
    if (call) accumulate(call, accumulator, (vk_sums){.whole = (uint64_t)amount});
}

void vonk_accumulate_f64(vonk_call *call, vonk_accumulator accumulator, double amount)
{
    if (call) accumulate(call, accumulator, (vk_sums){.real = amount});
}

static bool meet(vonk_call *call, bool gather, vonk_bytes message)
{
    vk_error why;
    if (!task_of(call)->peers) {
        vonk_fail(call, "tasks can only meet in a stage of vonk_barrier_map_partitions");
        return false;
    }
    vk_buf gathered = {0};
    bool ok = vk_check_bytes(message, VONK_EMPTY, "a message", &why) &&
              vk_runner_barrier(gather, vk_bytes_from(message), &gathered, &why);
    vk_buf unused = gather ? call->scratch : gathered;
    if (gather) call->scratch = gathered;
    vk_buf_free(&unused);
    return ok || vk_call_fail(call, &why);
}

bool vonk_barrier(vonk_call *call)
{
    return meet(call, false, VONK_EMPTY);
}

bool vonk_all_gather(vonk_call *call, vonk_bytes message, vonk_bytes *messages)
{
    bool ok = meet(call, true, message);
    if (messages) *messages = ok ? vk_bytes_to(vk_buf_bytes(&call->scratch)) : VONK_EMPTY;
    return ok;
}

const char *vonk_barrier_peer(const vonk_call *call, uint32_t partition)
{
    const vk_task_context *task = task_of(call);
    return partition < task->peer_count ? task->peers[partition] : NULL;
}
