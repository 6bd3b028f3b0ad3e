/* What the master's files share. Every function here runs inside a step. */
#pragma once

#include "sched/master/master.h"

/* master.c. An action's strings and bytes are copied, so records may be freed in the same step. */
void vk_master_emit(vk_master *master, vk_master_action action);
const char *vk_master_text(vk_master *master, const char *format, ...) VK_PRINTF(2, 3);
#define vk_master_refuse(master, ...) \
    ((void)((master)->outcome->refusal = vk_master_text(master, __VA_ARGS__)))
#define vk_master_log(master, level, ...) \
    vk_master_emit(master, (vk_master_action){level, .text = vk_master_text(master, __VA_ARGS__)})
/* The next free "KIND-STAMP-NNNN" (MST-2). The caller frees it. */
char *vk_master_new_id(vk_master *master, const char *kind, const vk_strmap *taken, int64_t *next);
void vk_replace_text(char **text, const char *with);

/* records.c */
/* Each of these emits a SAVE, or an ERASE (REC-1). */
void vk_master_save_worker(vk_master *master, const vk_master_worker *worker);
void vk_master_save_app(vk_master *master, const vk_master_app *app);
void vk_master_save_driver(vk_master *master, const vk_master_driver *driver);
void vk_master_erase(vk_master *master, const char *kind, const char *id);

/* workers.c */
/* A known id is acknowledged again; a new one at a live address is refused (MST-3). */
void vk_master_register_worker(vk_master *master, const char *id, const vk_worker_offer *offer);
void vk_master_take_heartbeat(vk_master *master, vk_master_worker *worker);
/* A worker's word on one process: it runs, or has ended and frees its share. */
void vk_master_take_report(vk_master *master, vk_master_worker *worker,
                           const vk_process_report *report);
void vk_master_decommission(vk_master *master, vk_master_worker *worker);
/* Its executors are LOST, and its drivers relaunched or failed (MST-4, DRV-5). */
void vk_master_lose_worker(vk_master *master, vk_master_worker *worker, const char *reason);
/* The timer: loses silent workers, and forgets those long dead. */
void vk_master_check_workers(vk_master *master);
void vk_master_free_worker(vk_master_worker *worker);

/* Takes the share from the worker's free amounts. */
vk_master_process *vk_master_book_process(vk_master_worker *worker, const char *owner,
                                          int32_t number, const vk_amounts *share);
/* Tells its worker to kill it. It keeps its share until the worker reports the end. */
void vk_master_kill_process(vk_master *master, vk_master_process *process);
void vk_master_free_process(vk_master_process *process);

/* apps.c */
/* NULL if it is unknown or has ended. */
vk_master_app *vk_master_active_app(const vk_master *master, const char *id);
void vk_master_register_app(vk_master *master, const char *id, const vk_app_request *request);
/* How many executors of which size it wants. */
void vk_master_set_demand(vk_master *master, vk_master_app *app, const vk_demand_request *request);
/* The executor has registered with its driver, so it is RUNNING (MST-9). */
void vk_master_gain_executor(vk_master *master, vk_master_app *app, int32_t number);
void vk_master_kill_executor(vk_master *master, vk_master_app *app, int32_t number);
void vk_master_attach_executor(vk_master_app *app, vk_master_process *executor, vk_run_state state);
/* Tells its application of its state. */
void vk_master_tell_executor(vk_master *master, const vk_master_process *executor,
                             const char *text);
/* Takes an executor that its worker no longer holds. */
void vk_master_end_executor(vk_master *master, vk_master_process *executor, vk_run_state state,
                            const char *text);
/* Kills its executors, and moves it to the history (MST-10). */
void vk_master_end_app(vk_master *master, vk_master_app *app, vk_run_state state,
                       const char *reason);
/* Forgets the oldest ended ones beyond `keep`. */
void vk_master_trim_apps(vk_master *master, int64_t keep);
void vk_master_free_app(vk_master_app *app);

/* drivers.c */
/* Saves and queues it (DRV-1). */
void vk_master_submit_driver(vk_master *master, const vk_driver_request *request);
void vk_master_kill_driver(vk_master *master, const char *id);
void vk_master_list_driver(vk_master *master, vk_master_driver *driver); /* By state and order. */
void vk_master_launch_driver(vk_master *master, vk_master_driver *driver, vk_master_worker *worker);
void vk_master_end_driver(vk_master *master, vk_master_driver *driver, vk_run_state state,
                          const char *error);
/* Its worker is gone: it is queued under a new id if supervised, or else an ERROR (DRV-5). */
void vk_master_lose_driver(vk_master *master, vk_master_driver *driver, const char *reason);
void vk_master_requeue_driver(vk_master *master, vk_master_driver *driver);
void vk_master_trim_drivers(vk_master *master, int64_t keep);
void vk_master_free_driver(vk_master_driver *driver);

/* placement.c */
/* An orphan whose kill was lost with the last master looks like any other executor. */
void vk_master_kill_excess(vk_master *master, vk_master_app *app);
/* Places waiting drivers, then executors (MST-5). Spark: Master.schedule. */
void vk_master_schedule(vk_master *master);
