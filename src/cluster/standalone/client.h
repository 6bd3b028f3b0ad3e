/* What the commands ask of a standalone master. These block; the first three print for the user. */
#pragma once

#include "cluster/backend.h"

bool vk_standalone_submit(const vk_submission *submission, vk_error *err);
bool vk_standalone_kill(const vk_conf *conf, const char *master, const char *id, vk_error *err);
bool vk_standalone_status(const vk_conf *conf, const char *master, const char *id, vk_error *err);

/* Appends what the leader, or else any master that answers, gives at /json/. */
bool vk_standalone_state(const vk_conf *conf, const char *master, vk_buf *json, vk_error *err);
