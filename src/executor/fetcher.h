/* The client of block servers: copies what they send into local files, over one connection to
 * each. The loop's thread only.
 * Spark: BlockTransferService with its RetryingBlockTransferor. */
#pragma once

#include "base/conf/conf.h"
#include "proto/messages.h"

typedef struct vk_fetcher vk_fetcher;

/* Called once, and never from within vk_fetch. `failure` is NULL, or has VK_FETCH if the other
 * side is to blame; the file is then gone. `data` is that of VK_MSG_DONE, and may be empty. */
typedef void vk_fetch_handler(void *user, const vk_error *failure, vk_bytes data);

/* Called now and then while fetches wait to try a server again. If it is known to be gone, answer
 * with vk_fetcher_give_up, at once or later. */
typedef void vk_unreachable_handler(void *user, const char *address);

/* A connection that fails, or is silent for spark.network.timeout, is made again as
 * spark.shuffle.io.* says. What a server itself refuses is final. */
vk_fetcher *vk_fetcher_new(uv_loop_t *loop, const vk_key *key, const vk_conf *conf,
                           vk_unreachable_handler *on_unreachable, void *user);
/* Fails what waits for a server whose last connection failed. */
void vk_fetcher_give_up(vk_fetcher *fetcher, const char *address);
void vk_fetcher_free(vk_fetcher *fetcher); /* Fails what is under way as VK_CANCELLED. */

/* `request` is a GET_FILE, a GET_SHUFFLE, or a REMOVE_OUTPUTS with a NULL path. */
void vk_fetch(vk_fetcher *fetcher, const char *address, const vk_message *request,
              const char *to_path, vk_fetch_handler *on_done, void *user);
void vk_fetch_file(vk_fetcher *fetcher, vk_location from, const char *name, const char *to_path,
                   vk_fetch_handler *on_done, void *user);
