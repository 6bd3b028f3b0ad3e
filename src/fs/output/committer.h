/* How a store keeps output out of sight until the job has succeeded. */
#pragma once

#include "base/io/codec.h"
#include "fs/output.h"
#include "fs/store.h"

/* What the driver and the attempts both know of a job. It borrows its strings. */
typedef struct vk_output_job {
    const vk_conf *conf; /* Has been through vk_hadoop_conf. */
    const char *folder;  /* Qualified. */
    uint64_t id;
    bool merges; /* The folder was there already, and the parts are to join what it holds. */
    vk_output_format format;
    vk_codec codec;
    const char *prefix; /* What comes before the number in a part's name. */
    vk_writable_kind key_kind, value_kind;
    const char *separator;
    const char *tag; /* The spec's. Only the driver knows it. */
} vk_output_job;

bool vk_output_job_decode(vk_bytes ticket, vk_output_job *job, vk_error *err);
char *vk_output_part_name(const vk_output_job *job, uint32_t partition);

/* A finished attempt's file. */
typedef struct vk_pending_part {
    char *name;
    uint64_t attempt;
    vk_buf commit_data; /* What else the store needs to publish it. */
} vk_pending_part;

typedef struct vk_committer {
    bool (*begin)(const vk_output_job *job, vk_error *err);
    /* The sink fills `part->commit_data` when it is finished. */
    vk_sink *(*open)(const vk_output_job *job, vk_pending_part *part, vk_error *err);
    /* After an unfinished sink was closed. May be NULL. */
    void (*discard)(const vk_output_job *job, const vk_pending_part *part);
    bool (*commit)(const vk_output_job *job, const vk_pending_part *parts, size_t count,
                   vk_error *err);
    /* Removes what attempts left behind. Always called, after a commit or in place of one. */
    bool (*clean_up)(const vk_output_job *job, bool committed, vk_error *err);
} vk_committer;

/* For stores that can rename a folder in one step. */
extern const vk_committer vk_rename_committer;

/* Writes _SUCCESS into `folder`, unless the settings say not to. */
bool vk_output_mark_success(const vk_output_job *job, const char *folder, vk_error *err);
/* Before parts join a folder: removes its _SUCCESS, which must never vouch for a mix of old parts
 * and new. */
bool vk_output_unmark_success(const vk_output_job *job, vk_error *err);
