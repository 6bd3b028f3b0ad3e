/* bench_test_workers URL COUNT: registers that many workers, each on its own TLS connection and
 * with its own heartbeat, and prints "ready". They offer no cores, so they get nothing to run. */
#include "base/text/text.h"
#include "cluster/standalone/master_link.h"

#include <stdio.h>
#include <sys/resource.h>

enum { PATIENCE_MS = 60000 };

typedef struct test_worker {
    vk_master_link *master_link;
    int port;
} test_worker;

static int64_t unregistered;

static void on_linked(void *user)
{
    const test_worker *worker = user;
    char *id = vk_format("worker-20260101000000-test-%d", worker->port);
    vk_cluster_send(vk_master_link_channel(worker->master_link),
                    &(vk_cluster_message){VK_CLUSTER_REGISTER_WORKER, id,
                                          .offer = {"test", "http://test:8081", worker->port}});
    free(id);
}

static void on_message(void *user, const vk_cluster_message *message)
{
    (void)user;
    if (message->type != VK_CLUSTER_WORKER_ACCEPTED || --unregistered) return;
    puts("ready");
    fflush(stdout);
}

static void on_failed(void *user, const vk_error *why)
{
    (void)user;
    fprintf(stderr, "%s\n", why->message);
    exit(1);
}

int main(int argc, char **argv)
{
    static const vk_master_link_handlers handlers = {on_linked, on_message, on_failed};
    vk_access access = {0};
    vk_error err = {.message = "usage: bench_test_workers URL COUNT"};
    if (argc != 3 || !vk_parse_int(argv[2], &unregistered) || unregistered < 1 ||
        !vk_access_load(&access, &(vk_conf){0}, argv[1], &err))
        on_failed(NULL, &err);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);

    test_worker *workers = VK_NEW_ARRAY(test_worker, (size_t)unregistered);
    for (int i = 0; i < unregistered; i++) {
        workers[i].port = i + 1;
        workers[i].master_link = vk_master_link_open(uv_default_loop(), &access, PATIENCE_MS,
                                                     PATIENCE_MS, &handlers, &workers[i]);
    }
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
