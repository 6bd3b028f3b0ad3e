/* The line to the Java program that speaks to YARN for us. One thread at a time.
 *
 * That program is our child, or in cluster mode our parent, so the line is a socket pair or two
 * named pipes, and never crosses the network. A message is a line of fields between tabs. Ours are
 * %-escaped. Java's are always three: a kind, an executor's or application's id, and plain text.
 *
 *     to Java    set KEY VALUE...; then serve, submit, status or kill (Main.java, Client.java)
 *                hello, exclude, request, release, stop (ApplicationMaster.java)
 *     from Java  say, failed, closed; ready, refused, running, crashed, taken */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"

#include <sys/types.h>

#define VK_YARN_LINK_VERSION "3"
/* The name of an archived environment in a container's folder. */
#define VK_YARN_ENVIRONMENT "vonk-environment"
/* In cluster mode: the folder of the pipes. */
#define VK_ENV_YARN_PIPES "VONK_YARN_PIPES"

typedef struct vk_yarn_link {
    int in, out;
    int log;    /* The child's standard error. */
    pid_t java; /* 0 unless it is our child. */
    vk_buf received;
    size_t taken;
} vk_yarn_link;

/* Borrowed until the link next reads. */
typedef struct vk_yarn_event {
    const char *kind, *id, *text;
} vk_yarn_event;

/* Starts the child and gives it Hadoop's settings. One that `serves` outlives this process, to tell
 * YARN of its death. Close the link also after a failure. */
bool vk_yarn_link_start(vk_yarn_link *link, const vk_conf *conf, const char *vonk_path, bool serves,
                        vk_error *err);
bool vk_yarn_link_join(vk_yarn_link *link, const char *folder, vk_error *err);
/* Gives a child `patience_ms` to end by itself. */
void vk_yarn_link_close(vk_yarn_link *link, int patience_ms);

/* A line that is lost shows as a failure of the next read. */
void vk_yarn_send(vk_yarn_link *link, const char *const *fields, size_t count);
#define VK_YARN_SEND(link, ...)                            \
    vk_yarn_send(link, (const char *const[]){__VA_ARGS__}, \
                 sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *))

/* Sends `command` with the application's name, queue, tags and priority, and then `more`. */
void vk_yarn_send_application(vk_yarn_link *link, const vk_conf *conf, const char *command,
                              const char *const more[3]);

/* Waits for more bytes. Fails if the Java program has gone, and says how. */
bool vk_yarn_read(vk_yarn_link *link, vk_error *err);
bool vk_yarn_next(vk_yarn_link *link, vk_yarn_event *event); /* False if no line is complete. */

/* Appends a space and then `word`, quoted for a POSIX shell. */
void vk_yarn_put_word(vk_buf *script, const char *word);
/* Appends an `export` line for each setting whose key is `prefix` and then a variable's name. */
void vk_yarn_put_exports(vk_buf *script, const vk_conf *conf, const char *prefix);
