/* The client of block servers: copies what they send into local files, over one connection to
 * each. The loop's thread only. */
#pragma once

#include "proto/messages.h"

typedef struct vk_fetcher vk_fetcher;

/* Called once, and never from within vk_fetch. `failure` is NULL, or has VK_FETCH if the other
 * side is to blame; the file is then gone. `data` is that of VK_MSG_DONE, and may be empty. */
typedef void vk_fetch_handler(void *user, const vk_error *failure, vk_bytes data);

/* A server that is silent for `timeout_ms` fails all that waits for it. */
vk_fetcher *vk_fetcher_new(uv_loop_t *loop, const vk_key *key, int64_t timeout_ms);
void vk_fetcher_free(vk_fetcher *fetcher); /* Fails what is under way as VK_CANCELLED. */

/* `request` is a GET_FILE or a GET_SHUFFLE. */
void vk_fetch(vk_fetcher *fetcher, const char *address, const vk_message *request,
              const char *to_path, vk_fetch_handler *on_done, void *user);
void vk_fetch_file(vk_fetcher *fetcher, vk_place from, const char *name, const char *to_path,
                   vk_fetch_handler *on_done, void *user);
