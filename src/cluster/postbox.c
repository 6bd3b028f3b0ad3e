#include "cluster/postbox.h"

static void deliver_all(uv_async_t *wake)
{
    vk_postbox *postbox = VK_CONTAINER(wake, vk_postbox, wake);
    pthread_mutex_lock(&postbox->lock);
    void **letters = postbox->letters.items;
    size_t count = postbox->letters.count;
    memset(&postbox->letters, 0, sizeof postbox->letters);
    pthread_mutex_unlock(&postbox->lock);

    for (size_t i = 0; i < count; i++) postbox->deliver(postbox, letters[i]);
    free(letters);
}

void vk_postbox_open(vk_postbox *postbox, uv_loop_t *loop,
                     void (*deliver)(vk_postbox *postbox, void *letter))
{
    *postbox = (vk_postbox){.lock = PTHREAD_MUTEX_INITIALIZER, .deliver = deliver};
    VK_ASSERT(uv_async_init(loop, &postbox->wake, deliver_all) == 0);
}

void vk_postbox_post(vk_postbox *postbox, void *letter)
{
    /* The wake-up is sent under the lock, or the receiver could close the handle before it. */
    pthread_mutex_lock(&postbox->lock);
    VK_PUSH(&postbox->letters, letter);
    uv_async_send(&postbox->wake);
    pthread_mutex_unlock(&postbox->lock);
}

void vk_postbox_close(vk_postbox *postbox, uv_close_cb closed)
{
    deliver_all(&postbox->wake);
    uv_close((uv_handle_t *)&postbox->wake, closed);
}
