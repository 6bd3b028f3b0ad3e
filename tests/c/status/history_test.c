/* Logs that grow, and a history server with several clients. */
#include "support/test.h"

#include "base/io/codec.h"
#include "base/io/file.h"
#include "base/rng.h"
#include "net/http_client.h"
#include "status/eventlog/event_json.h"
#include "status/history.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

enum { JOBS = 300 };

static void write_log(const char *app, int jobs, vk_buf *out)
{
    vk_event_write(&(vk_status_event){VK_STATUS_APP_START, 1, .app.id = app}, out);
    for (int32_t job = 0; job < jobs; job++)
        vk_event_write(&(vk_status_event){VK_STATUS_JOB_START, 2, .job.id = job}, out);
}

static void append(const char *path, vk_bytes bytes)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    vk_error err;
    assert_ok(vk_fd_write(fd, bytes, path, &err));
    close(fd);
}

/* Flushed now and then, in mid-line too. */
static void pack(vk_codec codec, vk_bytes text, vk_buf *out)
{
    vk_error err;
    vk_sink *sink = vk_codec_sink(codec, vk_sink_into(out));
    for (vk_cursor rest = vk_cursor_over(text); rest.left;)
        assert_ok(sink->write(sink, vk_read_raw(&rest, VK_MIN(rest.left, 1000)), &err) &&
                  sink->flush(sink, &err));
    assert_ok(sink->finish(sink, &err));
    vk_sink_close(sink);
}

static void count_job(void *user, const vk_status_event *event)
{
    int32_t *count = user;
    if (event->kind == VK_STATUS_JOB_START) assert_int_equal(event->job.id, (*count)++);
}

/* Two parts, each of which arrives in pieces that end anywhere. */
static void follow(const char *parent, vk_codec codec)
{
    vk_buf text = {0}, packed = {0};
    write_log("app", JOBS, &text);
    const uint8_t *cut = (uint8_t *)strchr(vk_buf_text(&text) + text.size / 2, '\n') + 1;
    const vk_bytes parts[] = {{text.data, (size_t)(cut - text.data)},
                              vk_bytes_of((const char *)cut)};
    char *folder = vk_format("%s/%s", parent, vk_codec_name(codec));
    vk_error err;
    assert_ok(vk_make_folders(folder, 0700, &err));

    int32_t jobs = 0;
    vk_log_notes notes = {0};
    vk_log_reader *reader =
        vk_log_reader_new(folder, (vk_log_reading){NULL, count_job, &jobs}, &notes);
    vk_rng rng = {codec};
    for (size_t part = 0; part < VK_COUNT(parts); part++) {
        char *path = vk_format("%s/events_%zu_app", folder, part + 1);
        packed.size = 0;
        pack(codec, parts[part], &packed);
        vk_cursor rest = vk_cursor_over(vk_buf_bytes(&packed));
        append(path, vk_read_raw(&rest, part ? 0 : rest.left / 4));
        assert_ok(vk_log_reader_advance(reader, &err));
        for (size_t size = 8; rest.left; size = vk_rng_below(&rng, 60)) {
            append(path, vk_read_raw(&rest, VK_MIN(rest.left, size)));
            assert_ok(vk_log_reader_advance(reader, &err));
            assert_true(notes.warnings.count <= 1);
        }
        free(path);
    }
    assert_int_equal(jobs, JOBS);
    assert_int_equal(notes.warnings.count, 0);
    vk_log_reader_free(reader);
    vk_log_notes_free(&notes);
    vk_buf_free(&text);
    vk_buf_free(&packed);
    free(folder);
}

static void a_growing_log_gives_each_event_once_under_every_codec(void **state)
{
    const vk_codec codecs[] = {VK_CODEC_NONE, VK_CODEC_ZSTD, VK_CODEC_LZ4,  VK_CODEC_SNAPPY,
                               VK_CODEC_LZF,  VK_CODEC_GZIP, VK_CODEC_BZIP2};
    for (size_t i = 0; i < VK_COUNT(codecs); i++) follow(*state, codecs[i]);
}

static void save_log(const char *folder, const char *name, const char *app, int jobs)
{
    char *path = vk_format("%s/%s", folder, name);
    vk_buf text = {0};
    write_log(app, jobs, &text);
    vk_error err;
    assert_ok(vk_file_replace(path, vk_buf_bytes(&text), 0600, &err));
    vk_buf_free(&text);
    free(path);
}

static void a_longer_log_in_the_place_of_another_is_not_taken_for_growth(void **state)
{
    char *path = vk_format("%s/log", (char *)*state);
    int32_t jobs = 0;
    vk_log_notes notes = {0};
    vk_log_reader *reader =
        vk_log_reader_new(path, (vk_log_reading){NULL, count_job, &jobs}, &notes);
    vk_error err;
    save_log(*state, "log", "one", 2);
    assert_ok(vk_log_reader_advance(reader, &err));
    save_log(*state, "log", "two", 3);
    assert_false(vk_log_reader_advance(reader, &err));
    assert_int_equal(jobs, 2);
    vk_log_reader_free(reader);
    vk_log_notes_free(&notes);
    free(path);
}

static sem_t entered, may_leave;

static bool hold_up(const vk_api_app *app, const char *route, vk_http_call *call)
{
    (void)app, (void)route, (void)call;
    sem_post(&entered);
    sem_wait(&may_leave);
    return true;
}

typedef struct visit {
    vk_http_server *server;
    const char *route;
    int status;
} visit;

static void *get(void *user)
{
    visit *self = user;
    vk_error err;
    vk_http_client *client = vk_http_client_new(&(vk_http_client_options){0}, &err);
    char *url = vk_format("%s/api/v1/%s", vk_http_server_url(self->server), self->route);
    vk_http_reply reply = {0};
    self->status = client && vk_http_fetch(client, &(vk_http_request){.url = url}, &reply, &err)
                       ? reply.status
                       : 0;
    vk_http_reply_free(&reply);
    vk_http_client_free(client);
    free(url);
    return NULL;
}

static int status_of(vk_http_server *server, const char *route)
{
    visit self = {server, route};
    get(&self);
    return self.status;
}

static void a_slow_request_holds_up_no_other_client(void **state)
{
    save_log(*state, "slow", "slow", 1);
    save_log(*state, "quick", "quick", 1);
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.history.fs.logDirectory", *state);
    vk_conf_set(&conf, "spark.history.retainedApplications", "1");
    vk_error err;
    vk_history *history = vk_history_new(&conf, hold_up, &err);
    assert_ok(history);
    vk_http_server *server = vk_http_server_open(
        &(vk_http_server_options){.handler = vk_history_serve, .user = history, .concurrent = true},
        &err);
    assert_ok(server);
    sem_init(&entered, 0, 0);
    sem_init(&may_leave, 0, 0);

    visit slow = {server, "applications/slow/vonk/hold"};
    pthread_t thread;
    pthread_create(&thread, NULL, get, &slow);
    sem_wait(&entered);
    assert_int_equal(status_of(server, "applications"), 200);
    assert_int_equal(status_of(server, "applications/quick/jobs/1"), 404);
    save_log(*state, "slow", "slow", 2);
    save_log(*state, "quick", "quick", 2);
    while (status_of(server, "applications/quick/jobs/1") != 200) vk_history_refresh(history);
    assert_int_equal(status_of(server, "applications/slow/jobs/0"), 200);
    sem_post(&may_leave);
    pthread_join(thread, NULL);
    assert_int_equal(slow.status, 200);
    while (status_of(server, "applications/slow/jobs/1") != 200) vk_history_refresh(history);

    vk_http_server_close(server);
    vk_history_free(history);
    vk_conf_free(&conf);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(a_growing_log_gives_each_event_once_under_every_codec),
        test_with_folder(a_longer_log_in_the_place_of_another_is_not_taken_for_growth),
        test_with_folder(a_slow_request_holds_up_no_other_client),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
