/* A small HTTP server for the web UI and the REST routes. Opening one only binds its port:
 * libmicrohttpd is loaded when the first client connects, so a job that nobody watches never pays.
 *
 * The server refuses these before the handler sees them (the body is {"message": ...}):
 *  - 401, 403: a client whom http_guard.h does not admit.
 *  - 413, 414, 431: a body, address or headers over the limits below. Idle clients are dropped. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

enum {
    VK_HTTP_SERVER_BODY_LIMIT = 1 << 20,
    VK_HTTP_SERVER_HEAD_LIMIT = 32 << 10,
    VK_HTTP_SERVER_CLIENT_LIMIT = 256,
    VK_HTTP_SERVER_IDLE_SECONDS = 30,
};

#define VK_HTTP_TEXT "text/plain; charset=utf-8"

struct uv_loop_s;
typedef struct vk_http_server vk_http_server;

/* One request and its answer. What it points to is borrowed until the handler returns. */
typedef struct vk_http_call {
    const char *method; /* HEAD arrives as "GET". */
    const char *path;   /* Percent-decoded, without the query. It may hold "..". */
    vk_bytes body;

    /* The handler fills these. A status left at 0 is answered with 404. */
    int status;
    const char *type; /* A string that outlives the call; NULL is application/json. */
    vk_buf reply;     /* The server frees it. */

    struct vk_http_exchange *exchange;
} vk_http_call;

/* Whether the request has this method and this path, with or without a last slash. */
bool vk_is_route(const vk_http_call *call, const char *method, const char *path);

/* Decoded. NULL if there is none; "" for a name without a value. `nth` counts repeats from 0. */
const char *vk_http_call_query(const vk_http_call *call, const char *name);
const char *vk_http_call_query_nth(const vk_http_call *call, const char *name, size_t nth);
/* The same from the query, or else from a form in the body. */
const char *vk_http_call_field(const vk_http_call *call, const char *name);
/* False, after answering 400, if the query has a name that `known` lacks. That ends in NULL. */
bool vk_http_call_check_query(vk_http_call *call, const char *const *known);
const char *vk_http_call_header(const vk_http_call *call, const char *name);

/* Adds a header to the answer, copying both strings. One that holds a line break is left out. */
void vk_http_call_add_header(vk_http_call *call, const char *name, const char *value);
/* Replaces the answer with {"message": ...}, or with plain text for a person in a browser. */
void vk_http_call_fail(vk_http_call *call, int status, const char *format, ...) VK_PRINTF(3, 4);

/* Called for one request at a time, unless the server is `concurrent`. */
typedef void vk_http_handler(void *user, vk_http_call *call);

typedef struct vk_http_server_options {
    const char *host;        /* The name or address to listen on; NULL is 127.0.0.1. */
    const char *public_host; /* Names it in its URL if it listens on all addresses. May be NULL. */
    int port;                /* 0 is any free port. */
    int port_retries;        /* How many of the following ports to try if it is taken. */
    const char *token;       /* Copied. With NULL, `host` must be loopback. */
    const char *viewers;     /* spark.ui.view.acls, or NULL. Copied. */
    bool wants_https;        /* There is none, so `host` must be loopback. */
    bool pages_change; /* Its owner, and its own pages, may change things without a bearer token. */
    /* The handler runs on this libuv loop, whose thread also opens and closes the server. With NULL
     * it runs on a thread that the server owns, and any other thread may close it. */
    struct uv_loop_s *loop;
    vk_http_handler *handler;
    void *user;
    bool concurrent; /* Without a loop: each connection gets a thread of its own. */
} vk_http_server_options;

/* A port that is taken is VK_EXISTS. */
vk_http_server *vk_http_server_open(const vk_http_server_options *options, vk_error *err);
int vk_http_server_port(const vk_http_server *server);
const char *vk_http_server_url(const vk_http_server *server); /* "http://127.0.0.1:4040" */

/* Not from the handler, which is never called afterwards. With a loop, the memory goes in its next
 * turn. Accepts NULL. */
void vk_http_server_close(vk_http_server *server);
