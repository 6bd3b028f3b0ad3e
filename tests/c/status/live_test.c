#include "base/io/file.h"
#include "net/http_client.h"
#include "status/api/api.h"
#include "status/story.h"
#include "support/test.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

static void post(void *live, const vk_status_event *event)
{
    vk_live_post(live, event);
}

/* `settings` alternates keys and values, and ends in NULL. */
static vk_live *start(const char *folder, const char *const *settings, vk_error *err)
{
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.ui.enabled", "false");
    vk_conf_set(&conf, "spark.eventLog.enabled", folder ? "true" : "false");
    vk_conf_set(&conf, "spark.eventLog.dir", folder);
    vk_conf_set(&conf, "spark.eventLog.logBlockUpdates.enabled", "true");
    vk_conf_set(&conf, "spark.my.secret", "hunter2");
    for (; settings && *settings; settings += 2) vk_conf_set(&conf, settings[0], settings[1]);
    vk_live *live =
        vk_live_start(&(vk_live_options){&conf, "app-1", NULL, "Test", "ann", 1000}, err);
    vk_conf_free(&conf);
    return live;
}

static char *all_replies(const vk_store *store)
{
    static const char *const routes[] = {"jobs",        "stages",       "stages/1",
                                         "stages/3",    "allexecutors", "storage/rdd",
                                         "environment", "vonk/dag",     "vonk/timeline"};
    vk_buf replies = {0};
    for (size_t i = 0; i < VK_COUNT(routes); i++) {
        char *path = vk_format("/api/v1/applications/app-1/%s", routes[i]);
        vk_http_call call = {"GET", path};
        vk_api_serve_driver(&(vk_api_app){.store = store}, &call);
        assert_int_equal(call.status, 200);
        vk_buf_puts(&replies, vk_buf_text(&call.reply));
        vk_buf_free(&call.reply);
        free(path);
    }
    return vk_buf_take_text(&replies);
}

static void assert_log_matches_live(const char *folder, const char *const *settings,
                                    const char *name)
{
    vk_error err;
    vk_live *live = start(folder, settings, &err);
    assert_ok(live);
    story_of_everything(&(story){post, live, 1000});
    char *seen_live = all_replies(vk_live_lock(live));
    vk_live_unlock(live);
    assert_ok(vk_live_stop(live, 0, &err));

    char *path = vk_fs_join(folder, name);
    vk_log_notes notes = {0};
    vk_store *store = vk_log_load(NULL, path, &notes, &err);
    assert_ok(store);
    assert_int_equal(notes.warnings.count + notes.unknown_events, 0);
    char *seen_in_log = all_replies(store);
    assert_string_equal(seen_in_log, seen_live);
    assert_null(strstr(seen_live, "hunter2"));
    vk_store_free(store);
    free(seen_in_log);
    free(seen_live);
    free(path);
}

static void a_log_gives_the_answers_that_the_driver_gave(void **state)
{
    static const char *const codecs[] = {"zstd", "lz4", "snappy", "lzf"};
    for (size_t i = 0; i < VK_COUNT(codecs); i++) {
        char *name = vk_format("app-1.%s", codecs[i]);
        assert_log_matches_live(*state,
                                (const char *const[]){"spark.eventLog.rolling.enabled", "false",
                                                      "spark.eventLog.compression.codec", codecs[i],
                                                      NULL},
                                name);
        free(name);
    }
}

static void a_log_rolls(void **state)
{
    assert_log_matches_live(*state,
                            (const char *const[]){"spark.eventLog.rolling.maxFileSize", "1k", NULL},
                            "eventlog_v2_app-1");
    assert_int_equal(chdir(*state), 0);
    assert_int_equal(access("eventlog_v2_app-1/events_11_app-1.zstd", F_OK), 0);
    assert_int_equal(access("eventlog_v2_app-1/appstatus_app-1", F_OK), 0);
}

static void a_plain_log_holds_no_secret(void **state)
{
    assert_log_matches_live(*state,
                            (const char *const[]){"spark.eventLog.rolling.enabled", "false",
                                                  "spark.eventLog.compress", "false", NULL},
                            "app-1");
    vk_buf text = {0};
    vk_error err;
    assert_int_equal(chdir(*state), 0);
    assert_ok(vk_file_read("app-1", VK_MIB, &text, &err));
    assert_contains(vk_buf_text(&text), "\"db.password\":\"*********(redacted)\"");
    assert_null(strstr(vk_buf_text(&text), "hunter2"));
    vk_buf_free(&text);
}

static void a_log_that_cannot_be_made_stops_the_start(void **state)
{
    vk_error err;
    assert_null(start("/no/such/folder", NULL, &err));
    assert_contains(err.message, "spark.eventLog.dir");
    assert_null(start(
        *state, (const char *const[]){"spark.eventLog.compression.codec", "gzip", NULL}, &err));
    assert_contains(err.message, "spark.eventLog.compression.codec");

    assert_ok(vk_live_stop(start(*state, NULL, &err), 0, &err));
    assert_null(start(*state, NULL, &err));
    assert_contains(err.message, "spark.eventLog.overwrite");
    vk_live *again =
        start(*state, (const char *const[]){"spark.eventLog.overwrite", "true", NULL}, &err);
    assert_ok(again && vk_live_stop(again, 0, &err));
}

static void a_full_disk_is_reported_and_the_store_goes_on(void **state)
{
    vk_error err;
    vk_live *live = start(
        *state, (const char *const[]){"spark.eventLog.rolling.maxFileSize", "4k", NULL}, &err);
    assert_ok(live);
    assert_int_equal(chdir(*state), 0);
    struct stat before, after;
    assert_int_equal(stat("/dev/full", &before), 0);
    assert_int_equal(symlink("/dev/full", "eventlog_v2_app-1/events_2_app-1.zstd"), 0);
    story_job(&(story){post, live, 1000}, 0, 100, "0");
    assert_int_equal(vk_store_job(vk_live_lock(live), 0)->tasks.succeeded, 100);
    vk_live_unlock(live);
    assert_false(vk_live_stop(live, 0, &err));
    assert_contains(err.message, "No space left");
    assert_int_equal(stat("/dev/full", &after), 0);
    assert_int_equal(after.st_mode, before.st_mode);
    assert_int_equal(access("eventlog_v2_app-1/appstatus_app-1.inprogress", F_OK), 0);
}

static void only_the_owner_and_the_group_may_read_a_log(void **state)
{
    vk_error err;
    mode_t before = umask(022);
    assert_ok(vk_live_stop(start(*state, NULL, &err), 0, &err));
    const char *const single[] = {"spark.eventLog.rolling.enabled", "false", NULL};
    assert_ok(vk_live_stop(start(*state, single, &err), 0, &err));
    umask(before);

    static const char *const paths[] = {"eventlog_v2_app-1", "eventlog_v2_app-1/appstatus_app-1",
                                        "eventlog_v2_app-1/events_1_app-1.zstd", "app-1.zstd"};
    assert_int_equal(chdir(*state), 0);
    for (size_t i = 0; i < VK_COUNT(paths); i++) {
        struct stat status;
        assert_int_equal(stat(paths[i], &status), 0);
        assert_int_equal(status.st_mode & 0777, i ? 0660 : 0770);
    }
}

/* A pipe that nobody reads stands in for storage that does not answer. */
static void stalled_storage_holds_nobody_up_and_loses_nothing(void **state)
{
    static const char *const settings[] = {"spark.eventLog.rolling.maxFileSize",
                                           "256k",
                                           "spark.eventLog.compress",
                                           "false",
                                           "spark.scheduler.listenerbus.eventqueue.capacity",
                                           "8",
                                           NULL};
    static const char part[] = "eventlog_v2_app-1/events_2_app-1";
    vk_error err;
    vk_live *live = start(*state, settings, &err);
    assert_ok(live);
    assert_int_equal(chdir(*state), 0);
    assert_int_equal(mkfifo(part, 0600), 0);
    story_job(&(story){post, live, 1000}, 0, 1000, "0");
    assert_int_equal(vk_store_job(vk_live_lock(live), 0)->status, VK_JOB_STATUS_SUCCEEDED);
    vk_live_unlock(live);

    vk_buf text = {0};
    int fd = open(part, O_RDONLY);
    for (ssize_t got; (got = read(fd, vk_buf_reserve(&text, 4096), 4096)) > 0;)
        text.size += (size_t)got;
    close(fd);
    assert_ok(vk_file_replace(part, vk_buf_bytes(&text), 0600, &err));
    assert_ok(vk_live_stop(live, 0, &err));
    vk_log_notes notes = {0};
    vk_store *store = vk_log_load(NULL, "eventlog_v2_app-1", &notes, &err);
    assert_ok(store);
    assert_int_equal(vk_store_job(store, 0)->tasks.succeeded, 1000);
    assert_true(store->completed);
    vk_log_notes_free(&notes);
    vk_store_free(store);
    vk_buf_free(&text);
}

typedef struct counter {
    vk_live *live;
    int count;
    vk_status_kind last;
} counter;

static void count_events(void *user, const vk_status_event *event)
{
    counter *seen = user;
    seen->last = event->kind;
    vk_live_lock(seen->live);
    vk_live_unlock(seen->live);
    seen->count++;
}

/* BUS-3 */
static void listeners_get_every_event_up_to_the_end(void **state)
{
    (void)state;
    vk_error err;
    vk_live *live = start(NULL, NULL, &err);
    counter first = {live}, second = {live};
    assert_ok(vk_live_add_listener(live, count_events, &first, &err));
    assert_ok(vk_live_add_listener(live, count_events, &second, &err));
    story_job(&(story){post, live, 1000}, 0, 10, "0");
    assert_ok(vk_live_stop(live, 0, &err));
    assert_int_equal(first.count, second.count);
    assert_int_equal(second.count, 4 + 2 * 11 + 1);
    assert_int_equal(second.last, VK_STATUS_APP_END);
}

typedef struct gate {
    sem_t reached, opened;
    int passed;
} gate;

static void wait_at(gate *self)
{
    if (self->passed++) return;
    sem_post(&self->reached);
    sem_wait(&self->opened);
}

static void wait_with_event(void *user, const vk_status_event *event)
{
    (void)event;
    wait_at(user);
}

static void a_stuck_listener_holds_nobody_up_and_misses_nothing(void **state)
{
    (void)state;
    enum { TASKS = 15000 };
    vk_error err;
    gate stuck = {0};
    sem_init(&stuck.reached, 0, 0);
    sem_init(&stuck.opened, 0, 0);
    vk_live *live = start(NULL, NULL, &err);
    assert_ok(vk_live_add_listener(live, wait_with_event, &stuck, &err));
    story_job(&(story){post, live, 1000}, 0, TASKS, "0");
    vk_live_lock(live);
    vk_live_unlock(live);
    sem_post(&stuck.opened);
    assert_ok(vk_live_stop(live, 0, &err));
    assert_int_equal(stuck.passed, 4 + 2 * (TASKS + 1) + 1);
}

static bool wait_for_stack(void *user, int64_t task_id, vk_buf *out, vk_error *err)
{
    (void)task_id, (void)out, (void)err;
    wait_at(user);
    return true;
}

/* Takes the address, and returns the status. */
static void *fetch(void *url)
{
    vk_error err;
    vk_http_reply reply = {0};
    vk_http_client *client = vk_http_client_new(&(vk_http_client_options){0}, &err);
    vk_http_fetch(client, &(vk_http_request){.url = url}, &reply, &err);
    intptr_t status = reply.status;
    vk_http_reply_free(&reply);
    vk_http_client_free(client);
    free(url);
    return (void *)status;
}

static void a_slow_request_holds_up_no_other_client(void **state)
{
    (void)state;
    vk_error err;
    gate slow = {0};
    sem_init(&slow.reached, 0, 0);
    sem_init(&slow.opened, 0, 0);
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.ui.port", "0");
    vk_live_engine engine = {.task_stack = wait_for_stack, .user = &slow};
    vk_live *live = vk_live_start(&(vk_live_options){&conf, "app-1", .engine = engine}, &err);
    const char *url = vk_live_ui_url(live);
    pthread_t client;
    pthread_create(&client, NULL, fetch,
                   vk_format("%s/api/v1/applications/app-1/threads?taskId=0", url));
    sem_wait(&slow.reached);
    assert_int_equal((intptr_t)fetch(vk_format("%s/api/v1/applications/app-1/jobs", url)), 200);
    sem_post(&slow.opened);
    pthread_join(client, NULL);
    assert_ok(vk_live_stop(live, 0, &err));
    vk_conf_free(&conf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(a_log_gives_the_answers_that_the_driver_gave),
        test_with_folder(a_log_rolls),
        test_with_folder(a_plain_log_holds_no_secret),
        test_with_folder(a_log_that_cannot_be_made_stops_the_start),
        test_with_folder(a_full_disk_is_reported_and_the_store_goes_on),
        test_with_folder(only_the_owner_and_the_group_may_read_a_log),
        test_with_folder(stalled_storage_holds_nobody_up_and_loses_nothing),
        cmocka_unit_test(listeners_get_every_event_up_to_the_end),
        cmocka_unit_test(a_stuck_listener_holds_nobody_up_and_misses_nothing),
        cmocka_unit_test(a_slow_request_holds_up_no_other_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
