/* A command's conversation with the master that leads, over whichever of RPC and REST the port in
 * the URL speaks. It blocks. One thread. */
#pragma once

#include "cluster/standalone/access.h"
#include "cluster/standalone/protocol.h"
#include "net/http_client.h"
#include "net/wire.h"

/* Zeroed is closed. */
typedef struct vk_session {
    vk_access access;
    int64_t timeout_ms;
    const char *address;  /* Of the master that it has found. */
    vk_wire *wire;        /* For RPC, */
    vk_http_client *http; /* or else for REST. */
    vk_arena arena;       /* Holds the last answer. */
} vk_session;

/* Borrowed until the session's next call. All but `id` and `state` may be NULL. */
typedef struct vk_submission_status {
    const char *id, *state, *worker_id, *worker_address, *successor;
    const char *message; /* Why it waits or failed. */
    bool unsatisfiable;  /* No worker could ever take it. */
} vk_submission_status;

bool vk_session_open(vk_session *session, const vk_conf *conf, const char *url, vk_error *err);
void vk_session_close(vk_session *session);

/* Waits up to the timeout for a master that is ALIVE, if any answers at all. Without `needs_alive`
 * it settles at once for the best there is. */
bool vk_session_find_master(vk_session *session, bool needs_alive, vk_error *err);

/* Over RPC only. A refusal by the master is VK_INVALID, here and below. */
bool vk_session_send(vk_session *session, const vk_cluster_message *message, vk_error *err);
bool vk_session_ask(vk_session *session, const vk_cluster_message *question,
                    vk_cluster_type expected, vk_cluster_message *answer, vk_error *err);

bool vk_session_submit(vk_session *session, const vk_driver_plan *plan,
                       vk_submission_status *report, vk_error *err);
bool vk_session_kill(vk_session *session, const char *id, vk_error *err);
bool vk_session_status(vk_session *session, const char *id, vk_submission_status *report,
                       vk_error *err);
