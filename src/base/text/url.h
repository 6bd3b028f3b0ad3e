/* URLs, and the paths and masters that are spelled like them. Any thread. */
#pragma once

#include "base/memory/buf.h"

/* The parts of `scheme://user@host:port/path`, borrowed from the text. A missing one is empty.
 * Nothing is decoded or checked. */
typedef struct vk_url {
    vk_bytes scheme;
    vk_bytes authority; /* All between the two slashes and the path. */
    vk_bytes address;   /* The authority without a user and password. */
    vk_bytes host;      /* The address without a port. An IPv6 address keeps its brackets. */
    const char *path;   /* To the end of the text, so with any query. */
} vk_url;

/* Text without a scheme begins with its authority, as in "minio:9000/x". A colon that no slash
 * follows ends no scheme. */
vk_url vk_url_parse(const char *text);
bool vk_url_has_scheme(const char *text, const char *scheme); /* In any letter case. */
bool vk_url_is_http(const char *text);                        /* Or HTTPS. */

/* Appends `text` with every byte %-escaped but letters, digits, "-._~" and those in `keep`. */
void vk_url_escape(vk_buf *out, const char *text, const char *keep);
/* Appends to a query the pairs name, value..., NULL. Those whose value is NULL are left out. */
void vk_url_add_query(vk_buf *out, const char *const *pairs);

/* A URL for a message, without the password and query that may hold secrets. By value. */
typedef struct vk_url_label {
    char text[256];
} vk_url_label;

vk_url_label vk_url_show(const char *url);
