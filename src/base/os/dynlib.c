#include "base/os/dynlib.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static bool resolve(vk_dynlib *library, vk_error *err)
{
    void *handle = dlopen(library->soname, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return vk_fail(err, VK_UNSUPPORTED, "this needs the library %s: %s", library->soname,
                       dlerror());
    for (size_t i = 0; library->names[i]; i++) {
        void *function = dlsym(handle, library->names[i]);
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
