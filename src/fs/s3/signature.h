/* AWS Signature Version 4. libcurl has one, but until version 8 it signs queries and odd keys
 * wrongly. Loads libcrypto at first use. Any thread. */
#pragma once

#include "base/memory/buf.h"
#include "base/memory/vec.h"
#include "fs/s3/keys.h"

typedef struct vk_aws_request {
    const char *service, *method, *host, *region;
    const char *path, *query; /* Escaped; the query sorted by name, each with its '='. */
    vk_bytes body;
    bool signs_body; /* Not needed where TLS and a checksum protect it. */
    int64_t now_ms;
} vk_aws_request;

/* Adds Content-MD5, by which S3 checks what arrives. False if the system forbids MD5. */
bool vk_aws_add_checksum(vk_bytes body, vk_strings *headers);

/* Signs `headers` ("lower-case-name:value") too, and adds those that the signature needs. */
bool vk_aws_sign(const vk_aws_request *request, const vk_aws_keys *keys, vk_strings *headers,
                 vk_error *err);
