/* A runner must have the driver's language and version, or its build: its identity. Any thread. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* The full path of the program that a process was started as, for messages. The caller frees it. */
char *vk_program_path(const char *command, pid_t pid);

/* Refuses runners of another identity, naming both sides' programs. */
bool vk_identity_check(const char *runners, const char *runners_program, const char *driver,
                       const char *driver_program, vk_error *err);
