/* HTTP and HTTPS requests, through libcurl, which is loaded at first use.
 * Every call blocks. A client keeps its connections for reuse and serves one thread and one reply
 * at a time, so a watch or an event stream needs a client and a thread of its own. */
#pragma once

#include "base/io/stream.h"
#include "base/text/url.h"

/* Copied. Zeroed checks servers against $SSL_CERT_FILE or else the system's certificates. Each of
 * the first three is given as a file or as PEM text. */
typedef struct vk_http_client_options {
    const char *ca_file, *ca_pem;
    const char *cert_file, *cert_pem;
    const char *key_file, *key_pem;
    bool insecure;          /* Checks nothing about the server. */
    bool negotiate;         /* Answers a SPNEGO challenge from the Kerberos ticket cache. */
    bool no_proxy;          /* Ignores http_proxy and its kin, as is always done for loopback. */
    const char *proxy;      /* A URL that outranks those variables, for loopback too. */
    const char *connect_to; /* A host to connect to, whichever one the URL names. */
    int64_t connect_timeout_ms; /* 0: 10 seconds. */
} vk_http_client_options;

typedef struct vk_http_request {
    const char *method;         /* NULL: GET. */
    const char *url;            /* Already escaped. Errors show it without its query. */
    const char *const *headers; /* "Name: value", ending in NULL; or NULL. */
    vk_bytes body;              /* Borrowed until the reply is freed. */
    int64_t idle_timeout_ms;    /* The longest silence. 0: 60 seconds; negative: no limit. */
    bool follow_redirects;      /* Authorization does not follow to another host. */
    /* Further tries, with back-off, after a failed connection or a status of 408, 429, 500, 502,
     * 503 or 504. Set it only for a call that may safely arrive twice. */
    int retries;
    int64_t patience_ms; /* None of them follows a failure later than this. 0: no limit. */
    /* libcurl itself repeats a request if a connection that it kept dies without a reply. This
     * prevents that, by taking a new connection. */
    bool once;
} vk_http_request;

typedef struct vk_http_client vk_http_client;

/* Zeroed is empty. */
typedef struct vk_http_reply {
    int status;
    vk_buf headers;    /* For vk_http_reply_header. */
    vk_buf body;       /* Filled by vk_http_fetch. */
    vk_source *stream; /* Set by vk_http_open; owned by the reply. */
} vk_http_reply;

enum { VK_HTTP_MAX_FETCH = 256 << 20 };

vk_http_client *vk_http_client_new(const vk_http_client_options *options, vk_error *err);
void vk_http_client_free(vk_http_client *client); /* Free its reply first. Accepts NULL. */

/* From any thread: the call in progress, and every later one, fails at once with VK_CANCELLED. */
void vk_http_client_cancel(vk_http_client *client);

/* Any status is a success. Failure is VK_IO, VK_TIMEOUT, VK_DENIED (TLS) or VK_CANCELLED, and
 * leaves the reply empty. The first reads the whole body; the second returns after the headers,
 * and `reply->stream` then gives the body as it arrives. */
bool vk_http_fetch(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                   vk_error *err);
bool vk_http_open(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                  vk_error *err);

/* A request whose body comes in pieces: begin, send any number of times, end. It is never retried,
 * and `request->body` is not used. If the server answers early, the rest is dropped, and
 * `reply->status` says why. The reply holds the client from the start; freeing it abandons the
 * request. */
bool vk_http_begin(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                   vk_error *err);
bool vk_http_send(vk_http_client *client, vk_bytes bytes, vk_http_reply *reply, vk_error *err);
bool vk_http_end(vk_http_client *client, vk_http_reply *reply, vk_error *err);

const char *vk_http_reply_header(const vk_http_reply *reply, const char *name); /* Or NULL. */
void vk_http_reply_free(vk_http_reply *reply);

bool vk_http_is_passing(int status); /* One of the statuses that are worth another try. */

/* Waits before try number `attempt` + 1, longer each time, and as long as the latest reply's
 * Retry-After asks, up to 10 seconds. False if the client was cancelled. */
bool vk_http_back_off(vk_http_client *client, int attempt, vk_error *err);
