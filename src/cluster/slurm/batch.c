/* Outside an allocation each executor is a batch job. They share one name, by which they are
 * listed and cancelled. */
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

#include <unistd.h>

enum { EARLY_POLL_MS = 500 };

/* An executor goes by Slurm's name for its node, which --exclude understands. */
static const char executor_script[] =
    "#!/bin/sh\nexec \"$@\" ${SLURMD_NODENAME:+--host \"$SLURMD_NODENAME\"}\n";

typedef struct batch {
    char *name, *name_filter;
    char *cluster; /* At first the user's choices, and then the one that took the first job. */
    char *log_folder;
    bool keep_logs;
    bool any_tried; /* Even a submission that timed out may have made a job. */
    int64_t next_poll_ms;
} batch;

static char *log_folder(const vk_allocator *allocator)
{
    const char *chosen = vk_conf_text(allocator->conf, VK_SET_SLURM_LOG_DIR),
               *home = getenv("HOME");
    char *folder = chosen ? vk_strdup(chosen)
                          : vk_format("%s/.cache/vonk/slurm/%s", home && *home ? home : ".",
                                      allocator->app_id);
    char *here = *folder == '/' ? NULL : getcwd(NULL, 0);
    if (!here) return folder;
    char *whole = vk_format("%s/%s", here, folder); /* The program may move before the next job. */
    free(here);
    free(folder);
    return whole;
}

static bool open_batch(vk_allocator *allocator, vk_error *err)
{
    /* A driver in cluster mode names them after its own job, so that --kill can find them. */
    batch *jobs = allocator->state = VK_NEW(batch);
    const char *own_job = getenv("SLURM_JOB_ID");
    bool submitted = own_job && vk_conf_get(allocator->conf, VK_SLURM_SUBMITTED);
    jobs->name =
        submitted ? vk_format(VK_SLURM_EXECUTORS_OF, own_job) : vk_strdup(allocator->app_id);
    jobs->name_filter = vk_format("--name=%s", jobs->name);
    jobs->cluster = vk_slurm_clusters(allocator->conf);
    if (jobs->cluster && submitted && getenv("SLURM_CLUSTER_NAME")) {
        free(jobs->cluster);
        jobs->cluster = vk_strdup(getenv("SLURM_CLUSTER_NAME"));
    }
    jobs->log_folder = log_folder(allocator);
    jobs->keep_logs = vk_conf_has(allocator->conf, VK_SET_SLURM_LOG_DIR);

    const char *script = "for pause in 1 2 4 8; do "
                         "scancel --user=$(id -u) ${2:+\"--clusters=$2\"} \"$0\" && break; "
                         "sleep $pause; done; "
                         "[ -z \"$1\" ] || rm -rf -- \"$1\"";
    const char *argv[] = {
        "/bin/sh",     "-c", script, jobs->name_filter, jobs->keep_logs ? "" : jobs->log_folder,
        jobs->cluster, NULL};
    vk_strings changes = vk_slurm_environment(NULL);
    vk_process_options exit_hook = {argv, (const char *const *)changes.items};
    bool ok = vk_make_folders(jobs->log_folder, 0700, err) &&
              vk_exit_hook_start(&allocator->exit_hook, &exit_hook, err);
    vk_strings_free(&changes);
    if (ok) vk_allocator_ready(allocator);
    return ok;
}

/* A limit on submitted jobs frees up as jobs end. One that is the user's own, and is reached
 * without any job but the driver's, is how sites shut an account. */
static bool limit_will_free_up(const batch *jobs, const vk_error *refusal)
{
    if (strstr(refusal->message, "GrpSubmitJobs") || strstr(refusal->message, "PerAccount"))
        return true;
    const char *own_job = getenv("SLURM_JOB_ID");
    vk_slurm_jobs listed = {0};
    bool any = false;
    vk_slurm_list(jobs->cluster, NULL, &listed, &(vk_error){0});
    VK_EACH (job, &listed)
        any |= !vk_slurm_has_ended(job) && (!own_job || strcmp(job->id, own_job) != 0);
    VK_VEC_FREE(&listed);
    return any;
}

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    batch *jobs = allocator->state;
    vk_strings command = {0};
    vk_slurm_add_bootstrap(allocator->conf, &command);
    vk_allocator_command(allocator, instance, allocator->host->vonk_path, &command);
    vk_slurm_request request = {
        .name = jobs->name,
        .cluster = jobs->cluster,
        .shape = instance->shape,
        .memory_mib = vk_executor_total_mib(allocator->conf, instance->shape->memory_bytes,
                                            instance->shape->cores),
        .log_folder = jobs->log_folder,
        .app_key = allocator->host->app_key,
        .script = vk_bytes_of(executor_script),
        .arguments = &command,
    };
    instance->handle = vk_slurm_submit(allocator->conf, &request, &jobs->cluster, err);
    vk_strings_free(&command);
    if (!instance->handle && err->code == VK_LIMIT && limit_will_free_up(jobs, err))
        vk_allocator_awaits_capacity(allocator, instance, err->message);
    jobs->any_tried |= instance->handle || err->code == VK_TIMEOUT;
    jobs->next_poll_ms = VK_MIN(jobs->next_poll_ms, vk_steady_ms() + EARLY_POLL_MS);
    return instance->handle != NULL;
}

static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    const batch *jobs = allocator->state;
    if (!vk_slurm_cancel(jobs->cluster, instance->handle, err)) return false;
    vk_allocator_ended(allocator, instance, false,
                       "its Slurm job was cancelled at the driver's request");
    return true;
}

static void report_end(vk_allocator *allocator, vk_instance *instance, const vk_slurm_job *job)
{
    batch *jobs = allocator->state;
    bool failed = strcmp(job->state, "FAILED") == 0 || strcmp(job->state, "OUT_OF_MEMORY") == 0 ||
                  strcmp(job->state, "COMPLETED") == 0;
    vk_buf reason = {0};
    vk_buf_printf(&reason, "Slurm job %s on %s is %s", job->id, *job->node ? job->node : "no node",
                  job->state);
    if (failed) vk_buf_printf(&reason, ": it %s", vk_exit_describe(job->exit).text);
    if (failed) jobs->keep_logs |= vk_slurm_add_log_tail(jobs->log_folder, job->id, &reason);
    vk_allocator_ended(allocator, instance, failed, vk_buf_text(&reason));
    vk_buf_free(&reason);
}

static void update(vk_allocator *allocator, vk_instance *instance, const vk_slurm_job *job)
{
    if (!job) {
        vk_allocator_ended(allocator, instance, true, "Slurm no longer knows its job");
    } else if (vk_slurm_has_ended(job)) {
        report_end(allocator, instance, job);
    } else if (strcmp(job->state, "PENDING") == 0) {
        char *reason = vk_format("Slurm job %s is pending: %s", job->id, job->reason);
        vk_allocator_pending(allocator, instance,
                             vk_slurm_pending(job, vk_steady_ms() - instance->launched_ms), reason);
        free(reason);
    } else {
        vk_allocator_running(allocator, instance);
    }
}

static void poll_jobs(vk_allocator *allocator)
{
    batch *jobs = allocator->state;
    if (vk_steady_ms() < jobs->next_poll_ms || !jobs->any_tried || !allocator->instances.count)
        return;
    vk_slurm_jobs listed = {0};
    int64_t pause_ms = vk_conf_int(allocator->conf, VK_SET_SLURM_POLL_INTERVAL);
    vk_error err;
    if (vk_slurm_list(jobs->cluster, jobs->name_filter, &listed, &err)) {
        vk_strmap by_id = {0};
        VK_EACH (job, &listed) vk_strmap_put(&by_id, job->id, job);
        VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
            if (!instance->handle) continue;
            const vk_slurm_job *job = vk_strmap_get(&by_id, instance->handle);
            /* That state hides how the job ended, and the driver waits only briefly to hear. */
            if (job && strcmp(job->state, "COMPLETING") == 0)
                pause_ms = VK_MIN(pause_ms, EARLY_POLL_MS);
            update(allocator, instance, job);
        }
        vk_strmap_free(&by_id);
    } else {
        vk_log(VK_LOG_WARN, "%s", err.message);
    }
    VK_VEC_FREE(&listed);
    jobs->next_poll_ms = vk_steady_ms() + pause_ms;
}

static void close_batch(vk_allocator *allocator)
{
    batch *jobs = allocator->state;
    vk_error err;
    if (jobs->any_tried && !vk_slurm_cancel(jobs->cluster, jobs->name_filter, &err))
        vk_log(VK_LOG_WARN, "jobs named %s may be left: %s", jobs->name, err.message);
    if (!jobs->keep_logs) vk_remove_tree(jobs->log_folder, &err);
    free(jobs->log_folder);
    free(jobs->name_filter);
    free(jobs->cluster);
    free(jobs->name);
    free(jobs);
}

const vk_provider vk_slurm_batch = {open_batch, launch, release, poll_jobs, close_batch};
