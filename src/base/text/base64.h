/* Base64 in the standard alphabet of RFC 4648. Any thread. */
#pragma once

#include "base/memory/buf.h"

void vk_base64_encode(vk_bytes bytes, vk_buf *out);
/* Allows white space and missing padding. False for anything else that is malformed. */
bool vk_base64_decode(const char *text, vk_buf *out);
