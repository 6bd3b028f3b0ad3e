/* The context, errors, and what a driver shares with its tasks. See vonk.h for the common rules. */
#ifndef VONK_CONTEXT_H
#define VONK_CONTEXT_H

#include <vonk/bytes.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vonk_error vonk_error;
typedef struct vonk_context vonk_context;

typedef enum vonk_code {
    VONK_OK,
    VONK_INVALID,   /* A bad argument or setting, or an unregistered function. */
    VONK_NOT_FOUND, /* A missing input. */
    VONK_EXISTS,    /* An output that is already there. */
    VONK_LIMIT,     /* Something is too large. */
    VONK_CANCELLED,
    VONK_JOB_FAILED, /* A task failed too often. */
    VONK_SYSTEM,     /* Storage, the network or the cluster failed or refused. */
} vonk_code;

/* These accept NULL, which is VONK_OK and "". The message lasts as long as the error. */
VONK_API vonk_code vonk_error_code(const vonk_error *error);
VONK_API const char *vonk_error_message(const vonk_error *error);
VONK_API void vonk_error_free(vonk_error *error);

/* A constant such as "0.1.0". */
VONK_API const char *vonk_version(void);

/* Call this first in main, before any thread is started. Tasks run in further copies of the
 * program, and in those it does not return. */
VONK_API void vonk_init(void);

typedef enum vonk_log_level {
    VONK_LOG_DEBUG,
    VONK_LOG_INFO,
    VONK_LOG_WARN,
    VONK_LOG_ERROR
} vonk_log_level;

/* Called for one message at a time, on any thread. It must not call Vonk. */
typedef void vonk_log_handler(void *user, vonk_log_level level, const char *message);

/* The process's log goes nowhere until this is called. `user` must last until the next call. */
VONK_API void vonk_set_log_handler(vonk_log_handler *handler, void *user, vonk_log_level lowest);

/* Starts a context. `settings` is NULL, or "key=value" strings that end in NULL; they override
 * those of `vonk submit`. It never returns NULL: a context that could not start passes its error
 * on to every action. The caller ends it with vonk_stop either way. */
VONK_API vonk_context *vonk_start(const char *const *settings);
/* Why the context could not start, for a program that wants to know at once. */
VONK_API vonk_error *vonk_check(const vonk_context *context);
/* Cancels its jobs, ends its processes, and frees it with its RDDs and job handles. No other
 * thread may be using them. From one of its result handlers, listeners or visitors it only
 * cancels the jobs, and must be called again outside. Accepts NULL. */
VONK_API void vonk_stop(vonk_context *context);

/* A setting that was given, or one such as "spark.app.id"; or NULL. It lasts until the stop. */
VONK_API const char *vonk_setting(const vonk_context *context, const char *key);
VONK_API uint32_t vonk_default_parallelism(vonk_context *context);

/* Copies a file or a folder to every executor, for vonk_files_folder. */
VONK_API vonk_error *vonk_add_file(vonk_context *context, const char *path);

/* Plain values that own nothing, so a function can capture them. Zeroed is none. */
typedef struct vonk_broadcast {
    uint64_t id;
} vonk_broadcast;

typedef struct vonk_accumulator {
    uint64_t id;
} vonk_accumulator;

/* Bytes that travel to each executor once. They last until they are destroyed, or the stop. */
VONK_API vonk_error *vonk_broadcast_create(vonk_context *context, vonk_bytes value,
                                           vonk_broadcast *out);
VONK_API void vonk_broadcast_destroy(vonk_context *context, vonk_broadcast broadcast);

/* A pair of sums, of integers and of doubles, that tasks add to and the driver reads. It lasts
 * until the stop. */
VONK_API vonk_accumulator vonk_accumulator_create(vonk_context *context);
/* One that task and stage events list, and so the event log and the REST API. Copies the name. */
VONK_API vonk_accumulator vonk_accumulator_create_named(vonk_context *context, const char *name);
VONK_API int64_t vonk_accumulator_i64(vonk_context *context, vonk_accumulator accumulator);
VONK_API double vonk_accumulator_f64(vonk_context *context, vonk_accumulator accumulator);

#ifdef __cplusplus
}
#endif

#endif
