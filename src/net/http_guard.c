#include "net/http_guard.h"

#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/url.h"

#include <arpa/inet.h>
#include <strings.h>

/* Takes the same time wherever the first difference is. */
static bool is_token(const char *token, vk_bytes given)
{
    if (!token || !*token || strlen(token) != given.size) return false;
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < given.size; i++) difference |= (uint8_t)token[i] ^ given.data[i];
    return difference == 0;
}

/* What follows the scheme's name, or nothing. */
static vk_bytes credentials(const char *authorization, const char *scheme)
{
    size_t size = strlen(scheme);
    if (!authorization || strncasecmp(authorization, scheme, size) != 0) return (vk_bytes){0};
    return vk_trim(vk_bytes_of(authorization + size));
}

static bool has_password(const char *token, vk_bytes base64)
{
    char *text = vk_strndup(base64.size ? (const char *)base64.data : "", base64.size);
    vk_buf plain = {0};
    if (!vk_base64_decode(text, &plain)) plain.size = 0;
    free(text);
    const char *colon = strchr(vk_buf_text(&plain), ':');
    bool matches = colon && is_token(token, vk_bytes_of(colon + 1));
    vk_buf_free(&plain);
    return matches;
}

/* Another site can point a name of its own at this machine, and its pages could then read ours.
 * It cannot do so with an address or with a name that we know. */
static bool names_this_machine(const vk_http_guard *guard, const char *header)
{
    if (!header) return true; /* Browsers always send one. */
    bool bracketed = header[0] == '[';
    char *host = vk_strndup(header + bracketed, strcspn(header + bracketed, bracketed ? "]" : ":"));
    struct in6_addr address;
    bool known = inet_pton(bracketed ? AF_INET6 : AF_INET, host, &address) == 1 ||
                 strcasecmp(host, "localhost") == 0 || strcasecmp(host, guard->bound_host) == 0 ||
                 strcasecmp(host, guard->machine_name) == 0;
    free(host);
    return known;
}

/* A browser says which page a change comes from. Other ports of this machine are other sites. */
static bool is_from_own_page(const vk_http_visitor *visitor)
{
    if (visitor->fetch_site) return strcmp(visitor->fetch_site, "same-origin") == 0;
    vk_url origin = vk_url_parse(visitor->origin ? visitor->origin : "");
    return origin.scheme.size && visitor->host &&
           strcasecmp((const char *)origin.authority.data, visitor->host) == 0;
}

vk_http_verdict vk_http_guard_judge(const vk_http_guard *guard, const vk_http_visitor *visitor)
{
    bool known_host = names_this_machine(guard, visitor->host);
    if (!known_host && !guard->beyond_loopback) return VK_HTTP_FOREIGN_HOST;
    if (is_token(guard->token, credentials(visitor->authorization, "Bearer ")))
        return VK_HTTP_ADMIT;

    vk_http_role role = known_host ? visitor->role : VK_HTTP_STRANGER;
    bool logged_in = has_password(guard->token, credentials(visitor->authorization, "Basic "));
    if (!visitor->changes)
        return logged_in || role != VK_HTTP_STRANGER ? VK_HTTP_ADMIT : VK_HTTP_NEEDS_LOGIN;
    if (!guard->pages_change) return VK_HTTP_NEEDS_BEARER;

    /* A browser lends its user's socket and password to any page that asks. */
    bool from_a_page = visitor->origin || visitor->fetch_site;
    if (from_a_page && !is_from_own_page(visitor)) return VK_HTTP_FOREIGN_PAGE;
    return role == VK_HTTP_OWNER || (logged_in && from_a_page) ? VK_HTTP_ADMIT
                                                               : VK_HTTP_NEEDS_BEARER;
}
