/* Tells a listener about an application, as a driver would. */
#pragma once

#include "status/event.h"

typedef struct story {
    vk_status_listener *listener;
    void *user;
    int64_t now_ms, next_task;
} story;

void story_tell(story *app, vk_status_event event); /* Sets its time, which then moves on. */
void story_executor(story *app, vk_status_kind kind, const char *id);
/* The task has the metrics of one that read `index` bytes. */
void story_task(story *app, int32_t stage, int32_t index, const char *executor, vk_ending ending);
/* Job N skips stage 2N and runs stage 2N + 1, whose first task fails once. */
void story_job(story *app, int32_t id, int32_t tasks, const char *executor);
/* A short application with every kind of event and ending that Vonk posts. */
void story_of_everything(story *app);
