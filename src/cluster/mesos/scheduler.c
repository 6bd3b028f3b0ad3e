#include "cluster/mesos/scheduler.h"

#include "base/os/user.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "cluster/remote.h"
#include "net/address.h"

#include <ctype.h>
#include <stdio.h>

#define ROUTE "/api/v1/scheduler"
enum {
    USUAL_PORT = 5050,
    RETRIES = 5,
    REDIRECTS = 5,
    CALL_TIMEOUT_MS = 20000,
    SILENCE_MS = 75000, /* Five of the master's usual heartbeats. */
    READ_STEP = 64 << 10,
};

struct vk_mesos {
    const vk_conf *conf;
    vk_strings urls;   /* One for each master. */
    bool may_be_plain; /* The user wrote http://. */
    char *authorization;
    vk_http_client *client;
    vk_http_reply subscription;
    vk_buf request; /* The subscription's, which it borrows. */
    vk_buf held;
    vk_bytes record;
    vk_arena event;
};

/* Calls carry the application's key, a driver's settings and the principal's secret. */
static bool check_encrypted(const vk_mesos *mesos, const char *url, vk_error *err)
{
    if (mesos->may_be_plain || vk_url_has_scheme(url, "https")) return true;
    char *authority = vk_text_of(vk_url_parse(url).authority);
    vk_endpoint master, local;
    bool ok = vk_address_split(authority, USUAL_PORT, &master, err);
    if (ok && !vk_host_is_loopback(master.host) &&
        !(vk_route_to(vk_address_of(master.host, master.port).text, &local) &&
          strcmp(local.host, master.host) == 0))
        ok = vk_fail(err, VK_INVALID,
                     "secrets would cross the network to %s in the clear; write "
                     "mesos://https://%s, or mesos://http://%s on a network that you trust",
                     authority, authority, authority);
    free(authority);
    return ok;
}

static bool add_master(vk_mesos *mesos, const char *address, vk_error *err)
{
    if (vk_url_has_scheme(address, "zk"))
        return vk_fail(err, VK_UNSUPPORTED,
                       "list the Mesos masters themselves, as mesos://HOST:PORT,HOST:PORT, not "
                       "their ZooKeeper");
    mesos->may_be_plain |= vk_url_has_scheme(address, "http");
    const char *scheme = vk_url_has_scheme(address, "https") ? "https://" : "http://";
    char *authority = vk_text_of(vk_url_parse(address).authority);
    vk_endpoint endpoint;
    bool ok = vk_address_split(authority, USUAL_PORT, &endpoint, err);
    if (ok)
        VK_PUSH(&mesos->urls,
                vk_format("%s%s" ROUTE, scheme, vk_address_of(endpoint.host, endpoint.port).text));
    free(authority);
    return ok;
}

static char *basic_authorization(const vk_conf *conf)
{
    const char *principal = vk_conf_text(conf, VK_SET_MESOS_PRINCIPAL);
    const char *secret = vk_conf_text(conf, VK_SET_MESOS_SECRET);
    if (!principal || !secret) return NULL;
    char *pair = vk_format("%s:%s", principal, secret);
    vk_buf header = {0};
    vk_buf_puts(&header, "Authorization: Basic ");
    vk_base64_encode(vk_bytes_of(pair), &header);
    free(pair);
    return vk_buf_take_text(&header);
}

vk_mesos *vk_mesos_new(const vk_conf *conf, const char *master, vk_error *err)
{
    vk_mesos *mesos = VK_NEW(vk_mesos);
    vk_strings addresses = {0};
    mesos->conf = conf;
    mesos->authorization = basic_authorization(conf);
    vk_split(master + strlen("mesos://"), ',', &addresses);
    bool ok = addresses.count || vk_fail(err, VK_INVALID, "expected mesos://HOST:PORT");
    VK_EACH (address, &addresses) ok = ok && add_master(mesos, *address, err);
    vk_strings_free(&addresses);
    VK_EACH (url, &mesos->urls) ok = ok && check_encrypted(mesos, *url, err);
    if (ok && (mesos->client = vk_http_client_new(&(vk_http_client_options){0}, err))) return mesos;
    vk_mesos_free(mesos);
    vk_error_wrap(err, "the master %s", master);
    return NULL;
}

void vk_mesos_free(vk_mesos *mesos)
{
    if (!mesos) return;
    vk_http_reply_free(&mesos->subscription);
    vk_http_client_free(mesos->client);
    vk_strings_free(&mesos->urls);
    vk_buf_free(&mesos->request);
    vk_buf_free(&mesos->held);
    vk_arena_free(&mesos->event);
    free(mesos->authorization);
    free(mesos);
}

void vk_mesos_cancel(vk_mesos *mesos)
{
    vk_http_client_cancel(mesos->client);
}

bool vk_mesos_back_off(vk_mesos *mesos, int attempt)
{
    vk_error cancelled;
    vk_http_reply_free(&mesos->subscription);
    return vk_http_back_off(mesos->client, attempt, &cancelled);
}

const char *vk_mesos_id(const vk_json *object, const char *key)
{
    return vk_json_text(vk_json_get(object, key), "value", "");
}

void vk_mesos_put_id(vk_json_writer *json, const char *key, const char *id)
{
    vk_json_begin_object(json, key);
    vk_json_put_text(json, "value", id);
    vk_json_end_object(json);
}

static void write_call(const vk_mesos_link *link, const char *type, vk_bytes details, vk_buf *out)
{
    vk_json_writer json = {out};
    char *member = vk_strdup(type);
    for (char *letter = member; *letter; letter++) *letter = (char)tolower(*letter);
    vk_json_begin_object(&json, NULL);
    if (*link->framework_id) vk_mesos_put_id(&json, "framework_id", link->framework_id);
    vk_json_put_text(&json, "type", type);
    if (details.size) vk_json_put_raw(&json, member, details);
    vk_json_end_object(&json);
    free(member);
}

static bool fail_as_told(const char *type, vk_http_reply *reply, vk_error *err)
{
    const char *said = vk_remote_refusal(reply);
    int status = reply->status;
    vk_code code = status == 401 || status == 403                    ? VK_DENIED
                   : status == 307 || status == 429 || status >= 500 ? VK_IO
                                                                     : VK_INVALID;
    const char *hint = status == 401 ? "check spark.mesos.principal and spark.mesos.secret" : "";
    return vk_fail(err, code, "Mesos answered %d to %s: %.700s", status, type, *said ? said : hint);
}

bool vk_mesos_call(vk_mesos *mesos, const vk_mesos_link *link, const char *type, vk_bytes details,
                   vk_error *err)
{
    vk_buf body = {0};
    write_call(link, type, details, &body);
    char *stream = vk_format("Mesos-Stream-Id: %s", link->stream_id);
    vk_http_request request = {
        .method = "POST",
        .url = link->url,
        .headers =
            (const char *[]){"Content-Type: application/json", stream, mesos->authorization, NULL},
        .body = vk_buf_bytes(&body),
        .idle_timeout_ms = CALL_TIMEOUT_MS,
        .retries = RETRIES,
        .patience_ms = CALL_TIMEOUT_MS,
    };
    vk_http_reply reply = {0};
    bool ok = vk_http_fetch(mesos->client, &request, &reply, err) &&
              (reply.status / 100 == 2 || fail_as_told(type, &reply, err));
    vk_http_reply_free(&reply);
    free(stream);
    vk_buf_free(&body);
    return ok;
}

const vk_json *vk_mesos_agents(vk_mesos *mesos, const vk_mesos_link *link, vk_arena *arena)
{
    char *url = vk_strndup(link->url, strlen(link->url) - strlen("/scheduler"));
    vk_http_request request = {
        .method = "POST",
        .url = url,
        .headers = (const char *[]){"Content-Type: application/json", "Accept: application/json",
                                    mesos->authorization, NULL},
        .body = vk_bytes_of("{\"type\":\"GET_AGENTS\"}"),
        .idle_timeout_ms = CALL_TIMEOUT_MS,
        .retries = RETRIES,
        .patience_ms = CALL_TIMEOUT_MS,
    };
    vk_http_reply reply = {0};
    vk_error ignored;
    bool ok = vk_http_fetch(mesos->client, &request, &reply, &ignored) && reply.status == 200;
    const vk_json *tree = ok ? vk_json_parse(vk_buf_bytes(&reply.body), arena, &ignored) : NULL;
    vk_http_reply_free(&reply);
    free(url);
    return vk_json_path(tree, "get_agents.agents");
}

bool vk_mesos_acknowledge(vk_mesos *mesos, const vk_mesos_link *link, const vk_json *status,
                          const char *agent, vk_error *err)
{
    const char *uuid = vk_json_text(status, "uuid", NULL);
    if (!uuid) return true;
    vk_buf details = {0};
    vk_json_writer json = {&details};
    vk_json_begin_object(&json, NULL);
    vk_mesos_put_id(&json, "agent_id", agent);
    vk_mesos_put_id(&json, "task_id", vk_mesos_id(status, "task_id"));
    vk_json_put_text(&json, "uuid", uuid);
    vk_json_end_object(&json);
    bool ok = vk_mesos_call(mesos, link, "ACKNOWLEDGE", vk_buf_bytes(&details), err);
    vk_buf_free(&details);
    return ok;
}

static void write_subscription(const vk_conf *conf, const vk_mesos_framework *framework,
                               const vk_mesos_link *link, vk_buf *out)
{
    vk_buf details = {0};
    vk_json_writer json = {&details};
    vk_json_begin_object(&json, NULL);
    vk_json_begin_object(&json, "framework_info");
    if (*link->framework_id) vk_mesos_put_id(&json, "id", link->framework_id);
    char *user = framework->user ? vk_strdup(framework->user) : vk_account_name();
    vk_json_put_text(&json, "user", user);
    free(user);
    vk_json_put_text(&json, "name", framework->name);
    vk_json_put_optional(&json, "principal", vk_conf_text(conf, VK_SET_MESOS_PRINCIPAL));
    vk_json_put_real(&json, "failover_timeout", framework->failover_seconds);
    vk_json_put_bool(&json, "checkpoint", true);
    vk_json_begin_array(&json, "roles");
    vk_json_put_text(&json, NULL, vk_conf_text(conf, VK_SET_MESOS_ROLE));
    vk_json_end_array(&json);
    vk_json_put_raw(&json, "capabilities",
                    vk_bytes_of("[{\"type\":\"MULTI_ROLE\"},{\"type\":\"GPU_RESOURCES\"}]"));
    vk_json_end_object(&json);
    vk_json_end_object(&json);
    out->size = 0;
    write_call(link, "SUBSCRIBE", vk_buf_bytes(&details), out);
    vk_buf_free(&details);
}

/* A master that does not lead names the leader, with or without a scheme and a path. */
static void follow_redirect(const char *location, vk_mesos_link *link)
{
    const char *slashes = strstr(location, "//"), *authority = slashes ? slashes + 2 : location;
    bool secure = vk_starts_with(link->url, "https:") || vk_starts_with(location, "https:");
    snprintf(link->url, sizeof link->url, "%s://%.*s" ROUTE, secure ? "https" : "http",
             (int)strcspn(authority, "/"), authority);
}

static bool open_stream(vk_mesos *mesos, vk_mesos_link *link, vk_error *err)
{
    vk_http_reply *reply = &mesos->subscription;
    vk_http_request request = {
        .method = "POST",
        .url = link->url,
        .headers = (const char *[]){"Content-Type: application/json", "Accept: application/json",
                                    mesos->authorization, NULL},
        .body = vk_buf_bytes(&mesos->request),
        .idle_timeout_ms = SILENCE_MS,
    };
    for (int hops = 0; hops < REDIRECTS; hops++) {
        vk_http_reply_free(reply);
        if (!check_encrypted(mesos, link->url, err)) return false;
        if (!vk_http_open(mesos->client, &request, reply, err))
            return vk_error_wrap(err, "cannot reach Mesos");
        const char *location = vk_http_reply_header(reply, "Location");
        if (reply->status != 307 || !location) break;
        follow_redirect(location, link);
    }
    if (reply->status != 200) return fail_as_told("SUBSCRIBE", reply, err);
    const char *stream_id = vk_http_reply_header(reply, "Mesos-Stream-Id");
    snprintf(link->stream_id, sizeof link->stream_id, "%s", stream_id ? stream_id : "");
    mesos->held.size = 0;
    mesos->record = (vk_bytes){0};

    const vk_json *event = vk_mesos_next(mesos, err);
    if (!event) return false;
    const char *id = vk_mesos_id(vk_json_get(event, "subscribed"), "framework_id");
    if (!*id) return vk_fail(err, VK_INVALID, "%s does not answer as Mesos does", link->url);
    snprintf(link->framework_id, sizeof link->framework_id, "%s", id);
    return true;
}

bool vk_mesos_subscribe(vk_mesos *mesos, const vk_mesos_framework *framework, vk_mesos_link *link,
                        vk_error *err)
{
    vk_http_reply_free(&mesos->subscription);
    write_subscription(mesos->conf, framework, link, &mesos->request);
    for (int attempt = 0; attempt == 0 || (attempt <= RETRIES && vk_mesos_back_off(mesos, attempt));
         attempt++)
        VK_EACH (url, &mesos->urls) {
            snprintf(link->url, sizeof link->url, "%s", *url);
            if (open_stream(mesos, link, err)) return true;
            if (err->code != VK_IO && err->code != VK_TIMEOUT) return false;
        }
    return false;
}

static bool read_more(vk_source *stream, vk_buf *held, vk_error *err)
{
    ssize_t got = stream->read(stream, vk_buf_reserve(held, READ_STEP), READ_STEP, err);
    held->size += (size_t)VK_MAX(got, 0);
    return got > 0 || (got == 0 && vk_fail(err, VK_IO, "the Mesos master closed the connection"));
}

bool vk_mesos_read_record(vk_source *stream, vk_buf *held, vk_bytes *record, vk_error *err)
{
    enum { MOST_DIGITS = 20 };
    if (record->data) vk_buf_drop_front(held, (size_t)(record->data - held->data) + record->size);
    *record = (vk_bytes){0};
    size_t size = 0, at = 0;
    for (;; at++) {
        if (at == held->size && !read_more(stream, held, err)) return false;
        if (at && held->data[at] == '\n') break;
        if (!isdigit(held->data[at]) || at == MOST_DIGITS)
            return vk_fail(err, VK_CORRUPT, "the stream from Mesos is not in RecordIO");
        size = size * 10 + (size_t)(held->data[at] - '0');
        if (size > VK_MESOS_RECORD_LIMIT)
            return vk_fail(err, VK_LIMIT, "an event from Mesos is larger than %s",
                           vk_show_size(VK_MESOS_RECORD_LIMIT).text);
    }
    while (held->size <= at + size)
        if (!read_more(stream, held, err)) return false;
    *record = (vk_bytes){held->data + at + 1, size};
    return true;
}

const vk_json *vk_mesos_next(vk_mesos *mesos, vk_error *err)
{
    if (!vk_mesos_read_record(mesos->subscription.stream, &mesos->held, &mesos->record, err))
        return NULL;
    vk_arena_reset(&mesos->event);
    const vk_json *event = vk_json_parse(mesos->record, &mesos->event, err);
    if (!event) vk_error_wrap(err, "an event from Mesos");
    if (strcmp(vk_json_text(event, "type", ""), "ERROR") != 0) return event;
    vk_fail(
        err, VK_INVALID, "Mesos refuses the framework: %s",
        vk_json_as_text(vk_json_path(event, "error.message"), vk_json_text(event, "message", "")));
    return NULL;
}
