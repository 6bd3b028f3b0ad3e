#include "base/os/work.h"

#include "base/memory/mem.h"

#include <pthread.h>

typedef struct piece {
    uv_async_t finished;
    pthread_t thread;
    bool has_thread;
    void (*work)(void *user), (*done)(void *user);
    void *user;
} piece;

static void *run(void *user)
{
    piece *self = user;
    self->work(self->user);
    uv_async_send(&self->finished);
    return NULL;
}

static void on_closed(uv_handle_t *finished)
{
    free(finished->data);
}

static void on_finished(uv_async_t *finished)
{
    piece *self = finished->data;
    if (self->has_thread) pthread_join(self->thread, NULL);
    uv_close((uv_handle_t *)finished, on_closed);
    if (self->done) self->done(self->user);
}

void vk_work_start(uv_loop_t *loop, void (*work)(void *user), void (*done)(void *user), void *user)
{
    piece *self = VK_NEW(piece);
    *self = (piece){.finished.data = self, .work = work, .done = done, .user = user};
    VK_ASSERT(uv_async_init(loop, &self->finished, on_finished) == 0);
    self->has_thread = pthread_create(&self->thread, NULL, run, self) == 0;
    if (!self->has_thread) run(self);
}
