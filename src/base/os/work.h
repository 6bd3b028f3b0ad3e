/* Blocking work beside a libuv loop, each piece on a thread of its own.
 *
 * Code that lives in a user's program uses this instead of libuv's thread pool, whose threads stay
 * for good and whose exit handler crashes any child that the program later forks. */
#pragma once

#include <uv.h>

/* `done` follows on the loop's thread, which keeps running until then, and never from within this
 * call. It may be NULL. */
void vk_work_start(uv_loop_t *loop, void (*work)(void *user), void (*done)(void *user), void *user);
