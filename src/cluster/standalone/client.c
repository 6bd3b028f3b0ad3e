#include "cluster/standalone/client.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "cluster/standalone/upload.h"
#include "fs/fs.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BRIEF_WATCH_MS = 5000, /* SUB-5 */
    FIRST_PAUSE_MS = 10,
    LONGEST_PAUSE_MS = 250,
    OUTAGE_MS = 10 * 60 * 1000,
};

static bool is_in(const char *text, const char *const *choices)
{
    while (*choices && strcmp(text, *choices) != 0) choices++;
    return *choices != NULL;
}

/* Spark's own variables, but for those that describe this machine. */
static void copy_environment(vk_conf *environment)
{
    static const char *const local[] = {"SPARK_HOME",           "SPARK_CONF_DIR",
                                        "SPARK_LOCAL_IP",       "SPARK_LOCAL_DIRS",
                                        "SPARK_LOCAL_HOSTNAME", NULL};
    for (char **variable = environ; *variable; variable++) {
        const char *equals = strchr(*variable, '=');
        if (!equals || !vk_starts_with(*variable, "SPARK_")) continue;
        char *name = vk_strndup(*variable, (size_t)(equals - *variable));
        if (!is_in(name, local)) vk_conf_set(environment, name, equals + 1);
        free(name);
    }
}

static void make_plan(const vk_submission *submission, vk_driver_plan *plan)
{
    plan->program = vk_strdup(submission->program);
    plan->proxy_user = vk_strdup(submission->proxy_user);
    for (size_t i = 0; i < submission->argument_count; i++)
        VK_PUSH(&plan->arguments, vk_strdup(submission->arguments[i]));
    vk_conf_merge(&plan->conf, submission->conf);
    copy_environment(&plan->environment);
}

/* REST carries no files, so workers must find them at the same paths. */
static bool prepare_for_rest(const vk_session *session, vk_driver_plan *plan, vk_error *err)
{
    if (!vk_conf_has(&plan->conf, VK_SET_REST_ENABLED) ||
        !vk_conf_bool(&plan->conf, VK_SET_REST_ENABLED))
        return vk_fail(
            err, VK_INVALID,
            "%s is the master's REST port, which uploads no files; give its RPC port, or "
            "--conf spark.master.rest.enabled=true if workers can read them",
            session->address);
    if (!vk_fs_local_path(plan->program)) return true;
    char *qualified = vk_fs_qualify(&plan->conf, plan->program, err);
    free(plan->program);
    plan->program = qualified;
    return qualified != NULL;
}

static void print_status(const vk_submission_status *report)
{
    printf("State of %s is %s\n", report->id, report->state);
    if (report->worker_id)
        printf("  worker: %s (%s)\n", report->worker_id,
               report->worker_address ? report->worker_address : "?");
    if (report->message)
        printf("  %s: %s\n", strcmp(report->state, "SUBMITTED") == 0 ? "waiting" : "reason",
               report->message);
    if (report->successor) printf("  relaunched as: %s\n", report->successor);
    fflush(stdout);
}

/* Rides out a change of master. */
static bool ask_patiently(vk_session *session, const char *id, vk_submission_status *report,
                          vk_error *err)
{
    int64_t started_ms = vk_steady_ms();
    while (!vk_session_status(session, id, report, err)) {
        if (err->code == VK_INVALID && !vk_ends_with(err->message, "not ALIVE")) return false;
        do {
            if (vk_steady_ms() - started_ms >= OUTAGE_MS) return false;
            poll(NULL, 0, LONGEST_PAUSE_MS);
        } while (!vk_session_find_master(session, true, err));
    }
    return true;
}

static bool is_active(const vk_submission_status *report)
{
    return is_in(report->state, (const char *[]){"SUBMITTED", "RUNNING", "UNKNOWN", NULL});
}

static bool fail_with(const vk_submission_status *report, vk_error *err)
{
    return vk_fail(err, VK_JOB, "%s ended as %s%s%s", report->id, report->state,
                   report->message ? ": " : "", report->message ? report->message : "");
}

/* The submission stands, whatever becomes of the master meanwhile. */
static bool watch_briefly(vk_session *session, const char *id, vk_error *err)
{
    int64_t deadline_ms = vk_steady_ms() + BRIEF_WATCH_MS;
    vk_backoff backoff = {FIRST_PAUSE_MS, LONGEST_PAUSE_MS};
    vk_submission_status report;
    while (vk_session_status(session, id, &report, err)) {
        int64_t left_ms = deadline_ms - vk_steady_ms();
        if (!is_active(&report) || report.unsatisfiable || left_ms <= 0) {
            print_status(&report);
            return strcmp(report.state, "ERROR") != 0 || fail_with(&report, err);
        }
        poll(NULL, 0, (int)vk_backoff_next(&backoff));
    }
    vk_log(VK_LOG_WARN, "%s was submitted, but its state is unknown: %s", id, err->message);
    return true;
}

/* Follows relaunches, and so replaces `*id`. */
static bool wait_for_end(vk_session *session, char **id, vk_error *err)
{
    vk_submission_status report;
    for (vk_backoff backoff = {FIRST_PAUSE_MS, LONGEST_PAUSE_MS};
         ask_patiently(session, *id, &report, err); poll(NULL, 0, (int)vk_backoff_next(&backoff))) {
        if (is_active(&report)) continue;
        print_status(&report);
        if (!report.successor)
            return strcmp(report.state, "FINISHED") == 0 || fail_with(&report, err);
        free(*id);
        *id = vk_strdup(report.successor);
    }
    return vk_error_wrap(err, "%s was submitted, but its state is unknown", *id);
}

bool vk_standalone_submit(const vk_submission *submission, vk_error *err)
{
    vk_session session = {0};
    vk_driver_plan plan = {0};
    vk_submission_status report;
    make_plan(submission, &plan);
    bool ok = vk_session_open(&session, submission->conf, submission->master, err) &&
              vk_session_find_master(&session, true, err) &&
              (session.wire ? vk_upload_files(&session, &plan, err)
                            : prepare_for_rest(&session, &plan, err)) &&
              vk_session_submit(&session, &plan, &report, err);
    if (ok) {
        printf("Driver successfully submitted as %s\n", report.id);
        fflush(stdout);
        if (report.unsatisfiable) vk_log(VK_LOG_WARN, "%s waits: %s", report.id, report.message);
        char *id = vk_strdup(report.id);
        ok = vk_conf_bool(submission->conf, VK_SET_STANDALONE_WAIT)
                 ? wait_for_end(&session, &id, err)
                 : watch_briefly(&session, id, err);
        free(id);
    }
    vk_driver_plan_free(&plan);
    vk_session_close(&session);
    return ok;
}

bool vk_standalone_kill(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    vk_session session = {0};
    bool ok = vk_session_open(&session, conf, master, err) &&
              vk_session_find_master(&session, true, err) && vk_session_kill(&session, id, err);
    if (ok) printf("Kill request for %s submitted\n", id);
    vk_session_close(&session);
    return ok;
}

bool vk_standalone_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    vk_session session = {0};
    vk_submission_status report;
    bool ok = vk_session_open(&session, conf, master, err) &&
              vk_session_find_master(&session, true, err) &&
              vk_session_status(&session, id, &report, err);
    if (ok) print_status(&report);
    vk_session_close(&session);
    return ok;
}

bool vk_standalone_state(const vk_conf *conf, const char *master, vk_buf *json, vk_error *err)
{
    vk_session session = {0};
    vk_cluster_message answer;
    bool ok = vk_session_open(&session, conf, master, err) &&
              vk_session_find_master(&session, false, err);
    if (ok && !session.wire)
        ok = vk_fail(err, VK_INVALID, "%s is the master's REST port; give its RPC port",
                     session.address);
    ok = ok && vk_session_ask(&session, &(vk_cluster_message){VK_CLUSTER_ASK_STATE},
                              VK_CLUSTER_STATE, &answer, err);
    if (ok) vk_buf_put(json, answer.bytes.data, answer.bytes.size);
    vk_session_close(&session);
    return ok;
}
