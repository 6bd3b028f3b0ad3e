/* Datasets: where they come from, how they change, and the actions that compute them.
 * See vonk.h for the common rules. An RDD belongs to its context, and never changes. */
#ifndef VONK_RDD_H
#define VONK_RDD_H

#include <vonk/function.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vonk_rdd vonk_rdd;

/* Gives up a handle before the stop, as a long loop should. RDDs made from it are not affected.
 * Cached partitions and shuffle files go once nothing needs them. Accepts NULL. */
VONK_API void vonk_release(vonk_rdd *rdd);
/* 0 for an RDD that carries an error. */
VONK_API uint32_t vonk_partition_count(const vonk_rdd *rdd);

/* Records in the driver's memory, which own their bytes and do not depend on a context. */
typedef struct vonk_records vonk_records;

/* An empty list, which the caller frees. */
VONK_API vonk_records *vonk_records_create(void);
/* Copies the key and the value. No other thread may be using the list. If the record is refused,
 * vonk_parallelize_records reports why. */
VONK_API void vonk_records_add(vonk_records *records, vonk_bytes key, vonk_bytes value);
/* These accept NULL. A record is borrowed from the whole; past the end it is empty. */
VONK_API size_t vonk_records_count(const vonk_records *records);
VONK_API vonk_record vonk_records_at(const vonk_records *records, size_t index);
VONK_API void vonk_records_free(vonk_records *records);

/* Sources. Unless it says otherwise, a source's keys are empty. */

/* start, start + step, and so on, short of `end`, as for vonk_to_i64. */
VONK_API vonk_rdd *vonk_range(vonk_context *context, int64_t start, int64_t end, int64_t step,
                              uint32_t partitions);
/* A value for each of `count` items of `size` bytes. */
VONK_API vonk_rdd *vonk_array(vonk_context *context, const void *items, size_t count, size_t size,
                              uint32_t partitions);
VONK_API vonk_rdd *vonk_parallelize_records(vonk_context *context, const vonk_records *records,
                                            uint32_t partitions);
/* The same for slices of memory that the caller keeps, and so never those of vonk_i64 or vonk_f64.
 */
VONK_API vonk_rdd *vonk_parallelize(vonk_context *context, const vonk_record *records, size_t count,
                                    uint32_t partitions);

/* `paths` has files, folders and globs, with commas between them. They are listed at once. */
/* Lines of UTF-8, without their ends. */
VONK_API vonk_rdd *vonk_text_file(vonk_context *context, const char *paths,
                                  uint32_t min_partitions);
/* Each file's path and contents. */
VONK_API vonk_rdd *vonk_binary_files(vonk_context *context, const char *paths,
                                     uint32_t min_partitions);
/* Pieces of `size` bytes. */
VONK_API vonk_rdd *vonk_binary_records(vonk_context *context, const char *paths, size_t size);
/* The keys and values of SequenceFiles, such as vonk_save_sequence_file writes. */
VONK_API vonk_rdd *vonk_sequence_file(vonk_context *context, const char *paths,
                                      uint32_t min_partitions);

/* What a partition function emits for each of `partitions`. `locations` is NULL, or has for each
 * partition NULL or the hosts that it prefers, with commas between them. */
VONK_API vonk_rdd *vonk_source(vonk_context *context, vonk_fn partition, uint32_t partitions,
                               const char *const *locations);

/* Transformations that move no record between tasks. */

VONK_API vonk_rdd *vonk_map(vonk_rdd *rdd, vonk_fn map);
/* The key stays, whatever the function emits as one, and so a later shuffle may be saved. */
VONK_API vonk_rdd *vonk_map_values(vonk_rdd *rdd, vonk_fn map);
VONK_API vonk_rdd *vonk_flat_map(vonk_rdd *rdd, vonk_fn map);
VONK_API vonk_rdd *vonk_filter(vonk_rdd *rdd, vonk_fn filter);
VONK_API vonk_rdd *vonk_map_partitions(vonk_rdd *rdd, vonk_fn partition);
/* The same, in a stage whose tasks all start together and all run again if one fails. */
VONK_API vonk_rdd *vonk_barrier_map_partitions(vonk_rdd *rdd, vonk_fn partition);
/* Each key becomes the value, and the value the key. */
VONK_API vonk_rdd *vonk_swap(vonk_rdd *rdd);
/* Each record `fraction` times on average. Equal seeds give equal samples. */
VONK_API vonk_rdd *vonk_sample(vonk_rdd *rdd, bool with_replacement, double fraction,
                               uint64_t seed);
VONK_API vonk_rdd *vonk_union(vonk_rdd *first, vonk_rdd *second);
VONK_API vonk_rdd *vonk_coalesce(vonk_rdd *rdd, uint32_t partitions);

/* Transformations that shuffle, unless the records are already where they belong. */

VONK_API vonk_rdd *vonk_repartition(vonk_rdd *rdd, uint32_t partitions);
/* By a place function, or with VONK_NO_FN by the key's hash. */
VONK_API vonk_rdd *vonk_partition_by(vonk_rdd *rdd, vonk_fn place, uint32_t partitions);
VONK_API vonk_rdd *vonk_distinct(vonk_rdd *rdd, uint32_t partitions);
/* A key's first value starts its total. The function also adds totals to totals. */
VONK_API vonk_rdd *vonk_reduce_by_key(vonk_rdd *rdd, vonk_fn reduce, uint32_t partitions);
/* Totals start as `zero`, any number of times. `add` takes values, and `merge` other totals. */
VONK_API vonk_rdd *vonk_aggregate_by_key(vonk_rdd *rdd, vonk_bytes zero, vonk_fn add, vonk_fn merge,
                                         uint32_t partitions);
/* What a group function emits for each key, however many values it has. With VONK_NO_FN, the key
 * and a list of its values, for vonk_next_item. */
VONK_API vonk_rdd *vonk_group_by_key(vonk_rdd *rdd, vonk_fn group, uint32_t partitions);
/* The same over several RDDs. With VONK_NO_FN, the list has a list of values for each. */
VONK_API vonk_rdd *vonk_cogroup(vonk_rdd *const *rdds, uint32_t count, vonk_fn group,
                                uint32_t partitions);

typedef enum vonk_join_kind {
    VONK_INNER,
    VONK_LEFT_OUTER,
    VONK_RIGHT_OUTER,
    VONK_FULL_OUTER,
    VONK_LEFT_ANTI, /* The left records, unchanged, whose key is not on the right. */
} vonk_join_kind;

/* For each two records with equal keys, the key and a value for vonk_left and vonk_right. */
VONK_API vonk_rdd *vonk_join(vonk_rdd *left, vonk_rdd *right, vonk_join_kind kind,
                             uint32_t partitions);

typedef enum vonk_key_type { VONK_KEY_BYTES, VONK_KEY_I64, VONK_KEY_F64 } vonk_key_type;
typedef enum vonk_direction { VONK_ASCENDING, VONK_DESCENDING } vonk_direction;

/* A stable sort over all partitions. For more than one, it first runs a job to sample the keys. */
VONK_API vonk_rdd *vonk_sort_by_key(vonk_rdd *rdd, vonk_key_type type, vonk_direction direction,
                                    uint32_t partitions);

/* Storage. These return `rdd` itself, or a new RDD that carries an error. */

typedef enum vonk_storage {
    VONK_NOT_STORED,
    VONK_MEMORY,
    VONK_DISK,
    VONK_MEMORY_AND_DISK
} vonk_storage;

/* Keeps `replicas` copies of each partition once it is computed. VONK_NOT_STORED drops them. */
VONK_API vonk_rdd *vonk_persist(vonk_rdd *rdd, vonk_storage storage, uint32_t replicas);
/* One copy, in memory or on disk. */
VONK_API vonk_rdd *vonk_cache(vonk_rdd *rdd);
/* The next job that computes the RDD also saves it in a new folder within `folder`, which every
 * executor must reach, and cuts its lineage. With NULL it stays on the executors, and is lost with
 * them. */
VONK_API vonk_rdd *vonk_checkpoint(vonk_rdd *rdd, const char *folder);

/* Actions. They block, so in a result handler they give an error instead. After an error, `*out`
 * is 0 or NULL. */

VONK_API vonk_error *vonk_count(vonk_rdd *rdd, uint64_t *out);
/* For these three, the caller frees `*out`. */
VONK_API vonk_error *vonk_collect(vonk_rdd *rdd, vonk_records **out);
VONK_API vonk_error *vonk_take(vonk_rdd *rdd, size_t count, vonk_records **out);
/* One record whose value is the total of all values, or none if the RDD is empty. */
VONK_API vonk_error *vonk_reduce(vonk_rdd *rdd, vonk_fn reduce, vonk_records **out);

/* Runs on the calling thread, and borrows the record until it returns. False stops. */
typedef bool vonk_visitor(void *user, vonk_record record);
/* Visits the records in order, holding two partitions in the driver at most. */
VONK_API vonk_error *vonk_iterate(vonk_rdd *rdd, vonk_visitor *visit, void *user);

/* These write a new folder of part files, which appears whole or not at all. `codec` is NULL, or
 * a name such as "gzip". A line is the value, after the key and a tab if there is a key. */
VONK_API vonk_error *vonk_save_text(vonk_rdd *rdd, const char *path, const char *codec);
VONK_API vonk_error *vonk_save_sequence_file(vonk_rdd *rdd, const char *path, const char *codec);

#ifdef __cplusplus
}

/* Checks the type of the items. */
extern "C++" template <class Item,
                       size_t = sizeof(std::enable_if_t<std::is_class<Item>::value, Item>)>
vonk_rdd *vonk_array(vonk_context *context, const Item *items, size_t count, size_t size,
                     uint32_t partitions)
{
    VONK_DETAIL_PLAIN(*items);
    return vonk_array(context, static_cast<const void *>(items), count, size, partitions);
}
#endif

#endif
