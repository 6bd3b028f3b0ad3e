/* Running Slurm's commands and reading what they print. */
#include "base/backoff.h"
#include "base/conf/launch.h"
#include "base/io/file.h"
#include "base/os/clock.h"
#include "cluster/environment.h"
#include "cluster/remote.h"
#include "cluster/slurm/slurm.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COMMAND_TIMEOUT_MS = 60000, PATIENCE_MS = 15000, FIRST_PAUSE_MS = 250 };

bool vk_slurm_add_options(const vk_conf *conf, const vk_executor_demand *shape, vk_strings *words,
                          vk_error *err)
{
    VK_PUSH(words, vk_strdup("--nodes=1"));
    VK_PUSH(words, vk_strdup("--ntasks=1"));
    VK_PUSH(words, vk_strdup("--export=ALL"));
    if (shape) VK_PUSH(words, vk_format("--cpus-per-task=%u", shape->cores));
    vk_buf list = {0};
    for (size_t i = 0; shape && i < shape->resource_count; i++)
        vk_buf_printf(&list, ",%s:%u", shape->resources[i].name, shape->resources[i].amount);
    if (list.size) VK_PUSH(words, vk_format("--gres=%s", vk_buf_text(&list) + 1));
    vk_buf_free(&list);
    const char *more = vk_conf_text(conf, VK_SET_SLURM_OPTIONS);
    return !more || vk_split_words(more, words, err) ||
           vk_error_wrap(err, "%s", vk_settings[VK_SET_SLURM_OPTIONS].key);
}

bool vk_slurm_add_bootstrap(const vk_conf *conf, vk_strings *words)
{
    char *archive = vk_environment_archive(conf);
    bool is_path = archive && *archive == '/';
    if (is_path) vk_environment_bootstrap(archive, words);
    free(archive);
    return is_path;
}

/* The last value of an option, written in any of getopt's ways, or NULL. A long name may be cut
 * short, down to `stem`. */
static const char *last_value(const vk_strings *words, const char *letter, const char *name,
                              const char *stem)
{
    const char *value = NULL;
    VK_EACH (word, words) {
        const char *next = word == &VK_LAST(words) ? NULL : word[1];
        size_t length = strcspn(*word, "=");
        if (vk_starts_with(*word, letter))
            value = (*word)[strlen(letter)] ? *word + strlen(letter) : next;
        else if (vk_starts_with(*word, stem) && strncmp(*word, name, length) == 0)
            value = (*word)[length] ? *word + length + 1 : next;
    }
    return value;
}

char *vk_slurm_clusters(const vk_conf *conf)
{
    vk_strings words = {0};
    const char *more = vk_conf_text(conf, VK_SET_SLURM_OPTIONS);
    if (more) vk_split_words(more, &words, &(vk_error){0}); /* A submission reports it. */
    const char *chosen = last_value(&words, "-M", "--clusters", "--cluster");
    if (!chosen) chosen = getenv("SLURM_CLUSTERS");
    if (!chosen) chosen = getenv("SBATCH_CLUSTERS");
    char *clusters = chosen && *chosen ? vk_strdup(chosen) : NULL;
    vk_strings_free(&words);
    return clusters;
}

static bool is_dropped(const char *variable)
{
    static const char *const prefixes[] = {
        "SBATCH_ARRAY_INX", "SBATCH_WAIT",    "SCANCEL_",       "SLURM_CPU_BIND",
        "SLURM_CPUS_PER_",  "SLURM_DIST",     "SLURM_EXACT",    "SLURM_EXCLUSIVE",
        "SLURM_GPU_BIND",   "SLURM_GPUS",     "SLURM_MEM_PER_", "SLURM_NPROCS",
        "SLURM_NTASKS",     "SLURM_TRES_",    "SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME",
        "SQUEUE_",          "SRUN_CPUS_PER_", VK_ENV_SUBMITTED,
    };
    for (size_t i = 0; i < VK_COUNT(prefixes); i++)
        if (vk_starts_with(variable, prefixes[i])) return true;
    return false;
}

vk_strings vk_slurm_environment(const char *app_key)
{
    vk_strings changes = {0};
    for (char **entry = environ; *entry; entry++)
        if (is_dropped(*entry)) VK_PUSH(&changes, vk_strndup(*entry, strcspn(*entry, "=")));
    if (app_key) VK_PUSH(&changes, vk_format(VK_ENV_APP_KEY "=%s", app_key));
    VK_PUSH(&changes, NULL);
    return changes;
}

/* A command that ran and said no gives VK_INVALID, unless its words say that waiting may help. */
static bool run_once(const vk_process_options *options, vk_buf *out, vk_error *err)
{
    out->size = 0;
    if (vk_process_run(options, COMMAND_TIMEOUT_MS, out, err)) return true;
    if (err->code == VK_TIMEOUT || strstr(err->message, "timed out"))
        err->code = VK_TIMEOUT;
    else if (strstr(err->message, "Unable to contact") || strstr(err->message, "temporarily"))
        err->code = VK_IO;
    else if (strstr(err->message, "SubmitJob")) /* As in QOSMaxSubmitJobPerUserLimit. */
        err->code = VK_LIMIT;
    else
        err->code = VK_INVALID;
    return false;
}

/* A job whose submission timed out may exist all the same, so that is not repeated here. */
static bool run(const char *const *argv, const char *app_key, int script_fd, vk_buf *out,
                vk_error *err)
{
    vk_strings changes = vk_slurm_environment(app_key);
    vk_process_options options = {argv, (const char *const *)changes.items, .passed_fd = script_fd};
    int64_t give_up_ms = vk_steady_ms() + PATIENCE_MS;
    bool ok;
    for (vk_backoff backoff = {FIRST_PAUSE_MS, PATIENCE_MS};
         !(ok = run_once(&options, out, err));) {
        int64_t pause_ms = vk_backoff_next(&backoff);
        bool again = err->code == VK_IO || (err->code == VK_TIMEOUT && !script_fd);
        if (!again || vk_steady_ms() + pause_ms > give_up_ms) break;
        uv_sleep((unsigned)pause_ms);
    }
    vk_strings_free(&changes);
    return ok;
}

long vk_slurm_release_year(void)
{
    vk_buf out = {0};
    run((const char *[]){"srun", "--version", NULL}, NULL, 0, &out, &(vk_error){0});
    const char *number = strrchr(vk_buf_text(&out), ' '); /* As in "slurm-wlm 22.05.8". */
    long year = number ? strtol(number, NULL, 10) : 0;
    vk_buf_free(&out);
    return year;
}

/* sbatch expands % in the name of the output file. */
static char *output_option(const char *folder)
{
    vk_buf option = {0};
    vk_buf_puts(&option, "--output=");
    for (const char *at = folder ? folder : "."; *at; at++) {
        if (*at == '%') vk_buf_puts(&option, "%");
        vk_buf_put(&option, at, 1);
    }
    vk_buf_puts(&option, "/slurm-%j.out");
    return vk_buf_take_text(&option);
}

/* Only the last --exclude counts, so it names the user's nodes too. */
static void add_exclusions(const vk_executor_demand *shape, vk_strings *words)
{
    const char *own = last_value(words, "-x", "--exclude", "--exclud");
    vk_buf option = {0};
    vk_buf_printf(&option, "--exclude=%s", own ? own : "");
    for (size_t i = 0; i < shape->excluded_host_count; i++)
        vk_buf_printf(&option, "%s%s", i || (own && *own) ? "," : "", shape->excluded_hosts[i]);
    VK_PUSH(words, vk_buf_take_text(&option));
}

static bool sbatch_words(const vk_conf *conf, const vk_slurm_request *request, vk_strings *words,
                         vk_error *err)
{
    const char *partition = vk_conf_text(conf, VK_SET_QUEUE);
    VK_PUSH(words, vk_strdup("sbatch"));
    VK_PUSH(words, vk_strdup("--parsable"));
    VK_PUSH(words, vk_strdup(request->requeue ? "--requeue" : "--no-requeue"));
    VK_PUSH(words, output_option(request->log_folder));
    if (partition) VK_PUSH(words, vk_format("--partition=%s", partition));

    /* Slurm refuses two ways of asking for memory, so the user's own replaces ours. */
    const char *more = vk_conf_text(conf, VK_SET_SLURM_OPTIONS);
    if (!more || !strstr(more, "--mem-per-"))
        VK_PUSH(words, vk_format("--mem=%" PRId64 "M", request->memory_mib));
    if (!vk_slurm_add_options(conf, request->shape, words, err)) return false;
    if (request->shape->excluded_host_count) add_exclusions(request->shape, words);
    if (request->cluster) VK_PUSH(words, vk_format("--clusters=%s", request->cluster));
    VK_PUSH(words, vk_format("--job-name=%s", request->name)); /* Last, as we find jobs by it. */
    VK_PUSH(words, vk_format("/dev/fd/%d", VK_PASSED_FD));
    VK_EACH (word, request->arguments) VK_PUSH(words, vk_strdup(*word));
    VK_PUSH(words, NULL);
    return true;
}

char *vk_slurm_submit(const vk_conf *conf, const vk_slurm_request *request, char **cluster,
                      vk_error *err)
{
    vk_strings words = {0};
    vk_buf out = {0};
    char *id = NULL;
    int script = vk_memory_file(request->script, err);
    if (script >= 0 && sbatch_words(conf, request, &words, err) &&
        run((const char *const *)words.items, request->app_key, script, &out, err)) {
        /* The last line is "ID" or "ID;CLUSTER". A site's own notices may come before it. */
        out.size = out.size && out.data[out.size - 1] == '\n' ? out.size - 1 : out.size;
        const char *text = vk_buf_text(&out), *line = strrchr(text, '\n');
        line = line ? line + 1 : text;
        size_t digits = strspn(line, "0123456789");
        if (digits && (!line[digits] || line[digits] == ';'))
            id = vk_strndup(line, digits);
        else
            vk_fail(err, VK_INVALID, "sbatch printed \"%s\" in place of a job's id", line);
        if (id && line[digits]) {
            free(*cluster);
            *cluster = vk_strdup(line + digits + 1);
        }
    }
    if (script >= 0) close(script);
    vk_buf_free(&out);
    vk_strings_free(&words);
    return id;
}

/* Without --user or --jobs, squeue loads the table of all the site's jobs. */
static bool run_on_jobs(const char *const *command, const char *id_option, const char *cluster,
                        const char *which, vk_buf *out, vk_error *err)
{
    vk_strings words = {0};
    for (; *command; command++) VK_PUSH(&words, vk_strdup(*command));
    if (cluster) VK_PUSH(&words, vk_format("--clusters=%s", cluster));
    bool is_id = which && *which != '-';
    if (!is_id) VK_PUSH(&words, vk_format("--user=%u", (unsigned)getuid()));
    if (which) VK_PUSH(&words, vk_format("%s%s", is_id ? id_option : "", which));
    VK_PUSH(&words, NULL);
    bool ok = run((const char *const *)words.items, NULL, 0, out, err);
    vk_strings_free(&words);
    return ok;
}

bool vk_slurm_cancel(const char *cluster, const char *which, vk_error *err)
{
    vk_buf out = {0};
    bool ok =
        run_on_jobs((const char *[]){"scancel", "--quiet", NULL}, "", cluster, which, &out, err);
    vk_buf_free(&out);
    return ok;
}

static void take_field(const char **line, char *into, size_t room)
{
    size_t size = strcspn(*line, "|");
    vk_bytes field = vk_trim((vk_bytes){(const uint8_t *)*line, size});
    snprintf(into, room, "%.*s", (int)VK_MIN(field.size, room), (const char *)field.data);
    *line += size + ((*line)[size] == '|');
}

/* "CODE:SIGNAL" since Slurm 23.02, and before that the status as wait() gives it. A job that has
 * none leaves the field empty. */
static vk_exit read_exit(char *field)
{
    char *colon = strchr(field, ':');
    int64_t number, signal;
    if (colon) *colon = '\0';
    if (!vk_parse_int(field, &number) || (colon && !vk_parse_int(colon + 1, &signal)))
        return (vk_exit){-1, 0};
    if (colon) return signal ? (vk_exit){-1, (int)signal} : vk_remote_exit((int)number);
    int status = (int)number;
    return WIFSIGNALED(status) ? (vk_exit){-1, WTERMSIG(status)}
                               : vk_remote_exit(WEXITSTATUS(status));
}

/* Other lines, such as the name of a cluster or a site's notices, are passed over. */
void vk_slurm_parse_jobs(const char *listing, vk_slurm_jobs *out)
{
    vk_strings lines = {0};
    vk_split(listing, '\n', &lines);
    VK_EACH (line, &lines) {
        vk_slurm_job job;
        char exit_code[32];
        const char *at = *line;
        take_field(&at, job.id, sizeof job.id);
        take_field(&at, job.state, sizeof job.state);
        take_field(&at, exit_code, sizeof exit_code);
        take_field(&at, job.node, sizeof job.node);
        take_field(&at, job.reason, sizeof job.reason);
        if (!isdigit((unsigned char)*job.id) || !*job.state) continue;
        job.exit = read_exit(exit_code);
        VK_PUSH(out, job);
    }
    vk_strings_free(&lines);
}

bool vk_slurm_list(const char *cluster, const char *which, vk_slurm_jobs *out, vk_error *err)
{
    static const char format[] = "--Format=JobID:|,State:|,exit_code:|,NodeList:|,Reason:|";
    const char *argv[] = {"squeue", "--noheader", "--all", "--states=all", format, NULL};
    vk_buf listing = {0};
    bool ok = run_on_jobs(argv, "--jobs=", cluster, which, &listing, err);
    if (ok) vk_slurm_parse_jobs(vk_buf_text(&listing), out);
    vk_buf_free(&listing);
    return ok;
}

bool vk_slurm_find_gpus(const char *job_id, vk_conf *by_node, vk_error *err)
{
    const char *argv[] = {"scontrol", "--details", "show", "job", job_id, NULL};
    vk_buf details = {0};
    bool ok = run(argv, NULL, 0, &details, err);
    if (ok) vk_slurm_parse_gpus(vk_buf_text(&details), job_id, by_node);
    vk_buf_free(&details);
    return ok;
}

bool vk_slurm_has_ended(const vk_slurm_job *job)
{
    static const char *const states[] = {
        "BOOT_FAIL", "CANCELLED",     "COMPLETED", "DEADLINE", "FAILED",
        "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REVOKED",  "TIMEOUT",
    };
    for (size_t i = 0; i < VK_COUNT(states); i++)
        if (strcmp(job->state, states[i]) == 0) return true;
    return false;
}

static bool holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts)) parts++;
    return *parts != NULL;
}

/* Slurm keeps a job waiting for ever when it asks for more than one job may have, or when a budget
 * of minutes is spent. Its other limits are on what runs at one time, and free up. */
vk_pending vk_slurm_pending(const vk_slurm_job *job, int64_t age_ms)
{
    static const char *const never[] = {"BadConstraints",
                                        "PartitionConfig",
                                        "PartitionTimeLimit",
                                        "InvalidQOS",
                                        "NotAllowed",
                                        "PerJob",
                                        "PerNode",
                                        "QOSMin",
                                        "MaxMemPerLimit",
                                        NULL};
    static const char *const not_now[] = {"Partition", "requeued held", "Minutes",
                                          "GrpWall",   "QOSTimeLimit",  "AssociationTimeLimit",
                                          NULL};
    if (strcmp(job->state, "PENDING") != 0 || strstr(job->reason, "RunMinutes"))
        return VK_PENDING_QUEUED;
    bool vague = age_ms < VK_SLURM_SETTLING_MS && strcmp(job->reason, "PartitionConfig") == 0;
    if (!vague && holds_any(job->reason, never)) return VK_PENDING_FATAL;
    return holds_any(job->reason, not_now) ? VK_PENDING_REFUSED : VK_PENDING_QUEUED;
}

bool vk_slurm_add_log_tail(const char *log_folder, const char *id, vk_buf *out)
{
    char *path = vk_format("%s/slurm-%s.out", log_folder ? log_folder : ".", id);
    vk_buf words = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        vk_remote_log_tail(fd, &words);
        close(fd);
    }
    bool any = words.size > 0;
    if (any) vk_buf_printf(out, "; %s ends: %s", path, vk_buf_text(&words));
    vk_buf_free(&words);
    free(path);
    return any;
}
