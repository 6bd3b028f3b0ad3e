/* What the master's files share. Every function here runs inside a step. */
#pragma once

#include "sched/master/master.h"

/* master.c. An action's strings and bytes are copied, so records may be freed in the same step. */
void vk_master_emit(vk_master *master, vk_master_action action);
const char *vk_master_text(vk_master *master, const char *format, ...) VK_PRINTF(2, 3);
#define vk_master_refuse(master, ...) \
    ((void)((master)->outcome->refusal = vk_master_text(master, __VA_ARGS__)))
#define vk_master_say(master, level, ...) \
    vk_master_emit(master, (vk_master_action){level, .text = vk_master_text(master, __VA_ARGS__)})
char *vk_master_new_id(vk_master *master, const char *kind, const vk_strmap *taken, int64_t *next);
void vk_replace_text(char **text, const char *with);

/* records.c */
void vk_master_save_worker(vk_master *master, const vk_master_worker *worker);
void vk_master_save_app(vk_master *master, const vk_master_app *app);
void vk_master_save_driver(vk_master *master, const vk_master_driver *driver);
void vk_master_erase(vk_master *master, const char *kind, const char *id);

/* workers.c */
void vk_master_register_worker(vk_master *master, const char *id, const vk_worker_offer *offer);
void vk_master_hear_worker(vk_master *master, vk_master_worker *worker);
void vk_master_take_report(vk_master *master, vk_master_worker *worker,
                           const vk_tenant_report *report);
void vk_master_decommission(vk_master *master, vk_master_worker *worker);
void vk_master_lose_worker(vk_master *master, vk_master_worker *worker, const char *reason);
void vk_master_check_workers(vk_master *master);
void vk_master_free_worker(vk_master_worker *worker);

vk_tenant *vk_tenant_book(vk_master_worker *worker, const char *owner, int32_t number,
                          const vk_amounts *share);
void vk_tenant_doom(vk_master *master, vk_tenant *tenant);
void vk_tenant_free(vk_tenant *tenant);

/* apps.c */
vk_master_app *vk_master_active_app(const vk_master *master, const char *id);
void vk_master_register_app(vk_master *master, const char *id, const vk_app_request *request);
void vk_master_set_demand(vk_master *master, vk_master_app *app, const vk_demand_request *request);
void vk_master_gain_executor(vk_master *master, vk_master_app *app, int32_t number);
void vk_master_kill_executor(vk_master *master, vk_master_app *app, int32_t number);
void vk_master_attach_executor(vk_master_app *app, vk_tenant *executor, vk_life life);
void vk_master_tell_executor(vk_master *master, const vk_tenant *executor, const char *text);
/* Takes an executor that its worker no longer holds. */
void vk_master_end_executor(vk_master *master, vk_tenant *executor, vk_life life, const char *text);
void vk_master_end_app(vk_master *master, vk_master_app *app, vk_life life, const char *reason);
void vk_master_trim_apps(vk_master *master, int64_t keep);
void vk_master_free_app(vk_master_app *app);

/* drivers.c */
void vk_master_submit_driver(vk_master *master, const vk_driver_request *request);
void vk_master_kill_driver(vk_master *master, const char *id);
void vk_master_file_driver(vk_master *master, vk_master_driver *driver); /* By state and order. */
void vk_master_launch_driver(vk_master *master, vk_master_driver *driver, vk_master_worker *worker);
void vk_master_end_driver(vk_master *master, vk_master_driver *driver, vk_life life,
                          const char *error);
void vk_master_lose_driver(vk_master *master, vk_master_driver *driver, const char *reason);
void vk_master_requeue_driver(vk_master *master, vk_master_driver *driver);
void vk_master_trim_drivers(vk_master *master, int64_t keep);
void vk_master_free_driver(vk_master_driver *driver);

/* placement.c */
/* A stray whose kill was lost with the last master looks like any other executor. */
void vk_master_shed_excess(vk_master *master, vk_master_app *app);
void vk_master_schedule(vk_master *master);
