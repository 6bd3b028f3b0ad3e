#include "driver/storage/file_server.h"

#include "base/os/inbox.h"
#include "base/os/thread.h"
#include "executor/block_server.h"

typedef struct reader {
    vk_link link;
    vk_detached_channel *channel;
} reader;

struct vk_file_server {
    vk_inbox inbox; /* Of readers, and at last of `stop`. */
    vk_link stop;
    pthread_t thread;
    uv_loop_t loop;
    vk_block_server *blocks;
    char *folder;
};

static void on_item(vk_inbox *inbox, vk_link *item)
{
    vk_file_server *self = VK_CONTAINER(inbox, vk_file_server, inbox);
    if (item == &self->stop) {
        vk_block_server_free(self->blocks);
        vk_inbox_close(inbox, NULL);
        return;
    }
    reader *arrived = VK_CONTAINER(item, reader, link);
    vk_block_server_serve(self->blocks, vk_channel_attach(&self->loop, arrived->channel),
                          self->folder);
    free(arrived);
}

static void *run(void *user)
{
    vk_file_server *self = user;
    uv_run(&self->loop, UV_RUN_DEFAULT);
    return NULL;
}

static void free_server(vk_file_server *self)
{
    VK_ASSERT(uv_loop_close(&self->loop) == 0);
    vk_inbox_free(&self->inbox);
    free(self->folder);
    free(self);
}

vk_file_server *vk_file_server_start(const char *folder, vk_error *err)
{
    vk_file_server *self = VK_NEW(vk_file_server);
    int failure = uv_loop_init(&self->loop);
    if (failure) {
        free(self);
        vk_fail(err, VK_IO, "cannot make an event loop: %s", uv_strerror(failure));
        return NULL;
    }
    if (vk_inbox_open(&self->inbox, &self->loop, on_item, err)) {
        self->folder = vk_strdup(folder);
        self->blocks = vk_block_server_new(&self->loop);
        if (vk_thread_start(&self->thread, run, self, err)) return self;
        on_item(&self->inbox, &self->stop);
        run(self);
    }
    free_server(self);
    return NULL;
}

void vk_file_server_serve(vk_file_server *server, vk_channel *channel)
{
    reader *arrived = VK_NEW(reader);
    arrived->channel = vk_channel_detach(channel);
    VK_ASSERT(vk_inbox_post(&server->inbox, &arrived->link));
}

void vk_file_server_stop(vk_file_server *server)
{
    if (!server) return;
    VK_ASSERT(vk_inbox_post(&server->inbox, &server->stop));
    pthread_join(server->thread, NULL);
    free_server(server);
}
