/* --master slurm, and its cluster mode, where the driver is a batch job. */
#include "base/file.h"
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

#include <stdio.h>

enum launcher { AUTO, SRUN, SBATCH };
static const double overhead_factor = 0.1;

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    int64_t launcher = vk_conf_int(host->conf, VK_SET_SLURM_LAUNCHER);
    bool steps = launcher == SRUN || (launcher == AUTO && getenv("SLURM_JOB_ID"));
    return vk_fleet_start(host, steps ? &vk_slurm_steps : &vk_slurm_batch, err);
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

static bool await_end(const vk_conf *conf, const char *id, vk_error *err)
{
    vk_slurm_job job = {0}, shown = {0};
    while (!vk_slurm_has_ended(&job)) {
        uv_sleep((unsigned)vk_conf_int(conf, VK_SET_SLURM_POLL_INTERVAL));
        if (!find_job(id, &job, err) && err->code != VK_IO && err->code != VK_TIMEOUT) return false;
        if (strcmp(job.state, shown.state) != 0) print_job(&job);
        shown = job;
    }
    return strcmp(job.state, "COMPLETED") == 0 ||
           vk_fail(err, VK_JOB, "the driver ended as %s; its output is in slurm-%s.out", job.state,
                   id);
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
    vk_slurm_request request = {
        .name = vk_conf_text(&conf, VK_SET_APP_NAME),
        .shape = &(vk_executor_demand){.cores = (uint32_t)vk_conf_int(&conf, VK_SET_DRIVER_CORES)},
        .memory_mib = vk_remote_memory_mib(&conf, vk_conf_int(&conf, VK_SET_DRIVER_MEMORY),
                                           VK_SET_DRIVER_OVERHEAD, overhead_factor),
        .log_folder = vk_conf_text(&conf, VK_SET_SLURM_LOG_DIR),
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
    if (!vk_remote_check_unsupervised(submission, err)) return false;
    char *id = submit_driver(submission, err);
    if (!id) return false;
    printf("Submitted as %s\n", id);
    fflush(stdout);
    bool ok =
        !vk_conf_bool(submission->conf, VK_SET_SLURM_WAIT) || await_end(submission->conf, id, err);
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
    if (ok) printf("Killed %s\n", id);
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

const vk_manager vk_manager_slurm = {"slurm", start, submit, kill_driver, show_status};
