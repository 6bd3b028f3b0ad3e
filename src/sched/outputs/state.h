/* The data of outputs.h. */
#pragma once

#include "sched/common.h"

/* The map outputs of one shuffle that one executor holds. */
struct output_group {
    struct shuffle *shuffle;
    struct executor *executor;
    vk_link link; /* In its executor's output_groups. */
    uint32_t count;
    vk_id_list maps;         /* Includes some that have since left. */
    uint64_t *reducer_bytes; /* For LOC-5, or NULL. */
};

/* A stage that lacks a shuffle's outputs. It has moved on if its own `serial` differs. */
struct waiter {
    uint32_t stage;
    uint32_t serial;
};

/* Spark: ShuffleStatus. */
struct shuffle {
    vk_shuffle_info info;
    uint32_t reducers;
    vk_map_output *outputs;
    uint64_t *checksums; /* Kept when an output is lost, to compare its successor with. */
    uint8_t *marks;
    vk_map output_groups;    /* By executor id. */
    uint64_t *reducer_bytes; /* Over the `sized` maps that reported theirs. */
    uint32_t sized;

    /* What dag notes of it. */
    struct stage *stage; /* That writes it, while an active job reaches it. */
    VK_VEC(struct waiter) waiters;
    vk_task_id *repeatable_from; /* By map: the next task id when it first had an output, or 0. */
    bool read;                   /* A stage has run on it since it last changed. */
    uint64_t changed_at;         /* In outputs.changes: when a rerun last gave other contents, */
    uint64_t as_of;              /* and when its oldest output was begun. */
};

struct lost_output {
    struct shuffle *shuffle;
    uint32_t map;
    vk_task_id writer;
    struct executor *executor;
};

struct outputs {
    vk_map shuffles;                 /* By id. */
    vk_map caches;                   /* By dataset id. */
    uint64_t epoch;                  /* FAIL-8 */
    uint64_t losses;                 /* Counts removals of map outputs. */
    uint64_t changes;                /* Counts reruns that changed a shuffle's contents. */
    VK_VEC(struct lost_output) lost; /* Of shuffles with a stage, until dag has seen to them. */
};
