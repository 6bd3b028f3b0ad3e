/* What the parts of a runner share. There is one runner in a process. */
#pragma once

#include "executor/identity.h"
#include "executor/runner/mailbox.h"
#include "executor/template.h"
#include "proto/messages.h"

#include <pthread.h>
#include <signal.h>

/* Not SIGINT, whose handler belongs to the language. */
#define VK_INTERRUPT_SIGNAL (SIGRTMIN + 7)
#define VK_STACK_SIGNAL (SIGRTMIN + 8)

typedef struct vk_runner_fds {
    int tasks, calls, mailbox;
} vk_runner_fds;

/* A map output that the running task was pointed to, kept in case it turns out to be damaged. */
typedef struct vk_output_origin {
    uint32_t shuffle_id, map, executor;
    int64_t writer;
} vk_output_origin;

/* A cached partition that the task was given, and who served it. */
typedef struct vk_cached_origin {
    uint32_t dataset, partition, holder;
} vk_cached_origin;

typedef struct vk_runner_state {
    const vk_runner_hooks *hooks;
    uint32_t number;
    vk_runner_fds fds;
    bool forked;         /* This is a process that a task forked... */
    vk_mailbox *mailbox; /* ...in which any use of this is a fault. */
    vk_conf conf;
    char *executor_id, *folder, *scratch, *files;

    pthread_mutex_t calls_lock;
    vk_wire *calls;

    /* Of the running task. */
    vk_task_context context;
    _Atomic bool in_task;
    VK_VEC(vk_output_origin) origins;
    VK_VEC(vk_cached_origin) cached_origins;
    vk_strings fetched; /* Files that end with it. */
} vk_runner_state;

extern vk_runner_state vk_this_runner;
extern const vk_task_host vk_runner_host;

/* loop.c */
_Noreturn void vk_runner_serve(const vk_runner_hooks *hooks, uint32_t number,
                               const vk_runner_fds *fds);

/* stack.c */
void vk_stack_prepare(void);         /* In the template. */
void vk_stack_watch(int mailbox_fd); /* Handles crashes and VK_STACK_SIGNAL from now on. */
void vk_stack_after_fork(void);      /* A forked process's crash goes to standard error. */

/* forks.c */
void vk_fork_watch(void);
vk_wire *vk_fork_connect(vk_error *err);       /* For one call of a forked process. */
void vk_fork_check_fault(const void *address); /* Ends a forked process that touched the task. */
