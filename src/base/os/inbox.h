/* Hands items from any thread to a loop's thread, in order. Zeroed is closed. */
#pragma once

#include "base/error.h"
#include "base/memory/list.h"

#include <pthread.h>
#include <uv.h>

typedef struct vk_inbox vk_inbox;
typedef void vk_inbox_handler(vk_inbox *inbox, vk_link *item); /* Takes the item. */

struct vk_inbox {
    uv_poll_t wake; /* First, so that a close callback's handle is the inbox. */
    int wake_fd;
    vk_inbox_handler *handler;
    pthread_mutex_t lock; /* Of the rest. */
    vk_list items;
    bool is_open;
};

bool vk_inbox_open(vk_inbox *inbox, uv_loop_t *loop, vk_inbox_handler *handler, vk_error *err);
/* Any thread. False once it has closed, and the item is then still the caller's. */
bool vk_inbox_post(vk_inbox *inbox, vk_link *item);
/* On the loop's thread, also from the handler. Items that were posted are still handled.
 * `closed` may be NULL. */
void vk_inbox_close(vk_inbox *inbox, uv_close_cb closed);
void vk_inbox_free(vk_inbox *inbox); /* Once it has closed, and no thread can be posting. */
