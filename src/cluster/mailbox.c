#include "cluster/mailbox.h"

static void deliver_all(uv_async_t *wake)
{
    vk_mailbox *mailbox = VK_CONTAINER(wake, vk_mailbox, wake);
    pthread_mutex_lock(&mailbox->lock);
    void **letters = mailbox->letters.items;
    size_t count = mailbox->letters.count;
    memset(&mailbox->letters, 0, sizeof mailbox->letters);
    pthread_mutex_unlock(&mailbox->lock);

    for (size_t i = 0; i < count; i++) mailbox->deliver(mailbox, letters[i]);
    free(letters);
}

void vk_mailbox_open(vk_mailbox *mailbox, uv_loop_t *loop,
                     void (*deliver)(vk_mailbox *mailbox, void *letter))
{
    *mailbox = (vk_mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .deliver = deliver};
    VK_ASSERT(uv_async_init(loop, &mailbox->wake, deliver_all) == 0);
}

void vk_mailbox_post(vk_mailbox *mailbox, void *letter)
{
    /* The wake-up is sent under the lock, or the receiver could close the handle before it. */
    pthread_mutex_lock(&mailbox->lock);
    VK_PUSH(&mailbox->letters, letter);
    uv_async_send(&mailbox->wake);
    pthread_mutex_unlock(&mailbox->lock);
}

void vk_mailbox_close(vk_mailbox *mailbox, uv_close_cb closed)
{
    deliver_all(&mailbox->wake);
    uv_close((uv_handle_t *)&mailbox->wake, closed);
}
