/* The messages between a driver, its executors, their runners and block servers. Each travels as
 * one frame (net/frame.h). No I/O in here.
 *
 * A decoded message borrows its texts and bytes from the frame. Texts are never NULL: an absent
 * one reads as "". A member of type vk_bytes that holds a list names its items (items.h). */
#pragma once

#include "base/error.h"
#include "base/memory/vec.h"
#include "base/metrics.h"
#include "net/channel.h"
#include "net/wire.h"
#include "proto/items.h"

#include <limits.h>

/* Raise it with any change. HELLO, OPEN and REFUSED keep their numbers and layouts for good, so
 * that peers of any two versions can tell each other so. */
enum { VK_PROTOCOL = 7 };

/* After each type comes the member of vk_message that it uses. */
typedef enum vk_message_type {
    VK_MSG_HELLO = 1, /* hello: an executor's first frame. */
    VK_MSG_OPEN,      /* hello: the first frame to a block server. */
    VK_MSG_REFUSED,   /* text: why the sender is about to close. */

    /* Driver to executor. Those marked * go on to runners. */
    VK_MSG_WELCOME,          /* welcome */
    VK_MSG_FILE,             /* file * */
    VK_MSG_STAGE,            /* stage * */
    VK_MSG_MAP_TABLE,        /* table */
    VK_MSG_TASK,             /* task * */
    VK_MSG_REVOKE,           /* id of a task */
    VK_MSG_KILL,             /* kill */
    VK_MSG_DROP_STAGE,       /* id: its key * */
    VK_MSG_DROP_SHUFFLE,     /* id */
    VK_MSG_DROP_DATASET,     /* id */
    VK_MSG_DROP_BROADCAST,   /* id * */
    VK_MSG_DROP_RESULT,      /* id of a task */
    VK_MSG_COPY,             /* copy */
    VK_MSG_BROADCAST_SOURCE, /* broadcast: where to fetch it. */
    VK_MSG_GET_STACK,        /* id of a task */
    VK_MSG_STOP,

    /* Both ways. */
    VK_MSG_HEARTBEAT,    /* The driver answers each. */
    VK_MSG_DECOMMISSION, /* id: 1 if map outputs move. From an executor, it is a request. */
    VK_MSG_SERVER_GONE,  /* text: an address. The driver sends the question back if it is so. */

    /* Executor to driver. */
    VK_MSG_REGISTER,          /* registration */
    VK_MSG_TASK_RUNNING,      /* id */
    VK_MSG_TASK_REVOKED,      /* id */
    VK_MSG_TASK_PROGRESS,     /* end: only the id and metrics. */
    VK_MSG_TASK_ENDED,        /* end, as a rule from a runner. */
    VK_MSG_BLOCK,             /* block: its state has changed. */
    VK_MSG_OFFER,             /* copy: peers should take copies. */
    VK_MSG_COPIED,            /* copy */
    VK_MSG_FIND_BROADCAST,    /* id */
    VK_MSG_BROADCAST_FETCHED, /* broadcast: how that went. */
    VK_MSG_STACK,             /* answer, with the text as its data. */
    VK_MSG_DRAINED,           /* Its tasks have ended, and it has offered all that it holds. */

    /* Between an executor and a runner. */
    VK_MSG_SETUP, /* setup */
    VK_MSG_NUDGE, /* There is something in the runner's outbox. */

    /* A runner's calls, each answered once. The executor passes the last two to the driver
     * when it cannot answer them itself. */
    VK_MSG_PUT_CACHED,    /* block */
    VK_MSG_DROP_CACHED,   /* block: it is damaged. The driver passes that to its holder. */
    VK_MSG_SHUFFLE_INPUT, /* call, for a vk_reducer_input or else a vk_missing_output. */
    VK_MSG_BROADCAST,     /* call, for a path. */
    VK_MSG_FIND_CACHED,   /* call, for a vk_cached_copy or nothing. The driver lists vk_holder. */
    VK_MSG_BARRIER,       /* call */
    VK_MSG_ANSWER,        /* answer */

    /* To a block server, which answers in order: any number of PIECE, then DONE. */
    VK_MSG_GET_FILE,       /* get */
    VK_MSG_GET_SHUFFLE,    /* get */
    VK_MSG_REMOVE_OUTPUTS, /* get: of an executor that has ended. */
    VK_MSG_PIECE,          /* piece */
    VK_MSG_DONE, /* answer: a shuffle's vk_block_size of each map, or of the one at fault. */

    VK_MSG_TYPE_END
} vk_message_type;

typedef struct vk_welcome {
    const char *app_id;
    vk_bytes conf;
    vk_bytes argv, env; /* String lists. */
    const char *identity, *driver_program;
    vk_bytes setup;
    const char *program;   /* The added file that stands for argv[0], or "". */
    const char *folder;    /* The driver's. */
    const char *resources; /* What its profile needs, such as "gpu=2;fpga=1". */
    uint32_t file_count;   /* FILE messages that follow at once. */
} vk_welcome;

typedef struct vk_registration {
    const char *host;
    uint32_t cores;
    int64_t storage_bytes;
    const char *resources; /* Such as "gpu=0,1;fpga=a". */
    vk_location location;
    const char *shuffle_address;         /* Serves its map outputs; it may outlive the executor. */
    const char *stdout_url, *stderr_url; /* Empty unless the cluster manager serves its logs. */
} vk_registration;

typedef struct vk_added_file {
    const char *name;   /* Within the files folder. */
    const char *unpack; /* For an archive, the name of its folder; otherwise "". */
    uint32_t mode;      /* With its type, a file or a folder; 0 if it was sent before. */
    bool is_code;
} vk_added_file;

typedef struct vk_stage_code {
    uint64_t key; /* Unique among attempts. */
    uint32_t id, attempt, partitions;
    bool writes_shuffle, wants_sizes;
    uint32_t shuffle_id;
    vk_bytes properties, program;
} vk_stage_code;

typedef struct vk_task_order {
    int64_t id;
    uint64_t stage_key;
    uint32_t partition, attempt, cpus;
    bool queued;     /* It waits for cores, and may be revoked. */
    uint32_t ticket; /* For a runner: see executor/mailbox.h. */
    uint64_t claim;
    vk_bytes resources; /* A string list: name, address, name... */
    vk_bytes peers;     /* A string list. */
    vk_bytes input;
} vk_task_order;

typedef struct vk_task_ending {
    int64_t id;
    uint32_t outcome; /* A vk_task_outcome. */
    vk_task_metrics metrics;
    vk_bytes result;
    bool result_in_file; /* It stays on the executor (LIM-2), under vk_result_name. */
    vk_bytes accumulators;
    vk_bytes spill_points;   /* For vk_program_keep_spill_points. */
    vk_bytes function_notes; /* As in vk_task_report. */
    uint64_t checksum;
    vk_bytes sizes; /* Of vk_block_size, by reducer. */
    const char *message;
    uint32_t fetch_shuffle, fetch_map, fetch_reducer, fetch_executor;
    int64_t fetch_writer;
} vk_task_ending;

typedef struct vk_block_state {
    uint32_t dataset, partition;
    int64_t size;
    bool memory, disk; /* From a runner, where it may be; to the driver, where it is. */
    uint32_t replication;
    const char *path; /* From a runner: the file that it gives away. */
    uint32_t holder;  /* Of a damaged one, as in vk_cached_copy. */
} vk_block_state;

/* A cached block, or else a map output, on its way to another executor. */
typedef struct vk_block_transfer {
    bool is_map_output;
    uint32_t id, partition; /* Of the dataset or the shuffle. */
    int64_t writer;
    bool memory, disk;
    uint32_t count;  /* OFFER: how many copies. COPIED: 1, or 0 after a failure. */
    uint32_t source; /* The executor that has it. */
    vk_location from;
} vk_block_transfer;

typedef struct vk_broadcast_fetch {
    uint64_t id;
    vk_location from;            /* From the driver. An empty address means the driver itself. */
    bool arrived, source_failed; /* From the executor. */
} vk_broadcast_fetch;

typedef struct vk_runner_setup {
    vk_bytes conf, language;
    const char *identity, *driver_program, *executor_id;
    const char *folder, *scratch, *files;
    int64_t memory_budget;
} vk_runner_setup;

typedef struct vk_call {
    int64_t task;
    uint64_t id;        /* Of the shuffle, broadcast or dataset. */
    uint32_t partition; /* Of the dataset, or the reducer. */
    bool gathers;       /* At a barrier: it wants every task's `data`. */
    vk_bytes data;
} vk_call;

typedef struct vk_answer {
    int64_t task;
    uint32_t code; /* A vk_code. */
    const char *text;
    vk_bytes data;
} vk_answer;

typedef struct vk_get {
    const char *folder, *name;
    uint32_t shuffle_id, reducer;
    vk_bytes maps; /* Of vk_output_id. */
} vk_get;

typedef struct vk_message {
    vk_message_type type;
    union {
        uint64_t id;
        const char *text;
        struct {
            uint32_t protocol;
            const char *version, *app_id, *executor_id;
            uint32_t profile;
        } hello;
        vk_welcome welcome;
        vk_registration registration;
        vk_added_file file;
        vk_stage_code stage;
        struct {
            uint32_t shuffle_id;
            vk_bytes holders; /* Of vk_holder. */
            vk_bytes outputs; /* Of vk_map_status, by map. */
        } table;
        vk_task_order task;
        struct {
            int64_t task;
            bool interrupt;
            const char *reason;
        } kill;
        vk_task_ending end;
        vk_block_state block;
        vk_block_transfer copy;
        vk_broadcast_fetch broadcast;
        vk_runner_setup setup;
        vk_call call;
        vk_answer answer;
        vk_get get;
        struct {
            uint32_t plain_size; /* 0 if it is not compressed. */
            vk_bytes data;
        } piece;
    };
} vk_message;

void vk_message_encode(const vk_message *message, vk_buf *out);
/* Sets the type and its member, and leaves the rest of `out` as it was. */
bool vk_message_decode(uint8_t type, vk_bytes payload, vk_message *out, vk_error *err);

static inline void vk_send(vk_channel *channel, const vk_message *message)
{
    vk_message_encode(message, vk_channel_begin(channel, (uint8_t)message->type));
    vk_channel_end(channel);
}

/* For the types that have only an id, or nothing. */
static inline void vk_send_id(vk_channel *channel, vk_message_type type, uint64_t id)
{
    vk_message message;
    message.type = type;
    message.id = id;
    vk_send(channel, &message);
}

static inline bool vk_send_now(vk_wire *wire, const vk_message *message, vk_error *err)
{
    vk_message_encode(message, vk_wire_begin(wire, (uint8_t)message->type));
    vk_wire_end(wire);
    return vk_wire_flush(wire, err);
}

/* A string list is vk_buf_put_string for each. */
typedef VK_VEC(const char *) vk_words;

void vk_words_encode(const char *const *words, vk_buf *out); /* Up to a NULL; accepts NULL. */
void vk_words_decode(vk_bytes list, vk_words *out);          /* Appends borrowed strings. */

/* Refuses a HELLO or an OPEN of another protocol, naming both versions. */
bool vk_protocol_check(const vk_message *hello, const char *peer, vk_error *err);

/* The names of the files in a vk_location. */
typedef struct vk_file_name {
    char text[72];
} vk_file_name;

vk_file_name vk_map_output_name(uint32_t shuffle_id, uint32_t map, int64_t writer);
vk_file_name vk_cached_name(uint32_t dataset, uint32_t partition);
vk_file_name vk_broadcast_name(uint64_t id);
vk_file_name vk_result_name(int64_t task);
#define VK_MAP_OUTPUT_PREFIX "shuffle_"
#define VK_FILES_FOLDER "files"

/* Within the files folder, the packed form of the archive that is unpacked as `name`. */
typedef struct vk_packed_name {
    char text[NAME_MAX + 1];
} vk_packed_name;

vk_packed_name vk_archive_name(const char *name);

/* True for a relative path that stays within its folder. */
bool vk_name_is_inside(const char *name);
