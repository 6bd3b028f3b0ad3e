/* The user's code in this process: the program and its own shared libraries. Functions travel only
 * by name, so each runner must have the driver's builds of them, and must keep no task's changes
 * to their globals. */
#pragma once

#include "base/error.h"
#include "base/memory/buf.h"

#include <link.h>

typedef struct dl_phdr_info vk_object;

/* objects.c. Visits the program first, and then each library that has a registered function or
 * lies outside the system's folders. The others may differ between machines. */
void vk_each_user_object(void (*visit)(const vk_object *object, void *user), void *user);
bool vk_object_is_program(const vk_object *object);
bool vk_object_holds(const vk_object *object, uintptr_t address);

/* builds.c. The program's, such as "build 5f3a...". */
const char *vk_program_build(void);
/* In the driver: appends the name and build of each of the user's libraries... */
void vk_library_builds_put(vk_buf *out);
/* ...and in a runner: false if it has loaded another build of one of them. */
bool vk_library_builds_check(vk_bytes of_driver, vk_error *err);

/* globals.c. A runner's main thread only. */
void vk_globals_remember(void);
bool vk_globals_may_have_changed(void);
