/* Hands pointers from any thread to a loop's thread, in order. */
#pragma once

#include "base/memory/vec.h"

#include <pthread.h>
#include <uv.h>

typedef struct vk_postbox {
    uv_async_t wake; /* First, so that a close callback's handle is the postbox. */
    pthread_mutex_t lock;
    VK_VEC(void *) letters;
    void (*deliver)(struct vk_postbox *postbox, void *letter); /* Takes the letter. */
} vk_postbox;

void vk_postbox_open(vk_postbox *postbox, uv_loop_t *loop,
                     void (*deliver)(vk_postbox *postbox, void *letter));
void vk_postbox_post(vk_postbox *postbox, void *letter);
/* On the loop's thread, once no other thread will post. Letters that have been posted are still
 * delivered. It may be called from `deliver`, and `closed` may be NULL. */
void vk_postbox_close(vk_postbox *postbox, uv_close_cb closed);
