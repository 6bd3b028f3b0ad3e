/* Errors. A function that can fail takes a vk_error last and returns false or NULL after filling
 * it. The message is a plain clause without a full stop that names the cause and the file, line
 * or setting. A vk_error owns no memory. */
#pragma once

#include "base/core.h"

typedef enum vk_code {
    VK_OK,
    VK_INVALID,   /* A bad argument, setting or request. */
    VK_NOT_FOUND, /* No such file, id or name. */
    VK_EXISTS,    /* The target is already there. */
    VK_DENIED,    /* Permissions, credentials, or a commit that was refused. */
    VK_IO,        /* The system or a peer failed. */
    VK_CORRUPT,   /* Stored or received bytes are damaged. */
    VK_LIMIT,     /* A stated limit was passed. */
    VK_TIMEOUT,
    VK_CANCELLED,
    VK_UNSUPPORTED,
    VK_USER,  /* The user's function failed; its language holds the details. */
    VK_FETCH, /* A shuffle block could not be read. */
    VK_JOB,   /* A job was aborted. */
} vk_code;

typedef struct vk_error {
    vk_code code;
    char message[1020];
} vk_error;

/* All three return false, so that `return vk_fail(...)` reads naturally. */
bool vk_fail(vk_error *err, vk_code code, const char *format, ...) VK_PRINTF(3, 4);
/* Takes the code from errno and appends its text. */
bool vk_fail_errno(vk_error *err, const char *format, ...) VK_PRINTF(2, 3);
/* Puts "context: " in front of the message. */
bool vk_error_wrap(vk_error *err, const char *format, ...) VK_PRINTF(2, 3);

/* A call that succeeds leaves the caller's error alone, so one that gets over failures on its way
 * works on an error of its own. This hands that one on unless `ok`, and returns `ok`. */
static inline bool vk_error_unless(bool ok, const vk_error *own, vk_error *err)
{
    if (!ok) *err = *own;
    return ok;
}
