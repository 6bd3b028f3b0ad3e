/* Your functions: their kinds, how they are named, and what they can do while a task runs them.
 * See vonk.h for the common rules. What a function is given is borrowed until it returns. */
#ifndef VONK_FUNCTION_H
#define VONK_FUNCTION_H

#include <vonk/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One function at work on one partition. */
typedef struct vonk_call vonk_call;

/* A running total. Its bytes are aligned to 8, and may be changed in place. Only
 * vonk_total_resize and vonk_total_append may move or lengthen them. */
typedef struct vonk_total {
    void *data;
    size_t size;
} vonk_total;

/* Emits one record for vonk_map, and any number for vonk_flat_map. */
typedef void vonk_map_fn(vonk_call *call, vonk_record record);
/* True keeps the record. */
typedef bool vonk_filter_fn(vonk_call *call, vonk_record record);
/* Reads a partition with vonk_next, and emits any number of records. */
typedef void vonk_partition_fn(vonk_call *call);
/* Adds a value to a total. */
typedef void vonk_reduce_fn(vonk_call *call, vonk_total *total, vonk_bytes value);
/* Reads one key's values with vonk_next_value, and emits any number of records. */
typedef void vonk_group_fn(vonk_call *call, vonk_bytes key);
/* The key's partition, which is taken modulo their number. */
typedef uint64_t vonk_place_fn(vonk_call *call, vonk_bytes key);

/* Functions travel by name. Register them before vonk_init, on one thread; `name` is kept, not
 * copied. A name that two functions share is an error wherever it is used. */
VONK_API void vonk_register_map(const char *name, vonk_map_fn *function);
VONK_API void vonk_register_filter(const char *name, vonk_filter_fn *function);
VONK_API void vonk_register_partition(const char *name, vonk_partition_fn *function);
VONK_API void vonk_register_reduce(const char *name, vonk_reduce_fn *function);
VONK_API void vonk_register_group(const char *name, vonk_group_fn *function);
VONK_API void vonk_register_place(const char *name, vonk_place_fn *function);

/* Outside any function, `VONK_REGISTER(map, parse);` registers parse under its name as written,
 * which in C++ may be qualified. */
#define VONK_REGISTER(kind, ...) \
    VONK_DETAIL_NUMBERED(__COUNTER__, vonk_register_##kind, #__VA_ARGS__, __VA_ARGS__)
#define VONK_DETAIL_NUMBERED(...) VONK_DETAIL_REGISTRAR(__VA_ARGS__)
#define VONK_DETAIL_REGISTRAR(number, add, name, ...)                      \
    __attribute__((constructor)) static void vonk_registrar_##number(void) \
    {                                                                      \
        add(name, __VA_ARGS__);                                            \
    }                                                                      \
    struct vonk_registered_##number

/* A registered function and the bytes that it captures. It borrows both. */
typedef struct vonk_fn {
    const char *name;
    vonk_bytes captured;
} vonk_fn;

static inline vonk_fn vonk_fn_named(const char *name, vonk_bytes captured)
{
    vonk_fn function = {name, captured};
    return function;
}

typedef void vonk_any_fn(void);

/* For the macros below. The function that was registered with this address. If there is none, the
 * result bears `spelling`, which starts with "&", and is an error wherever it is used. */
VONK_API vonk_fn vonk_fn_at(vonk_any_fn *address, const char *spelling, vonk_bytes captured);

#define VONK_FN(...) vonk_fn_at(VONK_DETAIL_ADDRESS(__VA_ARGS__), "&" #__VA_ARGS__, VONK_EMPTY)
/* Captures a copy of a variable, which must neither be nor hold a pointer. */
#define VONK_FN_WITH(function, variable) \
    vonk_fn_at(VONK_DETAIL_ADDRESS(function), "&" #function, VONK_BYTES_OF(variable))
/* Where a function is optional. */
#define VONK_NO_FN vonk_fn_named(NULL, VONK_EMPTY)

/* Reduce functions that are always there. Integers wrap around. */
#define VONK_SUM_I64 vonk_fn_named("vonk.sum_i64", VONK_EMPTY)
#define VONK_SUM_F64 vonk_fn_named("vonk.sum_f64", VONK_EMPTY)
#define VONK_MIN_I64 vonk_fn_named("vonk.min_i64", VONK_EMPTY)
#define VONK_MAX_I64 vonk_fn_named("vonk.max_i64", VONK_EMPTY)
#define VONK_MIN_F64 vonk_fn_named("vonk.min_f64", VONK_EMPTY)
#define VONK_MAX_F64 vonk_fn_named("vonk.max_f64", VONK_EMPTY)

/* Each task finds the program's globals as they were at vonk_init, because a runner is replaced
 * after a task that changed one. Call this, from a task or before vonk_init, to keep the runner
 * and its globals instead, as a cache that is slow to fill needs. */
VONK_API void vonk_keep_globals(void);

/* This partition's own copy of the captured bytes, aligned like malloc's. The function may change
 * it, and so keep state from record to record. `size` may be NULL. */
VONK_API void *vonk_captured(vonk_call *call, size_t *size);

/* Copies a record to the output. False once the task has failed or been cancelled: a long loop
 * should then return. */
VONK_API bool vonk_emit(vonk_call *call, vonk_bytes key, vonk_bytes value);
/* For a partition function. The record is borrowed until the next call. False at the end. */
VONK_API bool vonk_next(vonk_call *call, vonk_record *record);

/* For a group function. `side` is 0, or counts a cogroup's inputs. The value is borrowed until the
 * next call for that side. False at the end, after which the side starts again. */
VONK_API bool vonk_next_value(vonk_call *call, uint32_t side, vonk_bytes *value);
VONK_API uint64_t vonk_value_count(vonk_call *call, uint32_t side);

/* For a reduce function. Resizing may move the bytes, and zeroes new ones. */
VONK_API bool vonk_total_resize(vonk_call *call, vonk_total *total, size_t size);
VONK_API bool vonk_total_append(vonk_call *call, vonk_total *total, vonk_bytes bytes);

/* Fails this attempt of the task once the function returns. */
VONK_API void vonk_fail(vonk_call *call, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
VONK_API bool vonk_cancelled(const vonk_call *call);

/* The index of the partition that the function is working on. */
VONK_API uint32_t vonk_partition(const vonk_call *call);
VONK_API int64_t vonk_task_id(const vonk_call *call);
VONK_API uint32_t vonk_task_attempt(const vonk_call *call); /* From 0. */
VONK_API uint32_t vonk_task_stage(const vonk_call *call);
VONK_API uint32_t vonk_task_cpus(const vonk_call *call);
/* These texts last until the task ends. The first two are NULL where there is none. */
VONK_API const char *vonk_task_property(const vonk_call *call, const char *key);
VONK_API const char *vonk_task_resource(const vonk_call *call, const char *name, uint32_t index);
VONK_API const char *vonk_task_executor(const vonk_call *call);
VONK_API const char *vonk_files_folder(const vonk_call *call);

/* Read-only and page-aligned; it lasts until the task ends. A broadcast that is gone fails the
 * task and gives empty bytes. */
VONK_API vonk_bytes vonk_broadcast_value(vonk_call *call, vonk_broadcast broadcast);
/* What a failed attempt added is not counted. */
VONK_API void vonk_accumulate_i64(vonk_call *call, vonk_accumulator accumulator, int64_t amount);
VONK_API void vonk_accumulate_f64(vonk_call *call, vonk_accumulator accumulator, double amount);

/* In a barrier stage. These two return once every task has called, or false if the task failed.
 * `messages` gets one for each task, for vonk_next_item, borrowed until the next gather. */
VONK_API bool vonk_barrier(vonk_call *call);
VONK_API bool vonk_all_gather(vonk_call *call, vonk_bytes message, vonk_bytes *messages);
/* The "host:port" of a partition's executor, until the task ends; NULL past the last. */
VONK_API const char *vonk_barrier_peer(const vonk_call *call, uint32_t partition);

#ifdef __cplusplus
}
#endif

#endif
