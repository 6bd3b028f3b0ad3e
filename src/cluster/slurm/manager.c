/* --master slurm, and its cluster mode, where the driver is a batch job. */
#include "base/io/file.h"
#include "base/os/clock.h"
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

#include <stdio.h>

enum launcher { AUTO, SRUN, SBATCH };
enum { RECHECK_MS = 1000 };

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    int64_t launcher = vk_conf_int(host->conf, VK_SET_SLURM_LAUNCHER);
    bool steps = launcher == SRUN || (launcher == AUTO && getenv("SLURM_JOB_ID"));
    return vk_allocator_start(host, steps ? &vk_slurm_steps : &vk_slurm_batch, err);
}

static bool find_job(const char *id, vk_slurm_job *job, vk_error *err)
{
    if (!*id || id[strspn(id, "0123456789")])
        return vk_fail(err, VK_INVALID, "\"%s\" is not the number of a Slurm job", id);
    vk_slurm_jobs jobs = {0};
    char *filter = vk_format("--jobs=%s", id);
    bool ok = vk_slurm_list(filter, &jobs, err);
    if (ok && jobs.count)
        *job = jobs.items[0];
    else if (ok || strstr(err->message, "Invalid job id"))
        ok = vk_fail(err, VK_NOT_FOUND, "Slurm knows no job %s; sacct may remember it", id);
    free(filter);
    VK_VEC_FREE(&jobs);
    return ok;
}

static void print_job(const vk_slurm_job *job)
{
    printf("Driver %s is %s", job->id, job->state);
    if (*job->node) printf(" on %s", job->node);
    if (strcmp(job->state, "PENDING") == 0) printf(" (%s)", job->reason);
    if (strcmp(job->state, "FAILED") == 0) printf(": it %s", vk_exit_describe(job->exit).text);
    putchar('\n');
    fflush(stdout);
}

/* A driver that cannot start is cancelled, so that it does not run later, when nobody expects it.
 */
static bool withdraw(const vk_slurm_job *job, vk_error *err)
{
    vk_slurm_cancel(job->id, err);
    return vk_fail(err, VK_INVALID, "the driver cannot start: Slurm job %s is pending: %s", job->id,
                   job->reason);
}

static bool check_start(const char *id, vk_error *err)
{
    vk_slurm_job job;
    for (int64_t age_ms = 0; find_job(id, &job, err); age_ms += RECHECK_MS) {
        vk_pending kind = vk_slurm_pending(&job, age_ms);
        if (kind == VK_PENDING_FATAL) return withdraw(&job, err);
        if (kind == VK_PENDING_QUEUED || age_ms >= VK_SLURM_SETTLING_MS) break;
        uv_sleep(RECHECK_MS);
    }
    return true;
}

static bool fail_as_ended(const vk_conf *conf, const vk_slurm_job *job, vk_error *err)
{
    vk_buf words = {0};
    vk_slurm_add_log_tail(vk_conf_text(conf, VK_SET_SLURM_LOG_DIR), job->id, &words);
    vk_fail(err, VK_JOB, "the driver ended as %s%s", job->state, vk_buf_text(&words));
    vk_buf_free(&words);
    return false;
}

static bool await_end(const vk_conf *conf, const char *id, vk_error *err)
{
    vk_slurm_job job = {0}, shown = {0};
    for (int64_t well_ms = vk_steady_ms(); !vk_slurm_has_ended(&job); shown = job) {
        uv_sleep((unsigned)vk_conf_int(conf, VK_SET_SLURM_POLL_INTERVAL));
        bool found = find_job(id, &job, err);
        bool overdue = vk_steady_ms() - well_ms > vk_conf_int(conf, VK_SET_REFUSAL_TIMEOUT);
        if (!found && (overdue || (err->code != VK_IO && err->code != VK_TIMEOUT))) return false;
        if (!found) continue;
        if (strcmp(job.state, shown.state) != 0) print_job(&job);
        vk_pending kind = vk_slurm_pending(&job, VK_SLURM_SETTLING_MS);
        if (kind == VK_PENDING_QUEUED)
            well_ms = vk_steady_ms();
        else if (overdue || kind == VK_PENDING_FATAL)
            return withdraw(&job, err);
    }
    return strcmp(job.state, "COMPLETED") == 0 || fail_as_ended(conf, &job, err);
}

static char *submit_driver(const vk_submission *submission, vk_error *err)
{
    vk_conf conf = {0};
    vk_buf script = {0};
    vk_strings command = {0};
    vk_remote_driver_conf(submission, &conf);
    vk_conf_set(&conf, vk_settings[VK_SET_SLURM_LAUNCHER].key, "sbatch");
    vk_conf_set(&conf, VK_SLURM_SUBMITTED, "true");
    vk_remote_driver_script(&conf, &script);
    vk_remote_driver_command(submission, NULL, VK_SCRIPT_SETTINGS, submission->program, &command);
    vk_executor_demand shape = vk_remote_driver_shape(&conf);
    vk_slurm_request request = {
        .name = vk_conf_text(&conf, VK_SET_APP_NAME),
        .shape = &shape,
        .memory_mib = vk_driver_total_mib(&conf),
        .log_folder = vk_conf_text(&conf, VK_SET_SLURM_LOG_DIR),
        .requeue = vk_conf_bool(&conf, VK_SET_SUPERVISE),
        .script = vk_buf_bytes(&script),
        .arguments = &command,
    };
    bool has_folder = !request.log_folder || vk_make_folders(request.log_folder, 0700, err);
    char *id = has_folder ? vk_slurm_submit(&conf, &request, err) : NULL;
    vk_strings_free(&command);
    vk_buf_free(&script);
    vk_conf_free(&conf);
    return id;
}

static bool submit(const vk_submission *submission, vk_error *err)
{
    const vk_conf *conf = submission->conf;
    char *id = submit_driver(submission, err);
    bool ok = id && check_start(id, err);
    if (ok) printf("Submitted as %s\n", id);
    fflush(stdout);
    ok = ok && (!vk_conf_bool(conf, VK_SET_SLURM_WAIT) || await_end(conf, id, err));
    free(id);
    return ok;
}

static bool kill_driver(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)conf, (void)master;
    vk_slurm_job job;
    char *executors = vk_format("--name=" VK_SLURM_EXECUTORS_OF, id);
    bool ok =
        find_job(id, &job, err) && vk_slurm_cancel(id, err) && vk_slurm_cancel(executors, err);
    if (ok && vk_slurm_has_ended(&job))
        print_job(&job);
    else if (ok)
        printf("Killed %s\n", id);
    free(executors);
    return ok;
}

static bool show_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)conf, (void)master;
    vk_slurm_job job;
    if (!find_job(id, &job, err)) return false;
    print_job(&job);
    return true;
}

const vk_manager vk_manager_slurm = {"slurm",
                                     start,
                                     submit,
                                     kill_driver,
                                     show_status,
                                     .needs_supervisor = true,
                                     .in_users_folder = true};
