#include "net/address.h"

#include "base/text/text.h"
#include "net/socket.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

vk_address vk_address_of(const char *host, int port)
{
    vk_address address;
    bool needs_brackets = host[0] != '[' && strchr(host, ':');
    snprintf(address.text, sizeof address.text, needs_brackets ? "[%s]:%d" : "%s:%d", host, port);
    return address;
}

bool vk_address_split(const char *address, int default_port, vk_endpoint *out, vk_error *err)
{
    bool bracketed = address[0] == '[';
    const char *host = address + bracketed;
    size_t size = strcspn(host, bracketed ? "] /" : ": /");
    const char *rest = host + size;
    bool valid = size > 0 && size < sizeof out->host && (!bracketed || *rest++ == ']');

    int64_t port = default_port;
    if (valid && *rest) valid = *rest == ':' && vk_parse_int(rest + 1, &port);
    if (!valid || port < 0 || port > UINT16_MAX)
        return vk_fail(err, VK_INVALID, "'%.300s' is not an address of the form host:port",
                       address);
    memcpy(out->host, host, size);
    out->host[size] = 0;
    out->port = (int)port;
    return true;
}

bool vk_host_read(const char *text, vk_endpoint *out, vk_error *err)
{
    const char *colon = strchr(text, ':');
    bool has_port = colon && !strchr(colon + 1, ':'); /* IPv6 has two colons at least. */
    return (!has_port && vk_address_split(vk_address_of(text, 0).text, -1, out, err)) ||
           vk_fail(err, VK_INVALID,
                   "'%.300s' is not a host: write a name or an address, with no scheme or port",
                   text);
}

bool vk_route_to(const char *address, vk_endpoint *local)
{
    vk_endpoint remote;
    vk_error err;
    struct addrinfo *found =
        vk_address_split(address, 1, &remote, &err) ? vk_resolve(&remote, 0, &err) : NULL;
    if (!found) return false;
    bool ok = false;
    for (const struct addrinfo *next = found; next && !ok; next = next->ai_next) {
        struct sockaddr_storage bound = {0};
        socklen_t size = sizeof bound;
        int fd = socket(next->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        if (fd < 0) continue;
        ok = connect(fd, next->ai_addr, next->ai_addrlen) == 0 &&
             getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
             vk_endpoint_from(&bound, size, local);
        close(fd);
    }
    freeaddrinfo(found);
    return ok;
}

void vk_ipv4_addresses(const char *address, vk_strings *out)
{
    vk_endpoint named;
    vk_error err;
    struct addrinfo *found =
        vk_address_split(address, 1, &named, &err) ? vk_resolve(&named, 0, &err) : NULL;
    if (!found) return;
    for (const struct addrinfo *next = found; next; next = next->ai_next)
        if (next->ai_family == AF_INET &&
            getnameinfo(next->ai_addr, next->ai_addrlen, named.host, sizeof named.host, NULL, 0,
                        NI_NUMERICHOST) == 0)
            VK_PUSH(out, vk_strdup(named.host));
    freeaddrinfo(found);
}

bool vk_host_is_loopback(const char *host)
{
    vk_endpoint plain;
    struct in_addr v4;
    struct in6_addr v6;
    if (!vk_host_read(host, &plain, &(vk_error){0})) return false;
    if (inet_pton(AF_INET, plain.host, &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, plain.host, &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(plain.host, "localhost") == 0;
}

bool vk_host_is_wildcard(const char *host)
{
    return strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0 || strcmp(host, "[::]") == 0;
}
