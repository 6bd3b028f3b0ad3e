#include "base/error.h"

#include "base/memory/mem.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Formats apart from the message, because an argument may point into it. */
static void compose(vk_error *err, const char *format, va_list arguments, const char *cause)
{
    char *head = vk_vformat(format, arguments);
    char *text = cause ? vk_format("%s: %s", head, cause) : vk_strdup(head);
    snprintf(err->message, sizeof err->message, "%s", text);
    free(text);
    free(head);
}

static vk_code code_of(int number)
{
    switch (number) {
    case ENOENT: return VK_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY: return VK_EXISTS;
    case EACCES:
    case EPERM: return VK_DENIED;
    case ETIMEDOUT: return VK_TIMEOUT;
    default: return VK_IO;
    }
}

bool vk_fail(vk_error *err, vk_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, NULL);
    va_end(arguments);
    err->code = code;
    return false;
}

bool vk_fail_errno(vk_error *err, const char *format, ...)
{
    int number = errno;
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, strerror_r(number, cause, sizeof cause));
    va_end(arguments);
    err->code = code_of(number);
    return false;
}

bool vk_error_wrap(vk_error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, format, arguments, err->message);
    va_end(arguments);
    return false;
}
