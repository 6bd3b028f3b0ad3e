#include "driver/storage/broadcasts.h"

#include "base/io/file.h"
#include "base/log.h"
#include "driver/context.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 1 << 20, /* Waiting for a turn would take longer than sending it. */
    READERS_PER_SOURCE = 2,
    PATIENCE_MS = 30000,
};

typedef struct source {
    vk_link link;
    vk_peer *peer; /* NULL for the driver. */
    uint32_t readers;
    bool failed;
} source;

typedef struct reader {
    vk_link link;
    vk_peer *peer;
    source *from; /* NULL while it waits. */
    int64_t asked_ms;
} reader;

typedef struct broadcast {
    uint64_t id;
    vk_list sources; /* The driver is last, and so the last choice. */
    vk_list readers; /* In the order in which they asked. */
} broadcast;

char *vk_driver_broadcast_path(const vk_driver *driver, uint64_t id)
{
    return vk_format("%s/%s", driver->app.scratch.path, vk_broadcast_name(id).text);
}

bool vk_driver_broadcast(vk_driver *driver, vk_bytes value, uint64_t *id, vk_error *err)
{
    if (!vk_engine_is_usable(driver, err)) return false;
    *id = atomic_fetch_add(&driver->broadcasts.next_id, 1);
    char *path = vk_driver_broadcast_path(driver, *id);
    bool ok = vk_file_replace(path, value, 0600, err);
    free(path);
    return ok;
}

/* Who fetches from whom */

static void send_source(vk_peer *to, uint64_t id, const vk_peer *from)
{
    vk_log(VK_LOG_DEBUG, "Executor %s reads broadcast %" PRIu64 " from %s%s", to->name, id,
           from ? "executor " : "the driver", from ? from->name : "");
    vk_broadcast_fetch fetch = {id};
    if (from) fetch.from = (vk_location){from->address, from->folder};
    vk_peer_send(to, &(vk_message){VK_MSG_BROADCAST_SOURCE, .broadcast = fetch});
}

static void add_source(broadcast *self, vk_peer *peer)
{
    source *added = VK_NEW(source);
    added->peer = peer;
    vk_list_insert(&self->sources, &added->link, self->sources.first);
}

static source *least_busy(const broadcast *self)
{
    source *best = NULL;
    VK_LIST_EACH (each, &self->sources, source, link) {
        if (each->peer && (each->failed || !each->peer->channel || each->peer->leaving)) continue;
        if (!best || each->readers < best->readers) best = each;
    }
    VK_ASSERT(best);
    return best;
}

static void assign_sources(const vk_driver *driver, broadcast *self)
{
    VK_LIST_EACH (each, &self->readers, reader, link) {
        if (each->from) continue;
        source *best = least_busy(self);
        bool patient = vk_engine_now(driver) - each->asked_ms < PATIENCE_MS;
        if (best->readers >= READERS_PER_SOURCE && patient) return;
        each->from = best;
        best->readers++;
        send_source(each->peer, self->id, best->peer);
    }
}

static bool is_large(const vk_driver *driver, uint64_t id)
{
    char *path = vk_driver_broadcast_path(driver, id);
    struct stat status;
    bool large = stat(path, &status) == 0 && status.st_size > SMALL_BYTES;
    free(path);
    return large;
}

void vk_broadcast_tracker_find(vk_peer *peer, uint64_t id)
{
    vk_driver *driver = peer->driver;
    broadcast *self = vk_map_get(&driver->broadcasts.by_id, id);
    if (!self && !is_large(driver, id)) {
        send_source(peer, id, NULL);
        return;
    }
    if (!self) {
        self = VK_NEW(broadcast);
        self->id = id;
        add_source(self, NULL);
        vk_map_put(&driver->broadcasts.by_id, id, self);
    }
    reader *added = VK_NEW(reader);
    *added = (reader){.peer = peer, .asked_ms = vk_engine_now(driver)};
    vk_list_append(&self->readers, &added->link);
    assign_sources(driver, self);
}

static void end_reading(broadcast *self, vk_peer *peer, const vk_broadcast_fetch *fetch)
{
    VK_LIST_EACH (each, &self->readers, reader, link) {
        if (each->peer != peer) continue;
        if (each->from) {
            each->from->readers--;
            each->from->failed |= fetch->source_failed;
        }
        if (fetch->arrived) add_source(self, peer);
        vk_list_remove(&self->readers, &each->link);
        free(each);
    }
    assign_sources(peer->driver, self);
}

void vk_broadcast_tracker_take_fetched(vk_peer *peer, const vk_broadcast_fetch *fetch)
{
    broadcast *self = vk_map_get(&peer->driver->broadcasts.by_id, fetch->id);
    if (self) end_reading(self, peer, fetch);
}

void vk_broadcast_tracker_forget(vk_peer *peer)
{
    VK_MAP_EACH (slot, &peer->driver->broadcasts.by_id)
        end_reading(slot->value, peer, &(vk_broadcast_fetch){0});
}

void vk_broadcast_tracker_review(vk_driver *driver)
{
    VK_MAP_EACH (slot, &driver->broadcasts.by_id) assign_sources(driver, slot->value);
}

/* Dropping */

/* Those who still wait try the driver, which has it unless it was destroyed. */
static void free_broadcast(broadcast *self)
{
    VK_LIST_EACH (each, &self->readers, reader, link) {
        if (!each->from) send_source(each->peer, self->id, NULL);
        free(each);
    }
    VK_LIST_EACH (each, &self->sources, source, link) free(each);
    free(self);
}

void vk_broadcast_tracker_free(vk_broadcast_tracker *tracker)
{
    VK_MAP_EACH (slot, &tracker->by_id) free_broadcast(slot->value);
    vk_map_free(&tracker->by_id);
}

typedef struct dropped_broadcast {
    vk_engine_call call;
    uint64_t id;
} dropped_broadcast;

static void drop_broadcast(vk_driver *driver, vk_engine_call *call)
{
    uint64_t id = ((dropped_broadcast *)call)->id;
    broadcast *tracked = vk_map_remove(&driver->broadcasts.by_id, id);
    if (tracked) free_broadcast(tracked);
    vk_peers_send(driver, &(vk_message){VK_MSG_DROP_BROADCAST, .id = id});
    free(call);
}

void vk_driver_drop_broadcast(vk_driver *driver, uint64_t id, bool destroy)
{
    vk_error ignored;
    if (!vk_engine_is_usable(driver, &ignored)) return;
    if (destroy) {
        char *path = vk_driver_broadcast_path(driver, id);
        unlink(path);
        free(path);
    }
    dropped_broadcast *dropped = VK_NEW(dropped_broadcast);
    *dropped = (dropped_broadcast){{.run = drop_broadcast}, id};
    if (!vk_engine_post(driver, &dropped->call)) free(dropped);
}
