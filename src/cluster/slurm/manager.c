/* --master slurm, and its cluster mode, where the driver is a batch job. A submission's id is
 * that job's number, followed by @CLUSTER if the user chose among clusters. */
#include "base/io/file.h"
#include "base/os/clock.h"
#include "cluster/environment.h"
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"
#include "fs/fs.h"

#include <stdio.h>

enum launcher { AUTO, SRUN, SBATCH };
enum { RECHECK_MS = 1000 };

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    int64_t launcher = vk_conf_int(host->conf, VK_SET_SLURM_LAUNCHER);
    bool steps = launcher == SRUN || (launcher == AUTO && getenv("SLURM_JOB_ID"));
    return vk_allocator_start(host, steps ? &vk_slurm_steps : &vk_slurm_batch, err);
}

typedef struct job_name {
    char *id;
    char *cluster; /* Or NULL. */
} job_name;

static job_name read_name(const vk_conf *conf, const char *text)
{
    const char *at = strchr(text, '@');
    return (job_name){vk_strndup(text, strcspn(text, "@")),
                      at ? vk_strdup(at + 1) : vk_slurm_clusters(conf)};
}

static void free_name(job_name name)
{
    free(name.id);
    free(name.cluster);
}

static bool find_job(job_name name, vk_slurm_job *job, vk_error *err)
{
    const char *id = name.id;
    if (!*id || id[strspn(id, "0123456789")])
        return vk_fail(err, VK_INVALID, "\"%s\" is not the number of a Slurm job", id);
    if (name.cluster && (strchr(name.cluster, ',') || strcmp(name.cluster, "all") == 0))
        return vk_fail(err, VK_INVALID,
                       "each of the clusters %s may have a job %s; write %s@CLUSTER", name.cluster,
                       id, id);
    vk_slurm_jobs jobs = {0};
    bool ok = vk_slurm_list(name.cluster, id, &jobs, err);
    if (ok && jobs.count)
        *job = jobs.items[0];
    else if (ok || strstr(err->message, "Invalid job id"))
        ok = vk_fail(err, VK_NOT_FOUND, "Slurm knows no job %s; sacct may remember it", id);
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
static bool withdraw(job_name name, const vk_slurm_job *job, vk_error *err)
{
    vk_slurm_cancel(name.cluster, name.id, err);
    return vk_fail(err, VK_INVALID, "the driver cannot start: Slurm job %s is pending: %s", job->id,
                   job->reason);
}

static bool check_start(job_name name, vk_error *err)
{
    vk_slurm_job job;
    for (int64_t age_ms = 0; find_job(name, &job, err); age_ms += RECHECK_MS) {
        vk_pending kind = vk_slurm_pending(&job, age_ms);
        if (kind == VK_PENDING_FATAL) return withdraw(name, &job, err);
        /* Newer versions give no reason until their scheduler has looked at the job. */
        bool judged = strcmp(job.state, "PENDING") != 0 || strcmp(job.reason, "None") != 0;
        if ((judged && kind == VK_PENDING_QUEUED) || age_ms >= VK_SLURM_SETTLING_MS) break;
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

static bool await_end(const vk_conf *conf, job_name name, vk_error *err)
{
    vk_slurm_job job = {0}, shown = {0};
    for (int64_t well_ms = vk_steady_ms(); !vk_slurm_has_ended(&job); shown = job) {
        uv_sleep((unsigned)vk_conf_int(conf, VK_SET_SLURM_POLL_INTERVAL));
        bool found = find_job(name, &job, err);
        bool overdue = vk_steady_ms() - well_ms > vk_conf_int(conf, VK_SET_REFUSAL_TIMEOUT);
        if (!found && (overdue || (err->code != VK_IO && err->code != VK_TIMEOUT))) return false;
        if (!found) continue;
        if (strcmp(job.state, shown.state) != 0) print_job(&job);
        vk_pending kind = vk_slurm_pending(&job, VK_SLURM_SETTLING_MS);
        if (kind == VK_PENDING_QUEUED)
            well_ms = vk_steady_ms();
        else if (overdue || kind == VK_PENDING_FATAL)
            return withdraw(name, &job, err);
    }
    return strcmp(job.state, "COMPLETED") == 0 || fail_as_ended(conf, &job, err);
}

/* The driver runs in the submitter's folder, where no archive is unpacked. So it always takes both
 * Vonk and its Python from the bootstrap's copy, whose bin leads its PATH. */
static void add_driver_command(const vk_submission *submission, vk_conf *conf, vk_strings *command)
{
    bool archived = vk_slurm_add_bootstrap(conf, command);
    size_t vonk_at = command->count;
    vk_remote_driver_command(submission, NULL, VK_SCRIPT_SETTINGS, submission->program, command);
    if (!archived) return;
    command->items[vonk_at][0] = '\0';
    const char *python = vk_environment_python(submission->conf);
    if (python && *python != '/' && !vk_conf_has(conf, VK_SET_DRIVER_PYTHON))
        vk_conf_set(conf, vk_settings[VK_SET_DRIVER_PYTHON].key, vk_fs_name(python));
}

static char *submit_driver(const vk_submission *submission, char **cluster, vk_error *err)
{
    vk_conf conf = {0};
    vk_buf script = {0};
    vk_strings command = {0};
    vk_remote_driver_conf(submission, &conf);
    vk_conf_set(&conf, vk_settings[VK_SET_SLURM_LAUNCHER].key, "sbatch");
    vk_conf_set(&conf, VK_SLURM_SUBMITTED, "true");
    add_driver_command(submission, &conf, &command);
    vk_remote_driver_script(&conf, &script);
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
    char *id = has_folder ? vk_slurm_submit(&conf, &request, cluster, err) : NULL;
    vk_strings_free(&command);
    vk_buf_free(&script);
    vk_conf_free(&conf);
    return id;
}

static bool submit(const vk_submission *submission, vk_error *err)
{
    const vk_conf *conf = submission->conf;
    job_name name = {0};
    name.id = submit_driver(submission, &name.cluster, err);
    bool ok = name.id && check_start(name, err);
    if (ok)
        printf("Submitted as %s%s%s\n", name.id, name.cluster ? "@" : "",
               name.cluster ? name.cluster : "");
    fflush(stdout);
    ok = ok && (!vk_conf_bool(conf, VK_SET_SLURM_WAIT) || await_end(conf, name, err));
    free_name(name);
    return ok;
}

static bool kill_driver(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)master;
    job_name name = read_name(conf, id);
    vk_slurm_job job;
    char *executors = vk_format("--name=" VK_SLURM_EXECUTORS_OF, name.id);
    bool ok = find_job(name, &job, err) && vk_slurm_cancel(name.cluster, name.id, err) &&
              vk_slurm_cancel(name.cluster, executors, err);
    if (ok && vk_slurm_has_ended(&job))
        print_job(&job);
    else if (ok)
        printf("Killed %s\n", id);
    free(executors);
    free_name(name);
    return ok;
}

static bool show_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)master;
    job_name name = read_name(conf, id);
    vk_slurm_job job;
    bool ok = find_job(name, &job, err);
    if (ok) print_job(&job);
    free_name(name);
    return ok;
}

const vk_manager vk_manager_slurm = {"slurm",
                                     start,
                                     submit,
                                     kill_driver,
                                     show_status,
                                     .needs_supervisor = true,
                                     .in_users_folder = true};
