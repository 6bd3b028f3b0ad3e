/* The memory that an executor shares with one runner.
 *
 * Tickets let the executor hand tasks over ahead of time and still take them back while the runner
 * is busy or frozen: whoever clears a ticket's claim first owns the task.
 * The outbox carries the ends of tasks without a system call, and survives the runner's crash.
 * Users' native code can overwrite all of this, so the executor trusts none of it. */
#pragma once

#include "ops/task.h"

#include <stdatomic.h>

enum { VK_TICKETS = 256, VK_OUTBOX_BYTES = 128 << 10, VK_STACK_TEXT_BYTES = 32 << 10 };

typedef struct vk_ticket {
    _Atomic uint64_t claim; /* A number that is never used again; 0 once the task is taken. */
    _Atomic uint32_t cancelled;
} vk_ticket;

typedef struct vk_mailbox {
    _Alignas(64) _Atomic uint64_t written; /* Bytes ever put in the outbox... */
    _Alignas(64) _Atomic uint64_t read;    /* ...and taken out. */
    _Alignas(64) vk_ticket tickets[VK_TICKETS];
    _Atomic int64_t last_task_plus_one; /* Once set, the runner claims no more. */
    _Atomic int32_t pid;                /* Set once the runner handles its signals. */
    _Atomic uint32_t crashed;           /* `stack_text` is where it crashed... */
    _Atomic uint32_t stack_written;     /* ...or where it was when the executor asked. */
    vk_task task; /* The runner's own. The executor glances at its metrics (SPEC-3). */
    uint8_t outbox[VK_OUTBOX_BYTES];      /* A ring of messages, each after its 32-bit size. */
    char stack_text[VK_STACK_TEXT_BYTES]; /* Last, since a longer text runs on past the end. */
} vk_mailbox;

static inline bool vk_ticket_take(vk_ticket *ticket, uint64_t claim)
{
    return atomic_compare_exchange_strong(&ticket->claim, &claim, 0);
}

/* A new mailbox and its descriptor, or NULL. */
vk_mailbox *vk_mailbox_create(int *fd, vk_error *err);
vk_mailbox *vk_mailbox_map(int fd, vk_error *err);
void vk_mailbox_unmap(vk_mailbox *mailbox);

/* For the runner. False if there is no room. */
bool vk_mailbox_put(vk_mailbox *mailbox, vk_bytes message);
/* For the executor: replaces `out` with a copy of the oldest message, if there is one... */
bool vk_mailbox_peek(vk_mailbox *mailbox, vk_buf *out);
void vk_mailbox_pass(vk_mailbox *mailbox, const vk_buf *peeked); /* ...and removes it. */
