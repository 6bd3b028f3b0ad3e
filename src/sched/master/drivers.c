/* Drivers in cluster deploy mode (DRV-1, DRV-3, DRV-5, DRV-6). Every change of state is saved. */
#include "sched/master/internal.h"

enum { WAITING_LIMIT = 10000 };

static vk_list *list_of(vk_master *master, const vk_master_driver *driver)
{
    if (vk_run_state_is_over(driver->state)) return &master->ended_drivers;
    return driver->state == VK_STATE_SUBMITTED ? &master->waiting_drivers : &master->placed_drivers;
}

void vk_master_list_driver(vk_master *master, vk_master_driver *driver)
{
    vk_list *list = list_of(master, driver);
    vk_link *next = NULL;
    for (vk_link *link = list->last; link; next = link, link = link->previous)
        if (VK_LIST_ITEM(link, vk_master_driver, link)->order <= driver->order) break;
    vk_list_insert(list, &driver->link, next);
}

static void move_to(vk_master *master, vk_master_driver *driver, vk_run_state state)
{
    vk_list_remove(list_of(master, driver), &driver->link);
    driver->state = state;
    if (vk_run_state_is_over(state)) driver->order = master->next_order++;
    vk_master_list_driver(master, driver);
    vk_master_save_driver(master, driver);
    master->changed = true;
}

static vk_master_driver *add_driver(vk_master *master, const vk_driver_request *request)
{
    vk_master_driver *driver = VK_NEW(vk_master_driver);
    driver->id = vk_master_new_id(master, "driver", &master->drivers, &master->next_driver);
    driver->name = vk_strdup(request->name);
    driver->program = vk_strdup(request->program);
    driver->state = VK_STATE_SUBMITTED;
    driver->need = request->need;
    driver->supervised = request->supervised;
    vk_buf_put(&driver->launch, request->launch.data, request->launch.size);
    driver->upload = request->upload;
    driver->order = master->next_order++;
    driver->submitted_wall_ms = master->event->wall_ms;
    vk_strmap_put(&master->drivers, driver->id, driver);
    vk_master_list_driver(master, driver);
    vk_master_save_driver(master, driver);
    master->changed = true;
    return driver;
}

void vk_master_submit_driver(vk_master *master, const vk_driver_request *request)
{
    if (master->waiting_drivers.count >= WAITING_LIMIT) {
        vk_master_refuse(master, "%d drivers are waiting already", WAITING_LIMIT);
        return;
    }
    vk_master_driver *driver = add_driver(master, request);
    master->outcome->id = vk_master_text(master, "%s", driver->id);
    vk_master_log(master, VK_MASTER_LOG, "%s (%s) was submitted", driver->id, driver->name);
    vk_buf why = {0};
    if (vk_master_explain_driver(master, driver, &why))
        vk_master_log(master, VK_MASTER_WARN, "%s waits: %s", driver->id, vk_buf_text(&why));
    vk_buf_free(&why);
}

void vk_master_launch_driver(vk_master *master, vk_master_driver *driver, vk_master_worker *worker)
{
    driver->process = vk_master_book_process(worker, driver->id, VK_DRIVER_NUMBER, &driver->need);
    driver->process->driver = driver;
    driver->started_wall_ms = master->event->wall_ms;
    vk_replace_text(&driver->worker_id, worker->id);
    vk_replace_text(&driver->worker_address,
                    vk_master_text(master, "%s:%d", worker->host, worker->port));
    move_to(master, driver, VK_STATE_RUNNING);
    vk_master_log(master, VK_MASTER_LOG, "launching %s on %s", driver->id, worker->id);
    vk_master_emit(master, (vk_master_action){VK_MASTER_LAUNCH, worker->id, driver->id,
                                              .number = VK_DRIVER_NUMBER, .share = &driver->need,
                                              .record = vk_buf_bytes(&driver->launch),
                                              .upload = driver->upload});
}

void vk_master_end_driver(vk_master *master, vk_master_driver *driver, vk_run_state state,
                          const char *error)
{
    vk_upload upload = driver->upload;
    driver->upload = (vk_upload){0};
    vk_buf_free(&driver->launch);
    vk_replace_text(&driver->error, error && *error ? error : NULL);
    move_to(master, driver, state);
    if (upload.pieces)
        vk_master_emit(master, (vk_master_action){VK_MASTER_ERASE_UPLOAD, .upload = upload});
    vk_master_log(master, VK_MASTER_LOG, "%s is %s%s%s", driver->id, vk_run_state_name(state),
                  driver->error ? ": " : "", driver->error ? driver->error : "");
}

/* The new id keeps a late word from the old worker away from the new process. */
void vk_master_lose_driver(vk_master *master, vk_master_driver *driver, const char *reason)
{
    if (driver->kill_asked || !driver->supervised) {
        vk_master_end_driver(master, driver, driver->kill_asked ? VK_STATE_KILLED : VK_STATE_ERROR,
                             reason);
        return;
    }
    vk_driver_request again = {
        driver->name,  driver->program, driver->need, true, vk_buf_bytes(&driver->launch),
        driver->upload};
    driver->successor = vk_strdup(add_driver(master, &again)->id);
    driver->upload = (vk_upload){0};
    vk_master_end_driver(master, driver, VK_STATE_RELAUNCHING, reason);
}

void vk_master_requeue_driver(vk_master *master, vk_master_driver *driver)
{
    vk_replace_text(&driver->worker_id, NULL);
    vk_replace_text(&driver->worker_address, NULL);
    driver->started_wall_ms = 0;
    if (driver->kill_asked)
        vk_master_end_driver(master, driver, VK_STATE_KILLED, NULL);
    else
        move_to(master, driver, VK_STATE_SUBMITTED);
}

void vk_master_kill_driver(vk_master *master, const char *id)
{
    vk_master_driver *driver = vk_strmap_get(&master->drivers, id);
    if (driver && driver->successor) {
        vk_master_refuse(master, "Driver %s was relaunched as %s", id, driver->successor);
    } else if (!driver || vk_run_state_is_over(driver->state)) {
        vk_master_refuse(master, "Driver %s has already finished or does not exist", id);
    } else if (driver->state == VK_STATE_SUBMITTED) {
        vk_master_end_driver(master, driver, VK_STATE_KILLED, NULL);
    } else {
        driver->kill_asked = true;
        vk_master_save_driver(master, driver);
        vk_master_kill_process(master, driver->process);
    }
}

void vk_master_trim_drivers(vk_master *master, int64_t keep)
{
    while ((int64_t)master->ended_drivers.count > keep) {
        vk_master_driver *oldest =
            VK_LIST_ITEM(master->ended_drivers.first, vk_master_driver, link);
        vk_list_remove(&master->ended_drivers, &oldest->link);
        vk_strmap_remove(&master->drivers, oldest->id);
        vk_master_erase(master, "driver", oldest->id);
        vk_master_free_driver(oldest);
    }
}

void vk_master_free_driver(vk_master_driver *driver)
{
    vk_buf_free(&driver->launch);
    free(driver->id);
    free(driver->name);
    free(driver->program);
    free(driver->worker_id);
    free(driver->worker_address);
    free(driver->error);
    free(driver->successor);
    free(driver);
}
