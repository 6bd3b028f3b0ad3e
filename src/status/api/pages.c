#include "status/api/pages.h"

#include "base/memory/map.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "net/http_client.h"

#include <inttypes.h>
#include <stdio.h>

/* The pages load nothing from elsewhere and run no inline script, whatever a log may hold. */
static const char policy[] = "default-src 'self'; base-uri 'none'; form-action 'none'; "
                             "object-src 'none'; frame-ancestors 'self'";

static const char *type_of(const char *address)
{
    if (vk_ends_with(address, ".js")) return "text/javascript; charset=utf-8";
    if (vk_ends_with(address, ".css")) return "text/css; charset=utf-8";
    if (vk_ends_with(address, ".svg")) return "image/svg+xml";
    if (vk_ends_with(address, ".txt")) return VK_HTTP_TEXT;
    return "text/html; charset=utf-8";
}

static const vk_page *find_page(const char *address)
{
    for (const vk_page *page = vk_pages; page->address; page++)
        if (strcmp(page->address, address) == 0) return page;
    return NULL;
}

static bool send_page(const vk_page *page, vk_http_call *call)
{
    if (!page) return false;
    vk_bytes content = {page->start, (size_t)(page->end - page->start)};
    char tag[24];
    snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", vk_hash_bytes(content));
    const char *held = vk_http_call_header(call, "If-None-Match");

    call->status = held && strcmp(held, tag) == 0 ? 304 : 200;
    call->type = type_of(page->address);
    if (call->status == 200) vk_buf_put(&call->reply, content.data, content.size);
    vk_http_call_add_header(call, "ETag", tag);
    vk_http_call_add_header(call, "Cache-Control", "no-cache");
    vk_http_call_add_header(call, "Content-Security-Policy", policy);
    vk_http_call_add_header(call, "Referrer-Policy", "no-referrer");
    return true;
}

static bool send_site(vk_site site, vk_http_call *call)
{
    static const char *const names[] = {[VK_SITE_DRIVER] = "driver",
                                        [VK_SITE_HISTORY] = "history",
                                        [VK_SITE_MASTER] = "master",
                                        [VK_SITE_WORKER] = "worker"};
    vk_json_writer json = {&call->reply};
    vk_json_begin_object(&json, NULL);
    vk_json_put_text(&json, "site", names[site]);
    vk_json_put_text(&json, "version", VK_VERSION);
    vk_json_end_object(&json);
    call->status = 200;
    return true;
}

static bool is_spark_page(vk_site site, const vk_http_call *call)
{
    const char *path = call->path;
    static const char *const folders[] = {"/jobs",      "/stages",  "/storage", "/environment",
                                          "/executors", "/logPage", "/SQL"};
    if (site == VK_SITE_HISTORY) return vk_starts_with(path, "/history/");
    if (site == VK_SITE_MASTER) return vk_is_route(call, "GET", "/app");
    if (site == VK_SITE_WORKER) return vk_is_route(call, "GET", "/logPage");
    for (size_t i = 0; i < VK_COUNT(folders); i++) {
        const char *rest = vk_starts_with(path, folders[i]) ? path + strlen(folders[i]) : "?";
        if (*rest == '\0' || *rest == '/') return true;
    }
    return false;
}

/* Our addresses are Spark's, behind a "#". The way up is relative so that a proxy may add a prefix.
 */
static bool redirect_to_page(vk_http_call *call)
{
    static const char *const kept[] = {"id",         "attempt", "appId", "driverId",
                                       "executorId", "logType", "taskId"};
    vk_buf target = {0};
    vk_buf_puts(&target, "./");
    for (const char *at = call->path + 1; *at; at++)
        if (*at == '/') vk_buf_puts(&target, "../");
    vk_buf_puts(&target, "#");
    vk_url_escape(&target, call->path, "/");
    char separator = '?';
    for (size_t i = 0; i < VK_COUNT(kept); i++) {
        const char *value = vk_http_call_query(call, kept[i]);
        if (!value) continue;
        vk_buf_printf(&target, "%c%s=", separator, kept[i]);
        vk_url_escape(&target, value, "/");
        separator = '&';
    }
    vk_http_call_add_header(call, "Location", vk_buf_text(&target));
    vk_buf_free(&target);
    call->status = 302;
    return true;
}

bool vk_pages_serve(vk_site site, vk_http_call *call)
{
    const char *path = call->path;
    if (strcmp(call->method, "GET") != 0) return false;
    if (strcmp(path, "/") == 0) return send_page(find_page("index.html"), call);
    if (strcmp(path, "/ui/site.json") == 0) return send_site(site, call);
    if (vk_starts_with(path, "/ui/")) return send_page(find_page(path + 4), call);
    return is_spark_page(site, call) && redirect_to_page(call);
}
