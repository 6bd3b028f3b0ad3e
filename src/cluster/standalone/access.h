/* What it takes to reach a standalone cluster: its masters' addresses and its key. Any thread. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "net/key.h"

#define VK_ENV_KEY_FILE "VONK_KEY_FILE"

enum { VK_MASTER_PORT = 7077 };

/* Zeroed is empty. Owns its strings. */
typedef struct vk_access {
    vk_strings masters; /* As "host:port". */
    char *key_file;
    vk_key key;
} vk_access;

/* `url` is "spark://host:port,host:port", or NULL for the key alone. A missing key is made, so
 * that the processes of one user on one machine agree in whatever order they start. */
bool vk_access_load(vk_access *access, const vk_conf *conf, const char *url, vk_error *err);
void vk_access_free(vk_access *access);

char *vk_access_key_file(const vk_conf *conf, vk_error *err); /* The caller frees it. */
/* The bearer token of the cluster's HTTP routes. */
bool vk_access_token(const vk_access *access, vk_key_text *token, vk_error *err);
/* Adds what to do about it to a failure to connect. */
void vk_access_advise(const vk_access *access, vk_error *failure);
