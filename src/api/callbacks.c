/* Knows which of the user's callbacks a thread is in, for the calls that cannot work there. */
#include "api/handles.h"

static _Thread_local vk_callback *innermost;

void vk_callback_enter(vk_callback *callback)
{
    callback->outer = innermost;
    innermost = callback;
}

void vk_callback_leave(const vk_callback *callback)
{
    innermost = callback->outer;
}

bool vk_in_callback_of(const vonk_context *context)
{
    const vk_callback *callback = innermost;
    while (callback && callback->context != context) callback = callback->outer;
    return callback != NULL;
}

/* No other callback starts inside a handler. */
bool vk_in_handler(void)
{
    return innermost && innermost->is_handler;
}

vonk_error *vk_error_if_in_handler(const char *function, const char *what)
{
    if (!vk_in_handler()) return NULL;
    vk_error err;
    vk_fail(&err, VK_INVALID, "it waits for %s, so a result handler cannot call it", what);
    return vk_error_export(function, &err);
}
