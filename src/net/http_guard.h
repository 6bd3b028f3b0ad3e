/* Who may ask the HTTP server for what: the rules listed in http_server.h. Pure. */
#pragma once

#include "base/core.h"

typedef struct vk_http_guard {
    const char *token; /* NULL if there is none. */
    const char *bound_host;
    const char *machine_name;
    bool beyond_loopback;
} vk_http_guard;

typedef struct vk_http_visitor {
    bool from_loopback;
    bool changes;
    const char *host;          /* The two headers, */
    const char *authorization; /* NULL where absent. */
} vk_http_visitor;

typedef enum vk_http_verdict {
    VK_HTTP_ADMIT,
    VK_HTTP_FOREIGN_HOST,
    VK_HTTP_NEEDS_LOGIN,  /* A read, for which Basic authentication will do. */
    VK_HTTP_NEEDS_BEARER, /* A change. */
} vk_http_verdict;

vk_http_verdict vk_http_guard_judge(const vk_http_guard *guard, const vk_http_visitor *visitor);
