/* What stands behind the public handles, in the driver. */
#pragma once

#include "api/registry.h"
#include "base/memory/list.h"
#include "driver/driver.h"

#include <pthread.h>

typedef struct vk_sums {
    uint64_t whole;
    double real;
} vk_sums;

static inline void vk_sums_add(vk_sums *sums, vk_sums amount)
{
    sums->whole += amount.whole;
    sums->real += amount.real;
}

typedef struct vk_accumulator {
    vk_sums total;
    char *name; /* May be NULL. */
} vk_accumulator;

struct vonk_context {
    vk_driver *driver; /* NULL if it could not start. */
    vonk_error *error;
    char checkpoints[33]; /* The name of its own folder within each checkpoint folder. */
    pid_t pid;            /* A forked copy of the process has none of the engine's threads. */

    pthread_mutex_t accumulators_lock; /* For the next. The engine takes it too. */
    VK_VEC(vk_accumulator) accumulators;

    pthread_mutex_t lock; /* For all below. */
    vk_list rdds, jobs;
    vk_map properties; /* A vk_conf for each thread. */
    VK_VEC(void *) listeners;
};

/* Where an RDD's keys are known to be. */
typedef struct vk_partitioner {
    bool known;
    vk_buf function; /* Empty for the hash. */
} vk_partitioner;

struct vonk_rdd {
    vonk_context *context;
    vk_link link;
    vonk_error *error; /* Either this or `node`. */
    vk_node *node;
    vk_node *shuffle; /* The one that made it, if any. */
    vk_partitioner partitioner;
};

struct vonk_records {
    vk_arena bytes;
    VK_VEC(vonk_record) records;
    vonk_error *error; /* Of the first vonk_records_add that failed. */
};

/* error.c. `function` is the public one that was called. */
vonk_error *vk_error_export(const char *function, const vk_error *err);
vonk_error *vk_error_of_job(const vk_job *job); /* NULL after a success. */
vonk_error *vk_error_null(const char *function, const char *argument);
vonk_error *vk_error_copy(const vonk_error *error);

/* runner.c */
_Noreturn void vk_c_run_tasks(void);

/* context.c. NULL if the context can be used. */
vonk_error *vk_context_error(const vonk_context *context, const char *function);
bool vk_context_is_forked(const vonk_context *context);
/* The calling thread's. Only that thread may use it. */
vk_conf *vk_thread_properties(vonk_context *context);

/* accumulators.c. `user` is the context. */
void vk_merge_updates(void *user, vk_bytes updates, vk_named_updates *named);

/* rdd.c. A handle that takes `node`, or with NULL carries `err`. */
vonk_rdd *vk_rdd_make(vonk_context *context, const char *function, vk_node *node,
                      const vk_error *err);
vonk_rdd *vk_rdd_failed(vonk_context *context, vonk_error *error); /* Takes the error. */
/* False if all the RDDs are sound and of one context; otherwise sets the result to return. */
bool vk_rdds_refused(vonk_rdd *const *rdds, uint32_t count, const char *function,
                     vonk_rdd **result);
vonk_error *vk_rdd_error(const vonk_rdd *rdd, const char *function);
bool vk_check_partitions(uint32_t partitions, vk_error *err);
/* A chain of one step, or NULL. It takes `parent`, which may be NULL after a failure. */
vk_node *vk_step_after(vk_node *parent, vk_step step, const vk_closure *closure, vk_error *err);

/* shuffles.c. As vk_rdds_refused, and checks `partitions` too. */
bool vk_shuffle_refused(vonk_rdd *const *rdds, uint32_t count, uint32_t partitions,
                        const char *function, vonk_rdd **result);

/* records.c. The records that are appended borrow `blocks`. */
bool vk_records_append(vonk_records *records, vk_bytes blocks, vk_error *err);

/* actions.c */
vk_job *vk_start_job(vonk_context *context, const char *function, vk_job_request *request,
                     vk_error *err);
vonk_error *vk_collect_node(vonk_context *context, const char *function, vk_node *node,
                            vonk_records **out);

/* callbacks.c. A user's function that this thread is in. They nest, and live on the stack. */
typedef struct vk_callback {
    const vonk_context *context;
    bool is_handler; /* Of results, and so on an engine's thread. */
    struct vk_callback *outer;
} vk_callback;

void vk_callback_enter(vk_callback *callback);
void vk_callback_leave(const vk_callback *callback);
bool vk_in_callback_of(const vonk_context *context);
bool vk_in_handler(void);
/* An error inside a result handler, where waiting for `what` might never end. */
vonk_error *vk_error_if_in_handler(const char *function, const char *what);

/* jobs.c */
void vk_free_jobs(vonk_context *context);
