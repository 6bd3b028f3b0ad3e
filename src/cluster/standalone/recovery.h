/* Where a master keeps what must survive it (REC-1): records and uploaded files, as bytes under
 * keys. The master's thread only; every call blocks. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"
#include "net/key.h"

/* The context for an error in stored state. */
#define VK_DAMAGED_STATE "%s is damaged and was left as it is (move it away to start afresh)"

typedef struct vk_change {
    const char *key;
    vk_bytes value; /* Empty erases the key. */
} vk_change;

typedef enum vk_standing {
    VK_STANDING_BY,
    VK_LEADING,
    VK_DEPOSED, /* The error says why. */
} vk_standing;

/* An implementation embeds this as its first member. */
typedef struct vk_recovery vk_recovery;
struct vk_recovery {
    const char *name;     /* For messages. */
    bool is_durable;      /* If not, only uploads are worth writing. */
    int64_t upload_limit; /* In bytes, for one driver. */

    vk_standing (*standing)(vk_recovery *recovery, vk_error *err); /* Ask a few times a second. */
    /* These are for the leader. A write is on disk when it returns. */
    bool (*list)(vk_recovery *recovery, vk_strings *keys, vk_error *err);
    bool (*read)(vk_recovery *recovery, const char *key, vk_buf *value, vk_error *err);
    bool (*write)(vk_recovery *recovery, const vk_change *changes, size_t count, vk_error *err);
    void (*close)(vk_recovery *recovery);
};

/* In FOLDER/master.db, which stays locked. With NULL, in a temporary file made at first need. */
vk_recovery *vk_recovery_in_sqlite(const char *folder, vk_error *err);
/* Joins the election. Only holders of the cluster's key can read or change its nodes. */
vk_recovery *vk_recovery_in_zookeeper(const vk_conf *conf, const vk_key *key, vk_error *err);
