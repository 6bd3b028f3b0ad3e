/* The input is a Host header, a zero byte and an Authorization header. */
#include "base/memory/mem.h"
#include "net/http_guard.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *host = vk_zalloc(size + 2, 1);
    if (size) memcpy(host, data, size);
    vk_http_visitor visitor = {VK_HTTP_STRANGER, true, host, host + strlen(host) + 1};
    vk_http_guard guard = {"sesame", "0.0.0.0", "node", true, true};
    if (vk_http_guard_judge(&guard, &visitor) == VK_HTTP_ADMIT)
        VK_ASSERT(strstr(visitor.authorization, "sesame"));
    free(host);
    return 0;
}
