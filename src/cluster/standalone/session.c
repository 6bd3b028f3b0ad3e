#include "cluster/standalone/session.h"

#include "base/os/clock.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "cluster/standalone/rest.h"

#include <poll.h>

enum { RETRY_PAUSE_MS = 100 };

/* RPC */

static bool receive(vk_session *session, vk_cluster_type expected, vk_cluster_message *answer,
                    vk_error *err)
{
    vk_frame frame;
    vk_arena_reset(&session->arena);
    if (!vk_wire_receive(session->wire, &frame, err) ||
        !vk_cluster_decode(frame.type, frame.payload, &session->arena, answer, err))
        return false;
    if (answer->type == VK_CLUSTER_WELCOME && expected != VK_CLUSTER_WELCOME) /* It was elected. */
        return receive(session, expected, answer, err);
    if (answer->type == VK_CLUSTER_REFUSED) return vk_fail(err, VK_INVALID, "%s", answer->text);
    return answer->type == expected ||
           vk_fail(err, VK_CORRUPT, "%s sent a message out of turn", session->address);
}

bool vk_session_send(vk_session *session, const vk_cluster_message *message, vk_error *err)
{
    vk_cluster_encode(message, vk_wire_begin(session->wire, (uint8_t)message->type));
    vk_wire_end(session->wire);
    if (vk_wire_flush(session->wire, err)) return true;
    /* A master that hangs up has said why. */
    vk_cluster_message answer;
    vk_error reason;
    if (err->code == VK_CANCELLED && !receive(session, VK_CLUSTER_REFUSED, &answer, &reason) &&
        reason.code == VK_INVALID)
        *err = reason;
    return false;
}

bool vk_session_ask(vk_session *session, const vk_cluster_message *question,
                    vk_cluster_type expected, vk_cluster_message *answer, vk_error *err)
{
    return vk_session_send(session, question, err) && receive(session, expected, answer, err);
}

static bool ask_about_driver(vk_session *session, vk_cluster_message question,
                             vk_submission_status *report, vk_error *err)
{
    vk_cluster_message answer;
    if (!vk_session_ask(session, &question, VK_CLUSTER_DRIVER_STATE, &answer, err)) return false;
    *report = (vk_submission_status){answer.id,
                                     vk_run_state_name(answer.state),
                                     answer.location.worker_id,
                                     answer.location.worker_address,
                                     answer.location.successor,
                                     answer.text,
                                     answer.flag};
    return true;
}

/* REST */

/* NULL unless the answer is one of the protocol's, or the HTTP server's refusal. */
static const vk_json *call_rest(vk_session *session, const char *method, const char *route,
                                const char *id, vk_bytes body, vk_error *err)
{
    vk_key_text token;
    if (!vk_access_token(&session->access, &token, err)) return NULL;
    vk_buf url = {0};
    vk_buf_printf(&url, "http://%s/v1/submissions/%s", session->address, route);
    vk_url_escape(&url, id, "");
    char *authorization = vk_format("Authorization: Bearer %s", token.text);
    vk_http_request request = {
        method, vk_buf_text(&url),
        (const char *[]){"Content-Type: application/json", authorization, NULL}, body,
        session->timeout_ms};
    vk_http_reply reply = {0};
    const vk_json *answer = NULL;
    vk_arena_reset(&session->arena);
    if (vk_http_fetch(session->http, &request, &reply, err)) {
        answer = vk_json_parse(vk_buf_bytes(&reply.body), &session->arena, err);
        if (reply.status == 401 || !vk_json_get(answer, "action")) answer = NULL;
        if (reply.status == 401)
            vk_fail(err, VK_DENIED, "%s refused our token", session->address);
        else if (!answer)
            vk_fail(err, VK_IO, "%s is neither a master's RPC port nor its REST port",
                    session->address);
    }
    vk_http_reply_free(&reply);
    free(authorization);
    vk_buf_free(&url);
    return answer;
}

static bool ask_rest(vk_session *session, const char *method, const char *route, const char *id,
                     vk_bytes body, vk_submission_status *report, vk_error *err)
{
    const vk_json *answer = call_rest(session, method, route, id, body, err);
    if (!answer) return false;
    *report = (vk_submission_status){
        vk_json_text(answer, "submissionId", id), vk_json_text(answer, "driverState", "SUBMITTED"),
        vk_json_text(answer, "workerId", NULL), vk_json_text(answer, "workerHostPort", NULL),
        .message = vk_json_text(answer, "message", NULL)};
    if (vk_json_bool(answer, "success", false)) return true;
    return report->message ? vk_fail(err, VK_INVALID, "%s", report->message)
                           : vk_fail(err, VK_INVALID, "Driver %s does not exist", id);
}

/* Either */

bool vk_session_submit(vk_session *session, const vk_driver_plan *plan,
                       vk_submission_status *report, vk_error *err)
{
    vk_buf encoded = {0};
    vk_cluster_message message = {VK_CLUSTER_SUBMIT};
    bool ok = vk_driver_plan_request(plan, &encoded, &message.driver, err);
    if (ok && session->wire) {
        ok = ask_about_driver(session, message, report, err);
    } else if (ok) {
        encoded.size = 0;
        vk_rest_write_request(plan, &encoded);
        ok = ask_rest(session, "POST", "create", "", vk_buf_bytes(&encoded), report, err);
    }
    vk_buf_free(&encoded);
    return ok;
}

bool vk_session_kill(vk_session *session, const char *id, vk_error *err)
{
    vk_submission_status report;
    return session->wire
               ? ask_about_driver(session, (vk_cluster_message){VK_CLUSTER_KILL_DRIVER, id},
                                  &report, err)
               : ask_rest(session, "POST", "kill/", id, (vk_bytes){0}, &report, err);
}

bool vk_session_status(vk_session *session, const char *id, vk_submission_status *report,
                       vk_error *err)
{
    return session->wire
               ? ask_about_driver(session, (vk_cluster_message){VK_CLUSTER_ASK_DRIVER, id}, report,
                                  err)
               : ask_rest(session, "GET", "status/", id, (vk_bytes){0}, report, err);
}

/* Finding the master */

static void hang_up(vk_session *session)
{
    vk_wire_close(session->wire);
    vk_http_client_free(session->http);
    session->wire = NULL;
    session->http = NULL;
}

/* The token is not sent before the port has shown that it speaks HTTP. */
static bool speaks_http(vk_session *session)
{
    char *url = vk_format("http://%s/v1/submissions/readyz", session->address);
    vk_http_request request = {.url = url, .idle_timeout_ms = session->timeout_ms};
    vk_http_reply reply = {0};
    vk_error ignored;
    session->http = vk_http_client_new(&(vk_http_client_options){.no_proxy = true}, &ignored);
    bool answers = session->http && vk_http_fetch(session->http, &request, &reply, &ignored);
    vk_http_reply_free(&reply);
    free(url);
    return answers;
}

/* `err` holds the failure of RPC. An HTTP server answers a TLS handshake, or just hangs up. */
static bool try_rest(vk_session *session, vk_master_status *status, vk_error *err)
{
    if ((err->code != VK_CORRUPT && !vk_ends_with(err->message, "handshake")) ||
        !speaks_http(session))
        return false;
    const vk_json *answer = call_rest(session, "GET", "readyz", "", (vk_bytes){0}, err);
    *status = vk_json_bool(answer, "success", false) ? VK_MASTER_ALIVE : VK_MASTER_STANDBY;
    return answer != NULL;
}

static bool try_master(vk_session *session, const char *address, vk_master_status *status,
                       vk_error *err)
{
    hang_up(session);
    session->address = address;
    session->wire = vk_wire_connect(address, &session->access.key, session->timeout_ms, err);
    if (!session->wire) return try_rest(session, status, err);
    vk_cluster_message hello = vk_cluster_hello(), welcome;
    if (!vk_session_ask(session, &hello, VK_CLUSTER_WELCOME, &welcome, err)) return false;
    *status = welcome.handshake.status;
    return vk_handshake_check(&welcome.handshake, address, err);
}

bool vk_session_find_master(vk_session *session, bool needs_alive, vk_error *err)
{
    int64_t started_ms = vk_steady_ms();
    for (;; poll(NULL, 0, RETRY_PAUSE_MS)) {
        const char *best = NULL;
        vk_master_status best_status = VK_MASTER_STANDBY, status;
        VK_EACH (address, &session->access.masters) {
            if (!try_master(session, *address, &status, err)) continue;
            if (status == VK_MASTER_ALIVE) return true;
            if (best && status <= best_status) continue;
            best = *address;
            best_status = status;
        }
        if (!best) {
            vk_access_advise(&session->access, err);
            return false;
        }
        if (!needs_alive) return try_master(session, best, &status, err);
        if (vk_steady_ms() - started_ms > session->timeout_ms)
            return vk_fail(err, VK_TIMEOUT, "no master is ALIVE: the one at %s is %s", best,
                           vk_master_status_name(best_status));
    }
}

bool vk_session_open(vk_session *session, const vk_conf *conf, const char *url, vk_error *err)
{
    session->timeout_ms = vk_conf_int(conf, VK_SET_ASK_TIMEOUT);
    return vk_access_load(&session->access, conf, url, err);
}

void vk_session_close(vk_session *session)
{
    hang_up(session);
    vk_arena_free(&session->arena);
    vk_access_free(&session->access);
}
