/* Where this copy of Vonk is installed, found from the command's own path so that no environment
 * has to be activated, and the environment that makes `import pyspark` mean Vonk. */
#pragma once

#include "base/error.h"

/* Owns its strings. */
typedef struct vk_installation {
    char *prefix;  /* Holds include/vonk and lib/libvonk.so. */
    char *package; /* The Python package's folder, or NULL if Vonk was built without it. */
    char *python;  /* The interpreter that the package was installed for, or NULL likewise. */
} vk_installation;

bool vk_installation_find(vk_installation *installation, vk_error *err);
void vk_installation_free(vk_installation *installation);

/* Changes this process's environment. It fails if there is no Python package. */
bool vk_installation_stand_in_for_spark(const vk_installation *installation, vk_error *err);

/* Puts `entry` first in a variable such as PATH. */
void vk_prepend_to_variable(const char *variable, const char *entry);
