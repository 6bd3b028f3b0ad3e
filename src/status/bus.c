#include "status/bus.h"

#include "base/log.h"
#include "base/memory/vec.h"
#include "base/os/thread.h"

#include <inttypes.h>

enum { LARGE_BATCH = 1024, LINGER_MS = 40, PATIENCE_MS = 1000 };

typedef struct batch {
    VK_VEC(vk_status_event) events;
    vk_arena memory;
} batch;

struct vk_bus {
    vk_bus_options options;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t work;     /* The thread waits on this, */
    pthread_cond_t progress; /* and everyone else on this. */
    batch open;
    uint64_t posted, received, dropped;
    bool hurry, dropping, stopping;
};

/* False once the bus has stopped and is empty. */
static bool wait_for_batch(vk_bus *bus)
{
    while (!bus->open.events.count && !bus->stopping) pthread_cond_wait(&bus->work, &bus->lock);
    struct timespec deadline = vk_cond_deadline(LINGER_MS);
    while (!bus->hurry && !bus->stopping)
        if (pthread_cond_timedwait(&bus->work, &bus->lock, &deadline) != 0) break;
    return bus->open.events.count > 0;
}

static void free_batch(batch *events)
{
    VK_VEC_FREE(&events->events);
    vk_arena_free(&events->memory);
}

static void *deliver(void *user)
{
    vk_bus *bus = user;
    batch spare = {0};
    pthread_mutex_lock(&bus->lock);
    while (wait_for_batch(bus)) {
        batch taken = bus->open;
        bus->open = spare;
        bus->hurry = bus->dropping = false;
        pthread_cond_broadcast(&bus->progress);
        pthread_mutex_unlock(&bus->lock);

        size_t count = taken.events.count;
        bus->options.receive(bus->options.user, taken.events.items, count);
        taken.events.count = 0;
        vk_arena_reset(&taken.memory);
        spare = taken;

        pthread_mutex_lock(&bus->lock);
        bus->received += count;
        pthread_cond_broadcast(&bus->progress);
    }
    pthread_mutex_unlock(&bus->lock);
    free_batch(&spare);
    return NULL;
}

static void free_bus(vk_bus *bus)
{
    pthread_cond_destroy(&bus->work);
    pthread_cond_destroy(&bus->progress);
    pthread_mutex_destroy(&bus->lock);
    free_batch(&bus->open);
    free(bus);
}

vk_bus *vk_bus_start(const vk_bus_options *options, vk_error *err)
{
    VK_ASSERT(options->capacity > 0);
    vk_bus *bus = VK_NEW(vk_bus);
    bus->options = *options;
    pthread_mutex_init(&bus->lock, NULL);
    vk_cond_init(&bus->work);
    vk_cond_init(&bus->progress);
    if (vk_thread_start(&bus->thread, deliver, bus, err)) return bus;
    free_bus(bus);
    return NULL;
}

static bool is_full(const vk_bus *bus)
{
    return bus->open.events.count >= bus->options.capacity;
}

static bool wait_for_room(vk_bus *bus)
{
    struct timespec deadline = vk_cond_deadline(PATIENCE_MS);
    while (is_full(bus) && !bus->dropping)
        if (!bus->options.may_drop)
            pthread_cond_wait(&bus->progress, &bus->lock);
        else if (pthread_cond_timedwait(&bus->progress, &bus->lock, &deadline) != 0)
            bus->dropping = is_full(bus);
    return !is_full(bus);
}

void vk_bus_post(vk_bus *bus, const vk_status_event *event)
{
    pthread_mutex_lock(&bus->lock);
    if (VK_UNLIKELY(is_full(bus)) && !wait_for_room(bus)) {
        bool is_first = bus->dropped++ == 0;
        pthread_mutex_unlock(&bus->lock);
        if (is_first)
            vk_log(VK_LOG_WARN, "a listener is too slow and will miss events; "
                                "see spark.scheduler.listenerbus.eventqueue.capacity");
        return;
    }
    VK_PUSH(&bus->open.events, *event);
    vk_status_event_keep(&VK_LAST(&bus->open.events), &bus->open.memory);
    bus->posted++;
    size_t count = bus->open.events.count;
    bool is_large = count == VK_MIN((size_t)LARGE_BATCH, bus->options.capacity);
    bus->hurry |= is_large;
    pthread_mutex_unlock(&bus->lock);
    if (count == 1 || is_large) pthread_cond_signal(&bus->work);
}

void vk_bus_drain(vk_bus *bus)
{
    if (pthread_equal(pthread_self(), bus->thread)) return;
    pthread_mutex_lock(&bus->lock);
    uint64_t goal = bus->posted;
    if (bus->open.events.count) {
        bus->hurry = true;
        pthread_cond_signal(&bus->work);
    }
    while (bus->received < goal) pthread_cond_wait(&bus->progress, &bus->lock);
    pthread_mutex_unlock(&bus->lock);
}

void vk_bus_stop(vk_bus *bus)
{
    if (!bus) return;
    pthread_mutex_lock(&bus->lock);
    bus->stopping = true;
    pthread_cond_signal(&bus->work);
    pthread_mutex_unlock(&bus->lock);
    pthread_join(bus->thread, NULL);
    if (bus->dropped) vk_log(VK_LOG_WARN, "listeners missed %" PRIu64 " events", bus->dropped);
    free_bus(bus);
}
