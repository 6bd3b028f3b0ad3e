/* Who may ask the HTTP server for what. docs/security.md gives the rules. Pure. */
#pragma once

#include "base/core.h"

typedef struct vk_http_guard {
    const char *token; /* NULL if there is none. */
    const char *bound_host;
    const char *machine_name;
    bool beyond_loopback;
    bool pages_change; /* Whether anything but a bearer token can authorise a change. */
} vk_http_guard;

/* Who owns the client's socket. */
typedef enum vk_http_role {
    VK_HTTP_STRANGER,
    VK_HTTP_VIEWER, /* A user of this machine whom spark.ui.view.acls names. */
    VK_HTTP_OWNER,  /* The server's own user, or root. */
} vk_http_role;

typedef struct vk_http_visitor {
    vk_http_role role;
    bool changes;
    /* Host, Authorization, Origin and Sec-Fetch-Site; NULL where absent. */
    const char *host, *authorization, *origin, *fetch_site;
} vk_http_visitor;

typedef enum vk_http_verdict {
    VK_HTTP_ADMIT,
    VK_HTTP_FOREIGN_HOST,
    VK_HTTP_FOREIGN_PAGE, /* A change that another site's page asked for. */
    VK_HTTP_NEEDS_LOGIN,  /* A read, for which Basic authentication will do. */
    VK_HTTP_NEEDS_BEARER, /* A change. */
} vk_http_verdict;

vk_http_verdict vk_http_guard_judge(const vk_http_guard *guard, const vk_http_visitor *visitor);
