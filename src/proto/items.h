/* What the lists in messages are made of, and the answers to a runner's calls. Each type here has
 * TYPE_put and TYPE_next (coder.h). */
#pragma once

#include "proto/coder.h"

/* Where a process keeps its files, and who serves them. Spark: BlockManagerId. */
typedef struct vk_location {
    const char *address;
    const char *folder;
} vk_location;

VK_DEFINE_ITEM(vk_location)
{
    VK_CODE(c, value->address);
    VK_CODE(c, value->folder);
}

/* An executor that has a cached block or map outputs. */
typedef struct vk_holder {
    uint32_t executor;
    vk_location location;
} vk_holder;

VK_DEFINE_ITEM(vk_holder)
{
    VK_CODE(c, value->executor);
    vk_location_code(c, &value->location);
}

/* One map's row in a shuffle's table. Spark: MapStatus. */
typedef struct vk_map_status {
    int64_t writer;  /* The task, or VK_NO_TASK if the output is missing. */
    uint32_t holder; /* A position among the table's holders. */
} vk_map_status;

VK_DEFINE_ITEM(vk_map_status)
{
    VK_CODE(c, value->writer);
    VK_CODE(c, value->holder);
}

typedef struct vk_output_id {
    uint32_t map;
    int64_t writer;
} vk_output_id;

VK_DEFINE_ITEM(vk_output_id)
{
    VK_CODE(c, value->map);
    VK_CODE(c, value->writer);
}

/* The bytes that one map has for one reducer. The message implies one of the two, and
 * `partition` is the other. */
typedef struct vk_block_size {
    uint32_t partition;
    uint64_t bytes;
} vk_block_size;

VK_DEFINE_ITEM(vk_block_size)
{
    VK_CODE(c, value->partition);
    VK_CODE(c, value->bytes);
}

/* Answers to a runner */

/* Where a reducer finds one holder's outputs. */
typedef struct vk_shuffle_source {
    uint32_t executor;
    bool remote, fetched;
    const char *path; /* Of the file that was fetched, or else of the holder's folder. */
} vk_shuffle_source;

VK_DEFINE_ITEM(vk_shuffle_source)
{
    VK_CODE(c, value->executor);
    VK_CODE(c, value->remote);
    VK_CODE(c, value->fetched);
    VK_CODE(c, value->path);
}

typedef struct vk_shuffle_segment {
    uint32_t source; /* A position among the sources. */
    bool enclosed;   /* Its bytes are in the answer, and `offset` is within those. */
    vk_output_id output;
    int64_t offset, size;
} vk_shuffle_segment;

VK_DEFINE_ITEM(vk_shuffle_segment)
{
    VK_CODE(c, value->source);
    VK_CODE(c, value->enclosed);
    vk_output_id_code(c, &value->output);
    VK_CODE(c, value->offset);
    VK_CODE(c, value->size);
}

/* All that a reducer reads of one shuffle. */
typedef struct vk_reducer_input {
    uint32_t source_count, segment_count;
    vk_bytes sources;  /* Of vk_shuffle_source. */
    vk_bytes segments; /* Of vk_shuffle_segment, in the order of their maps. */
    vk_bytes enclosed;
} vk_reducer_input;

VK_DEFINE_ITEM(vk_reducer_input)
{
    VK_CODE(c, value->source_count);
    VK_CODE(c, value->segment_count);
    VK_CODE(c, value->sources);
    VK_CODE(c, value->segments);
    VK_CODE(c, value->enclosed);
}

/* The map output that could not be had. */
typedef struct vk_missing_output {
    vk_output_id output;
    uint32_t executor;
} vk_missing_output;

VK_DEFINE_ITEM(vk_missing_output)
{
    vk_output_id_code(c, &value->output);
    VK_CODE(c, value->executor);
}

typedef struct vk_cached_copy {
    const char *path;
    bool fetched;    /* The file is the runner's, to delete. */
    uint32_t holder; /* The executor that served it, or VK_NO_EXECUTOR for the runner's own. */
} vk_cached_copy;

VK_DEFINE_ITEM(vk_cached_copy)
{
    VK_CODE(c, value->path);
    VK_CODE(c, value->fetched);
    VK_CODE(c, value->holder);
}
