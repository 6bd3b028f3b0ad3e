/* Libraries that are loaded at first use, so that a job that needs none starts without them.
 *
 *     #define SQLITE_FUNCTIONS(X) X(sqlite3_open) X(sqlite3_close)
 *     VK_DYNLIB(sqlite, "libsqlite3.so.0", SQLITE_FUNCTIONS);
 *
 * defines `bool sqlite_load(vk_error *)`, for any thread, and then `sqlite.sqlite3_open(...)`. */
#pragma once

#include "base/error.h"

typedef struct vk_dynlib {
    const char *soname;
    const char *const *names; /* Ends in NULL. */
    void *functions;          /* A struct with a pointer for each name. */
    bool loaded;
} vk_dynlib;

bool vk_dynlib_load(vk_dynlib *library, vk_error *err);

/* The wheel carries these libraries. Its shared objects know the way there, but pip copies the
 * command out of the package, so that has to say where the package is, before it starts a thread.
 */
void vk_dynlib_use_bundle_of(const char *package);

#define VK_DYNLIB_FIELD(function) __typeof__(function) *function;
#define VK_DYNLIB_NAME(function) #function,
#define VK_DYNLIB(name, soname, LIST)                                   \
    static struct {                                                     \
        LIST(VK_DYNLIB_FIELD)                                           \
    } name;                                                             \
    static bool name##_load(vk_error *err)                              \
    {                                                                   \
        static const char *const names[] = {LIST(VK_DYNLIB_NAME) NULL}; \
        static vk_dynlib library = {soname, names, &name, false};       \
        return vk_dynlib_load(&library, err);                           \
    }                                                                   \
    _Static_assert(sizeof name > 0, "needs a function")
