/* Broadcasts: files in the driver's folder, which executors read in place or fetch. */
#include "driver/context.h"

#include "base/io/file.h"

#include <unistd.h>

char *vk_driver_broadcast_path(const vk_driver *driver, uint64_t id)
{
    return vk_format("%s/%s", driver->app.scratch.path, vk_broadcast_name(id).text);
}

bool vk_driver_broadcast(vk_driver *driver, vk_bytes value, uint64_t *id, vk_error *err)
{
    if (!vk_engine_is_usable(driver, err)) return false;
    *id = atomic_fetch_add(&driver->next_broadcast, 1);
    char *path = vk_driver_broadcast_path(driver, *id);
    bool ok = vk_file_replace(path, value, 0600, err);
    free(path);
    return ok;
}

typedef struct dropped_broadcast {
    vk_engine_call call;
    uint64_t id;
} dropped_broadcast;

static void drop_broadcast(vk_driver *driver, vk_engine_call *call)
{
    vk_peers_send(driver,
                  &(vk_message){VK_MSG_DROP_BROADCAST, .id = ((dropped_broadcast *)call)->id});
    free(call);
}

void vk_driver_drop_broadcast(vk_driver *driver, uint64_t id, bool destroy)
{
    vk_error ignored;
    if (!vk_engine_is_usable(driver, &ignored)) return;
    if (destroy) {
        char *path = vk_driver_broadcast_path(driver, id);
        unlink(path);
        free(path);
    }
    dropped_broadcast *dropped = VK_NEW(dropped_broadcast);
    *dropped = (dropped_broadcast){{.run = drop_broadcast}, id};
    if (!vk_engine_post(driver, &dropped->call)) free(dropped);
}
