#include "base/log.h"
#include "status/bus.h"
#include "support/test.h"

#include <pthread.h>
#include <stdio.h>

enum { POSTERS = 3, EACH = 5000 };

typedef struct receiver {
    pthread_mutex_t gate; /* A test holds this to stall it. */
    int64_t next[POSTERS];
    size_t count, largest_batch;
    bool faulty;
} receiver;

static void receive(void *user, const vk_status_event *events, size_t count)
{
    receiver *got = user;
    pthread_mutex_lock(&got->gate);
    for (size_t i = 0; i < count; i++) {
        const vk_status_task *task = &events[i].task;
        got->faulty |=
            task->id != got->next[task->stage]++ || strtoll(task->host, NULL, 10) != task->id;
    }
    got->count += count;
    got->largest_batch = VK_MAX(got->largest_batch, count);
    pthread_mutex_unlock(&got->gate);
}

typedef struct poster {
    vk_bus *bus;
    int32_t number;
    int count;
} poster;

static void *post(void *user)
{
    const poster *from = user;
    char host[16];
    for (int i = 0; i < from->count; i++) {
        snprintf(host, sizeof host, "%d", i);
        vk_bus_post(from->bus,
                    &(vk_status_event){VK_STATUS_TASK_START,
                                       .task = {.id = i, .stage = from->number, .host = host}});
    }
    return NULL;
}

/* BUS-2, as the design overrides it, and BUS-3's drain at the stop. */
static void a_full_queue_holds_posters_back_and_drops_nothing(void **state)
{
    (void)state;
    receiver got = {PTHREAD_MUTEX_INITIALIZER};
    vk_bus *bus = vk_bus_start(&(vk_bus_options){.capacity = 50, .receive = receive, .user = &got},
                               &(vk_error){0});
    pthread_t threads[POSTERS];
    poster posters[POSTERS];
    for (int32_t i = 0; i < POSTERS; i++) {
        posters[i] = (poster){bus, i, EACH};
        pthread_create(&threads[i], NULL, post, &posters[i]);
    }
    for (size_t i = 0; i < POSTERS; i++) pthread_join(threads[i], NULL);
    vk_bus_stop(bus);
    assert_int_equal(got.count, POSTERS * EACH);
    assert_in_range(got.largest_batch, 1, 50);
    assert_false(got.faulty);
}

static void draining_delivers_a_small_batch(void **state)
{
    (void)state;
    receiver got = {PTHREAD_MUTEX_INITIALIZER};
    vk_bus *bus = vk_bus_start(&(vk_bus_options){.capacity = 50, .receive = receive, .user = &got},
                               &(vk_error){0});
    vk_bus_drain(bus);
    post(&(poster){bus, 0, 3});
    vk_bus_drain(bus);
    assert_int_equal(got.count, 3);
    vk_bus_stop(bus);
}

static void keep_message(void *user, vk_log_level level, const char *message)
{
    (void)level;
    vk_buf_puts(user, message);
}

/* BUS-2, as it holds for users' listeners. */
static void a_stuck_listener_loses_events_and_they_are_counted(void **state)
{
    (void)state;
    receiver got = {PTHREAD_MUTEX_INITIALIZER};
    vk_bus *bus = vk_bus_start(&(vk_bus_options){10, true, receive, &got}, &(vk_error){0});
    pthread_mutex_lock(&got.gate);
    post(&(poster){bus, 0, 100});
    pthread_mutex_unlock(&got.gate);
    vk_buf said = {0};
    vk_log_set_sink(keep_message, &said);
    vk_bus_stop(bus);
    vk_log_set_sink(NULL, NULL);
    assert_in_range(got.count, 10, 20);
    char *expected = vk_format("listeners missed %d events", 100 - (int)got.count);
    assert_string_equal(vk_buf_text(&said), expected);
    free(expected);
    vk_buf_free(&said);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_queue_holds_posters_back_and_drops_nothing),
        cmocka_unit_test(draining_delivers_a_small_batch),
        cmocka_unit_test(a_stuck_listener_loses_events_and_they_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
