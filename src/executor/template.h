/* Templates, from outside: the process that has loaded a language and forks runners on request.
 * It is their parent, so it also signals them and reports how they ended. It kills them all, and
 * ends, when the process that started it does. The inside is in runner/fork_server.c.
 * Spark: pyspark.daemon. */
#pragma once

#include "base/os/process.h"
#include "executor/runner.h"

#define VK_ENV_TEMPLATE "VONK_TEMPLATE"

/* Notes travel on a socket that keeps their bounds. The layout is the same in every version. */
typedef enum vk_note_kind {
    VK_NOTE_READY, /* `number` is its protocol, and `identity` is set. */
    VK_NOTE_ENDED, /* `status` is set. */
    VK_NOTE_FORK,  /* With the runner's tasks socket, calls socket and mailbox. */
    VK_NOTE_INTERRUPT,
    VK_NOTE_KILL,
    VK_NOTE_NOT_FORKED, /* `status.code` is the errno. */
    VK_NOTE_STACK,      /* The runner is to write its stack. */
    VK_NOTE_CALL, /* From a process that the runner's task forked, with a socket for one call. */
} vk_note_kind;

typedef struct vk_note {
    uint32_t kind;
    uint32_t number; /* Of a runner. */
    vk_exit status;
    char identity[112];
} vk_note;

enum { VK_NOTE_FDS = 3 };

typedef struct vk_note_fds {
    size_t count;
    int items[VK_NOTE_FDS];
} vk_note_fds;

/* Neither waits: they give 1, 0 if there is no room or no note yet, or -1 at the end. The sender
 * keeps its descriptors, and may give NULL. */
int vk_note_send(int socket, const vk_note *note, const vk_note_fds *fds);
int vk_note_receive(int socket, vk_note *note, vk_note_fds *fds);
void vk_note_fds_close(vk_note_fds *fds);

/* A started template. Any thread. Zeroed is none. */
typedef struct vk_template {
    pid_t pid;
    int socket;
    uint64_t recipe; /* A hash of its command, environment and folder. */
} vk_template;

/* `conf` and `folder` may be NULL. If `*template` is already one that was started in the same
 * way, it is kept; any other is ended first. */
bool vk_template_start(vk_template *template, const vk_runner_spec *spec, const vk_conf *conf,
                       const char *folder, vk_error *err);
bool vk_template_is_alive(const vk_template *template);
void vk_template_discard(vk_template *template); /* For one that has forked nothing. */
