/* AWS keys, and the renewal of those that expire. Any thread. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum { VK_AWS_MAX_TOKEN_BYTES = 1 << 20 };

/* Owned strings. All are NULL for anonymous access. */
typedef struct vk_aws_keys {
    char *access_key, *secret_key, *session_token;
    int64_t expires_ms; /* Of temporary keys. */
} vk_aws_keys;

/* Replaces them with trimmed copies. True if there is any part of a key pair. */
bool vk_aws_keys_set(vk_aws_keys *keys, const char *access, const char *secret, const char *token);
void vk_aws_keys_free(vk_aws_keys *keys);

/* The same for what a service has answered, which must be a whole pair. */
bool vk_aws_keys_receive(vk_aws_keys *keys, const char *access, const char *secret,
                         const char *token, const char *expiration, vk_error *err);

/* The temporary keys that the process keeps under `identity`. `fetch` is called when there are
 * none, and shortly before they expire. Keys that could not be renewed serve until then. */
typedef bool vk_aws_fetcher(const void *user, vk_aws_keys *out, vk_error *err);
bool vk_aws_keys_renew(const char *identity, vk_aws_fetcher *fetch, const void *user,
                       vk_aws_keys *out, vk_error *err);

/* Reads "2024-05-06T07:08:09Z", perhaps with a fraction or an offset, or an HTTP date; or 0. */
int64_t vk_aws_time_ms(const char *text);
