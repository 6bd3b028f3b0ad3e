/* Sorted runs on disk, and their stable merge. One thread at a time. */
#pragma once

#include "data/pile.h"

/* The next record of one run. */
typedef struct vk_run_head {
    vk_record record;
    vk_buf rank;   /* For the order's own use, such as a normalised key. */
    vk_value live; /* The same, for what is not bytes. */
    vk_pile_reader reader;
} vk_run_head;

/* An order of records. Failures leave their message in the merge's `err`. */
typedef struct vk_run_order {
    bool (*arrive)(void *user, vk_run_head *head); /* Optional: the head has a new record. */
    void (*leave)(void *user, vk_run_head *head);  /* Optional: undoes a successful `arrive`. */
    int (*precedes)(void *user, const vk_run_head *a, const vk_run_head *b); /* Strictly; or -1. */
} vk_run_order;

extern const vk_run_order vk_order_by_hash;

typedef struct vk_run {
    vk_pile pile;
    size_t largest; /* The size of its largest record, which reading it may have to hold. */
} vk_run;

/* Set the first five; the rest starts zeroed. */
typedef struct vk_runs {
    const vk_run_order *order;
    void *user;
    const char *folder;
    vk_error *err;
    size_t memory; /* For the records that a merge holds at once, if they are more than two. */

    int64_t bytes_written;
    vk_spool *spool;
    vk_run open;
    VK_VEC(vk_run) ended;
    vk_run_head *heads;
    VK_VEC(vk_run_head *) heap;
    size_t head_count;
    bool top_taken;
} vk_runs;

/* Adds a run: its encoded records in order, then its end. */
bool vk_runs_add(vk_runs *runs, const vk_record *record);
bool vk_runs_end(vk_runs *runs);

/* After the last run. Equal records come in the order of their runs. */
bool vk_runs_merge(vk_runs *runs);
/* Returns 1, 0 at the end, or -1. The record is borrowed until the next call. */
int vk_runs_next(vk_runs *runs, vk_record *out);
void vk_runs_free(vk_runs *runs);
