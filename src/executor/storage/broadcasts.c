#include "executor/storage/broadcasts.h"

#include "executor/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

typedef struct broadcast {
    vk_executor *executor;
    uint64_t id;
    char *partial_path; /* Once it has a source. Peers must never be served a part of it. */
    bool from_peer, source_failed, arrived, dropped;
    VK_VEC(vk_open_call *) waiting;
} broadcast;

/* This executor's copy may be dropped before the task has opened it, so the runner gets a link of
 * its own, which it removes between tasks. A file system without links gets by without. */
static char *link_copy(const vk_open_call *call)
{
    vk_file_name name = vk_broadcast_name(call->request.id);
    char *copy = vk_executor_path(call->executor, name);
    char *linked_path = vk_format("%s/%s", call->runner->scratch, name.text);
    bool linked = link(copy, linked_path) == 0 || errno == EEXIST;
    free(linked ? copy : linked_path);
    return linked ? linked_path : copy;
}

static void answer_with_path(vk_open_call *call, const vk_error *failure)
{
    const vk_executor *self = call->executor;
    if (!call->runner) return;
    char *path = self->store.shares_driver_folder
                     ? vk_format("%s/%s", self->startup.welcome.folder,
                                 vk_broadcast_name(call->request.id).text)
                     : link_copy(call);
    vk_error err;
    if (failure || access(path, R_OK) != 0) {
        vk_fail(&err, VK_NOT_FOUND, "broadcast %" PRIu64 " was destroyed, or is out of reach%s%s",
                call->request.id, failure ? ": " : "", failure ? failure->message : "");
        vk_call_answer(call, &err, (vk_bytes){0});
    } else {
        vk_call_answer(call, NULL, vk_bytes_of(path));
    }
    free(path);
}

static void free_broadcast(broadcast *known)
{
    VK_EACH (call, &known->waiting) vk_call_release(*call);
    VK_VEC_FREE(&known->waiting);
    free(known->partial_path);
    free(known);
}

static void finish_fetch(broadcast *fetched, const vk_error *failure)
{
    vk_executor *self = fetched->executor;
    vk_broadcast_fetch report = {fetched->id, .arrived = !failure && !fetched->dropped,
                                 .source_failed = fetched->source_failed};
    vk_send(self->driver, &(vk_message){VK_MSG_BROADCAST_FETCHED, .broadcast = report});
    VK_EACH (call, &fetched->waiting) {
        answer_with_path(*call, failure);
        vk_call_release(*call);
    }
    VK_VEC_FREE(&fetched->waiting);
    fetched->arrived = true;
    if (!report.arrived) vk_broadcasts_drop(self, fetched->id);
}

static void on_fetched(void *user, const vk_error *failure, vk_bytes data);

static void fetch(broadcast *wanted, vk_location from)
{
    vk_fetch_file(wanted->executor->store.fetcher, from, vk_broadcast_name(wanted->id).text,
                  wanted->partial_path, on_fetched, wanted);
}

static void on_fetched(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    broadcast *fetched = user;
    vk_executor *self = fetched->executor;
    if (failure && failure->code == VK_FETCH && fetched->from_peer) {
        fetched->from_peer = false;
        fetched->source_failed = true;
        fetch(fetched, vk_executor_driver_location(self));
        return;
    }
    char *path = vk_executor_path(self, vk_broadcast_name(fetched->id));
    vk_error err;
    if (!failure && rename(fetched->partial_path, path) != 0) {
        vk_fail_errno(&err, "cannot create %s", path);
        failure = &err;
    }
    free(path);
    finish_fetch(fetched, failure);
}

void vk_broadcasts_fetch(vk_executor *self, const vk_broadcast_fetch *order)
{
    broadcast *wanted = vk_map_get(&self->broadcasts.by_id, order->id);
    if (!wanted || wanted->partial_path) return;
    wanted->partial_path = vk_format("%s/partial_%" PRIu64, self->store.folder, ++self->serial);
    wanted->from_peer = *order->from.address;
    fetch(wanted, wanted->from_peer ? order->from : vk_executor_driver_location(self));
}

void vk_broadcasts_find(vk_open_call *call)
{
    vk_executor *self = call->executor;
    uint64_t id = call->request.id;
    broadcast *known = vk_map_get(&self->broadcasts.by_id, id);
    if (self->store.shares_driver_folder || (known && known->arrived)) {
        answer_with_path(call, NULL);
        return;
    }
    if (!known) {
        known = VK_NEW(broadcast);
        *known = (broadcast){self, id};
        vk_map_put(&self->broadcasts.by_id, id, known);
        vk_send_id(self->driver, VK_MSG_FIND_BROADCAST, id);
    }
    known->dropped = false;
    VK_PUSH(&known->waiting, vk_call_hold(call));
}

void vk_broadcasts_drop(vk_executor *self, uint64_t id)
{
    VK_EACH (each, &self->pool.runners)
        vk_send_id((*each)->tasks_channel, VK_MSG_DROP_BROADCAST, id);
    broadcast *known = vk_map_get(&self->broadcasts.by_id, id);
    if (!known) return;
    known->dropped = true;
    if (!known->arrived) return;
    vk_executor_remove_file(self, vk_broadcast_name(id));
    free_broadcast(vk_map_remove(&self->broadcasts.by_id, id));
}

void vk_broadcasts_free(vk_executor *self)
{
    VK_MAP_EACH (slot, &self->broadcasts.by_id) free_broadcast(slot->value);
    vk_map_free(&self->broadcasts.by_id);
}
