/* The operators, and the small steps that they share. Private to this folder. */
#pragma once

#include "ops/lang.h"

/* Each opens one partition of a node, or returns NULL. */
typedef vk_stream *vk_opener(vk_task *task, const vk_node *node, uint32_t partition);

/* Through the node's cache, if it has one. */
vk_opener vk_open;
/* By the node's own operator. */
vk_opener vk_compute;

vk_opener vk_open_cached, vk_open_collection, vk_open_range, vk_open_files, vk_open_checkpoint,
    vk_open_truncated, vk_open_chain, vk_open_concat, vk_open_zip, vk_open_cartesian,
    vk_open_shuffle, vk_open_combine, vk_open_group, vk_open_sort;

/* If `stream` comes straight from files, runs it to its end without making records, and returns
 * true. `*count` must be 0; `*more` becomes what the last `next` would have returned. */
bool vk_count_file_entries(vk_stream *stream, uint64_t *count, int *more);

/* The `index`th partition that this one reads. */
vk_stream *vk_open_input(vk_task *task, const vk_node *node, uint32_t partition, uint32_t index);

/* Goals. They read the stream to its end and leave it open. */
bool vk_write_shuffle(vk_stream *records);
bool vk_write_part(vk_stream *records);
/* Appends blocks to `out`, up to `limit` records unless that is 0. `drain` is called after each
 * block, and may empty `out`. */
typedef bool vk_block_drain(vk_task *task, vk_buf *out, void *user);
bool vk_write_blocks(vk_stream *records, uint64_t limit, vk_buf *out, vk_block_drain *drain,
                     void *user);

/* Counts an item that was appended to the pile, and moves a pile that has grown large to disk. */
bool vk_stash_added(vk_task *task, vk_spool **spool, vk_pile *pile);
/* Reads a pile of records, borrowing it. */
vk_stream *vk_open_stash(vk_task *task, const vk_pile *pile);

/* Computes the program's staged nodes, deepest first, and forgets them. */
bool vk_stage_ahead(vk_task *task);
void vk_unstage(vk_task *task);

/* A new name in the task's scratch folder. It lives in the task's arena. */
const char *vk_scratch_path(vk_task *task);

static inline void vk_close(vk_stream *stream)
{
    if (stream) stream->close(stream);
}

/* What `next` becomes once a stream has ended or failed for good. */
int vk_stream_ended(vk_stream *stream, vk_record *out);

/* Passes on what a stream's own `next` found, and ends the stream unless that was a record. */
static inline int vk_end_unless(vk_stream *stream, int more)
{
    if (VK_UNLIKELY(more <= 0)) stream->next = vk_stream_ended;
    return more;
}

static inline bool vk_as_pair(vk_task *task, vk_record *record, vk_need need, vk_slot *slot)
{
    return record->paired || task->lang->split(task, record, need, slot);
}

static inline bool vk_keyed(vk_task *task, vk_record *record, vk_slot *slot)
{
    return record->hashed || task->lang->keyed(task, record, slot);
}

bool vk_encode_live(vk_task *task, vk_value *value, vk_buf *storage);

static inline bool vk_encode(vk_task *task, vk_value *value, vk_buf *storage)
{
    return !vk_value_is_live(*value) || vk_encode_live(task, value, storage);
}

/* Backs one encoded record at a time. Zeroed is empty. */
typedef struct vk_encoder {
    vk_buf key, value;
} vk_encoder;

/* A live key loses its hash, which may mean nothing in another process. */
static inline bool vk_encode_record(vk_task *task, vk_record *record, vk_encoder *encoder)
{
    if (record->paired && vk_value_is_live(record->key)) {
        record->hashed = false;
        if (!vk_encode_live(task, &record->key, &encoder->key)) return false;
    }
    return vk_encode(task, &record->value, &encoder->value);
}

void vk_encoder_free(vk_encoder *encoder);
