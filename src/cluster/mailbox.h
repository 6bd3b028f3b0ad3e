/* Hands pointers from any thread to a loop's thread, in order. */
#pragma once

#include "base/vec.h"

#include <pthread.h>
#include <uv.h>

typedef struct vk_mailbox {
    uv_async_t wake; /* First, so that a close callback's handle is the mailbox. */
    pthread_mutex_t lock;
    VK_VEC(void *) letters;
    void (*deliver)(struct vk_mailbox *mailbox, void *letter); /* Takes the letter. */
} vk_mailbox;

void vk_mailbox_open(vk_mailbox *mailbox, uv_loop_t *loop,
                     void (*deliver)(vk_mailbox *mailbox, void *letter));
void vk_mailbox_post(vk_mailbox *mailbox, void *letter);
/* On the loop's thread, once no other thread will post. Letters that have been posted are still
 * delivered. It may be called from `deliver`, and `closed` may be NULL. */
void vk_mailbox_close(vk_mailbox *mailbox, uv_close_cb closed);
