/* Pre-shared keys: one for each cluster and one for each application. Any thread.
 * Hand a key to a child in its environment or on a descriptor, never in its arguments. */
#pragma once

#include "base/error.h"

enum { VK_KEY_SIZE = 32 };

typedef struct vk_key {
    uint8_t bytes[VK_KEY_SIZE];
} vk_key;

typedef struct vk_key_text {
    char text[2 * VK_KEY_SIZE + 1];
} vk_key_text;

vk_key vk_key_random(void);
vk_key_text vk_key_to_hex(const vk_key *key);
/* Takes either letter case, a byte order mark and surrounding white space. */
bool vk_key_from_hex(const char *text, vk_key *key, vk_error *err);
bool vk_key_equal(const vk_key *a, const vk_key *b); /* In constant time. */

/* A secret for one purpose that does not give the key away (HMAC-SHA256). It loads OpenSSL. */
bool vk_key_derive(const vk_key *key, const char *purpose, vk_key *derived, vk_error *err);

/* Refuses a file that other users may read. */
bool vk_key_load(const char *path, vk_key *key, vk_error *err);
/* A missing file is made with mode 0600, in folders of mode 0700. Processes that race agree. */
bool vk_key_load_or_create(const char *path, vk_key *key, vk_error *err);
