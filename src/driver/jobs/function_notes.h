/* Which of a stage's functions ran compiled, and why another did not, as its tasks report it.
 * Engine thread only. Spark has no counterpart. */
#pragma once

#include "driver/jobs/stages.h"
#include "proto/messages.h"
#include "status/event.h"

/* Keeps what is new to the stage among a task's notes, and logs it. */
void vk_function_notes_take(vk_driver *driver, const vk_task_ending *end);
/* The pairs borrow from `run`, which may be NULL. */
vk_pairs vk_function_notes_of_stage(const vk_stage_run *run, vk_arena *arena);
void vk_function_notes_free(vk_strmap *notes);
