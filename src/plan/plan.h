/* The plan: the graph of datasets, as operator codes and function blobs in no language.
 *
 * Nodes are counted references, and any thread may build, hold and release them. A constructor
 * copies its arguments unless it says "takes", holds the parents, and returns one reference.
 * Callers check users' arguments first: constructors assert.
 * Once a job has seen a node, only the thread that steps the scheduler may change it.
 *
 * A blob holds a node's functions, in the order given here, in a form that only the language's
 * table reads. It is loaded afresh each time that a partition of the node is opened. */
#pragma once

#include "fs/input.h"
#include "sched/dataset.h"

#include <stdatomic.h>

enum { VK_PARTITION_LIMIT = 1 << 26 };

typedef enum vk_op {
    VK_OP_COLLECTION,
    VK_OP_RANGE,
    VK_OP_FILES,
    VK_OP_CHECKPOINT,
    VK_OP_TRUNCATED, /* Only in a program: a cached node without its lineage. */
    VK_OP_CHAIN,
    VK_OP_CONCAT,
    VK_OP_ZIP,
    VK_OP_CARTESIAN,
    VK_OP_SHUFFLE,
    VK_OP_COMBINE,
    VK_OP_GROUP,
    VK_OP_SORT,
} vk_op;

/* Each step of a chain has one function in the blob; it is absent where none is named here. */
typedef enum vk_step {
    VK_STEP_MAP,             /* f(record) */
    VK_STEP_FILTER,          /* The record, if f(record) */
    VK_STEP_FLAT_MAP,        /* Each of f(record) */
    VK_STEP_MAP_VALUES,      /* (key, f(value)); without f, it only drops further fields. */
    VK_STEP_FLAT_MAP_VALUES, /* (key, each of f(value)) */
    VK_STEP_KEY_BY,          /* (f(record), record) */
    VK_STEP_AS_KEY,          /* (record, nothing) */
    VK_STEP_KEYS,
    VK_STEP_VALUES,
    VK_STEP_PARTITION,         /* Each of f(records) */
    VK_STEP_INDEXED_PARTITION, /* Each of f(partition index, records) */
} vk_step;

typedef enum vk_placement {
    VK_PLACE_HASH,     /* The language's hash of the key. No function. */
    VK_PLACE_FUNCTION, /* f(key) modulo the partitions. */
    VK_PLACE_RANGE,    /* The number of bounds below f(key), or below the key if f is absent. */
    VK_PLACE_EVENLY,   /* In turn; the records need not be pairs. No function. */
} vk_placement;

/* What grouping gives for each key. */
typedef enum vk_grouping {
    VK_GROUP_VALUES, /* (key, values) of one parent. */
    VK_GROUP_SIDES,  /* (key, (values of each parent)) */
    VK_JOIN_INNER,   /* (key, (left, right)) for each combination. The rest have two parents. */
    VK_JOIN_LEFT,    /* The same, with nothing standing for an empty right side. */
    VK_JOIN_RIGHT,
    VK_JOIN_FULL,
    VK_JOIN_SUBTRACT,  /* The left records whose key is not on the right. */
    VK_JOIN_INTERSECT, /* (key, nothing), once, if it is on both sides. */
} vk_grouping;

/* What records are made of the entries of files. */
typedef enum vk_entry_form {
    VK_ENTRY_TEXT,        /* The value, as text. */
    VK_ENTRY_BYTES,       /* The value, as bytes. */
    VK_ENTRY_NAMED_TEXT,  /* (key as text, value as text) */
    VK_ENTRY_NAMED_BYTES, /* (key as text, value as bytes) */
    VK_ENTRY_OFFSET_TEXT, /* (the line's byte offset, value as text) */
    VK_ENTRY_WRITABLES,   /* (key, value) of a SequenceFile. */
} vk_entry_form;

/* What each partition of a source is given with its task. Zeroed is empty: append a partition's
 * bytes to `bytes`, then call vk_payload_cut. */
typedef struct vk_payload {
    vk_buf bytes;
    VK_VEC(size_t) ends;
} vk_payload;

void vk_payload_cut(vk_payload *payload);
void vk_payload_free(vk_payload *payload);

typedef struct vk_storage_level {
    bool memory, disk;
    uint8_t replication;
} vk_storage_level;

typedef struct vk_node vk_node;

/* Numbers the nodes of one context. It must outlive them. */
typedef struct vk_graph vk_graph;
struct vk_graph {
    _Atomic uint32_t next_id;
    _Atomic uint32_t next_shuffle_id;
    /* Optional. Called on whichever thread drops a node's last reference. */
    void (*on_free)(vk_graph *graph, const vk_node *node);
};

/* What an operator needs besides its parents. */
typedef struct vk_params {
    vk_op op;
    uint32_t mode; /* A vk_placement, vk_grouping or vk_entry_form; for COMBINE, "partial". */
    bool descending;
    int64_t start, step;
    uint64_t count;
    vk_bytes functions;
    vk_bytes data; /* A chain's steps, a byte each; a range's bounds; a checkpoint's folder. */
} vk_params;

struct vk_node {
    vk_dataset shape; /* First, so that the scheduler's datasets can be cast back. */
    vk_params params;
    vk_storage_level level;
    char *name; /* For people; may be NULL. The node frees these two. */
    char *call_site;

    /* Private. */
    vk_graph *graph;
    _Atomic uint32_t references;
    struct vk_shared_payload *payload;
    struct vk_spill_history *spills; /* Of a combine or a group; a shuffle has its map tasks'. */
    bool staged; /* In a program: computed ahead, because iterators would nest too deeply. */
};

static inline vk_node *vk_node_parent(const vk_node *node, uint32_t index)
{
    return (vk_node *)node->shape.parents[index];
}

vk_node *vk_node_hold(vk_node *node);
void vk_node_release(vk_node *node);

/* Takes `blocks`, which has each partition's records (data/block.h). It may have no partitions. */
vk_node *vk_plan_collection(vk_graph *graph, vk_payload *blocks);
/* `count` integers, none of which may overflow. */
vk_node *vk_plan_range(vk_graph *graph, int64_t start, int64_t step, uint64_t count,
                       uint32_t partitions);
/* Lists the files now. */
vk_node *vk_plan_input(vk_graph *graph, const vk_conf *conf, const vk_input_spec *spec,
                       vk_entry_form form, vk_error *err);

/* `steps` has a vk_step in each byte. Set `shape.barrier` and `shape.profile` afterwards. */
vk_node *vk_plan_chain(vk_node *parent, vk_bytes steps, vk_bytes functions);
/* The parents' partitions one after another. NULL past VK_PARTITION_LIMIT. */
vk_node *vk_plan_union(vk_node *const *parents, uint32_t count, vk_error *err);
/* Partition p of each parent in turn; they have equally many. */
vk_node *vk_plan_merge(vk_node *const *parents, uint32_t count);
/* Runs of neighbouring partitions: at most `partitions` of them. */
vk_node *vk_plan_coalesce(vk_node *parent, uint32_t partitions);
/* These two give (left record, right record). Zipped parents have equally many partitions. */
vk_node *vk_plan_zip(vk_node *left, vk_node *right);
vk_node *vk_plan_cartesian(vk_node *left, vk_node *right, vk_error *err);

typedef struct vk_partitioning {
    uint32_t partitions;
    vk_placement placement;
    vk_bytes function;
    vk_bytes bounds; /* RANGE: blocks of rising keys, as unpaired records. */
    bool descending; /* RANGE: partitions are counted from the last. */
} vk_partitioning;

/* Only moves records: the three operators below it work within a partition. */
vk_node *vk_plan_shuffle(vk_node *parent, const vk_partitioning *partitioning);

/* One record for each key. The functions are seed(value), which may be absent, add(total, value)
 * and merge(total, total). A partial combine, for the map side of a shuffle, may give a key more
 * than once instead of spilling. */
vk_node *vk_plan_combine(vk_node *parent, vk_bytes functions, bool partial);
/* The parents are partitioned alike. */
vk_node *vk_plan_group(vk_node *const *parents, uint32_t count, vk_grouping grouping);
/* A stable sort by f(key), or by the key if f is absent. Records keep their shape. */
vk_node *vk_plan_sort(vk_node *parent, vk_bytes function, bool descending);

/* A level with neither memory nor disk stops persisting. */
void vk_node_persist(vk_node *node, vk_storage_level level);

/* Cuts the node's lineage. It then reads what VK_GOAL_SAVE_RECORDS wrote to `folder`, or, with
 * NULL, has only its cached blocks. Returns a node, which the caller releases once no active job
 * can reach the old lineage, that holds the old parents and stands for the old shuffle. */
vk_node *vk_node_checkpoint(vk_node *node, const char *folder);
