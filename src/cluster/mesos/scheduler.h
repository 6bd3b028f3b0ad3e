/* Mesos's v1 scheduler API over HTTP. The calls block. A connection serves one thread, and while it
 * holds the stream of events it can make no calls, so a scheduler needs two. */
#pragma once

#include "base/conf/conf.h"
#include "base/io/stream.h"
#include "base/text/json.h"

/* What a call needs to reach a subscription. Plain data, so it can be sent between threads. */
typedef struct vk_mesos_link {
    char url[512];
    char stream_id[132];
    char framework_id[256]; /* Empty before the first subscription. */
} vk_mesos_link;

typedef struct vk_mesos vk_mesos;

/* `master` is mesos://HOST:PORT, or several separated by commas; a host may start with https:// or
 * http://. Borrows `conf`. */
vk_mesos *vk_mesos_new(const vk_conf *conf, const char *master, vk_error *err);
void vk_mesos_free(vk_mesos *mesos);   /* Accepts NULL. */
void vk_mesos_cancel(vk_mesos *mesos); /* From any thread: this call and all later ones fail. */
bool vk_mesos_back_off(vk_mesos *mesos, int attempt); /* Ends the stream. False if cancelled. */

typedef struct vk_mesos_framework {
    const char *name;
    const char *user; /* NULL: ours. */
    double failover_seconds;
} vk_mesos_framework;

/* Finds the leading master and opens the stream, as the framework in `link` if it names one.
 * VK_IO and VK_TIMEOUT are worth another try; the other codes are the master's refusal. */
bool vk_mesos_subscribe(vk_mesos *mesos, const vk_mesos_framework *framework, vk_mesos_link *link,
                        vk_error *err);
/* Waits for an event, which is borrowed until the next. An ERROR event is a VK_INVALID failure. */
const vk_json *vk_mesos_next(vk_mesos *mesos, vk_error *err);

/* `details` is the JSON of the call's own member, and is empty if it has none. */
bool vk_mesos_call(vk_mesos *mesos, const vk_mesos_link *link, const char *type, vk_bytes details,
                   vk_error *err);
/* Acknowledges the status of a task on `agent`, if it needs that. */
bool vk_mesos_acknowledge(vk_mesos *mesos, const vk_mesos_link *link, const vk_json *status,
                          const char *agent, vk_error *err);

/* The list of agents, from the operator API of the link's master. It ends with `arena`, and is NULL
 * if the master does not give it. */
const vk_json *vk_mesos_agents(vk_mesos *mesos, const vk_mesos_link *link, vk_arena *arena);

/* An id is an object, {"value": "..."}. Reading gives "" for a missing one. */
const char *vk_mesos_id(const vk_json *object, const char *key);
void vk_mesos_put_id(vk_json_writer *json, const char *key, const char *id);

/* Reads one record of RecordIO, "LENGTH\nBYTES", to the start of `held`, where the bytes after it
 * stay for the next call. `*record` is what the last call gave, or zeroed. */
enum { VK_MESOS_RECORD_LIMIT = 64 << 20 };
bool vk_mesos_read_record(vk_source *stream, vk_buf *held, vk_bytes *record, vk_error *err);
