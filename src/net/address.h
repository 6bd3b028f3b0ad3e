/* Addresses are text: "host:port" or "[::1]:port" for TCP, which always carries TLS, or the
 * absolute path of a Unix socket. Any thread. */
#pragma once

#include "base/error.h"
#include "base/memory/vec.h"

typedef struct vk_address {
    char text[280];
} vk_address;

typedef struct vk_endpoint {
    char host[256]; /* Without brackets. */
    int port;
} vk_endpoint;

static inline bool vk_address_is_path(const char *address)
{
    return address[0] == '/';
}

vk_address vk_address_of(const char *host, int port);
/* `default_port` is for an address without one; -1 makes that an error. */
bool vk_address_split(const char *address, int default_port, vk_endpoint *out, vk_error *err);

/* A host without a port, as a user writes it: an IPv6 address may be in brackets. The port is 0. */
bool vk_host_read(const char *text, vk_endpoint *out, vk_error *err);

/* This machine's address on the route to `address`, found without sending anything. It blocks
 * while a name is looked up. */
bool vk_route_to(const char *address, vk_endpoint *local);

/* Appends the IPv4 addresses of the host in `address`, if it has any. It blocks likewise. */
void vk_ipv4_addresses(const char *address, vk_strings *out);

/* These two go by the text alone and look nothing up. */
bool vk_host_is_loopback(const char *host);
bool vk_host_is_wildcard(const char *host);
