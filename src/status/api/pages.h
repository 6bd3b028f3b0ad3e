/* The web UI's files (ui/), which the build embeds. Any thread. */
#pragma once

#include "net/http_server.h"

/* Which server the pages are talking to. They ask at /ui/site.json. */
typedef enum vk_site {
    VK_SITE_DRIVER,
    VK_SITE_HISTORY,
    VK_SITE_MASTER,
    VK_SITE_WORKER,
} vk_site;

/* Answers a GET of "/", of anything under /ui/, and of Spark's page addresses (/jobs/,
 * /history/APP/ and so on, which lead to ours). Otherwise returns false and leaves `call` alone. */
bool vk_pages_serve(vk_site site, vk_http_call *call);

typedef struct vk_page {
    const char *address; /* Below /ui/. NULL ends the table. */
    const uint8_t *start, *end;
} vk_page;

extern const vk_page vk_pages[]; /* From ui/embed.c. */
