#include "base/os/dynlib.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

/* The wheel's files and symbols have names of their own (packaging/wheel/bundle.py). */
#ifdef VK_BUNDLED
#define PREFIX "vonk_"
#else
#define PREFIX ""
#endif

static char folder[PATH_MAX]; /* Ends in a slash, or is empty for the linker's own search. */

void vk_dynlib_use_bundle_of(const char *package)
{
    snprintf(folder, sizeof folder, "%s/lib/bundled/", package);
}

static bool resolve(vk_dynlib *library, vk_error *err)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s" PREFIX "%s", folder, library->soname);
    void *handle = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return vk_fail(err, VK_UNSUPPORTED, "this needs the library %s: %s", library->soname,
                       dlerror());
    for (size_t i = 0; library->names[i]; i++) {
        snprintf(name, sizeof name, PREFIX "%s", library->names[i]);
        void *function = dlsym(handle, name);
        if (!function)
            return vk_fail(err, VK_UNSUPPORTED, "%s is too old: it has no %s", library->soname,
                           library->names[i]);
        memcpy((char *)library->functions + i * sizeof function, &function, sizeof function);
    }
    return true;
}

bool vk_dynlib_load(vk_dynlib *library, vk_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool loaded = library->loaded = library->loaded || resolve(library, err);
    pthread_mutex_unlock(&lock);
    return loaded;
}
