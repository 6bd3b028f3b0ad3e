/* What `vonk submit`, `vonk shell` and `vonk exec` share: making this process ready for a user's
 * program, and becoming that program. */
#pragma once

#include "cli/command.h"
#include "cli/installation.h"

/* Zeroed is empty. Owns everything. */
typedef struct vk_launcher {
    vk_conf conf;
    vk_installation installation;
    vk_strings words; /* The command to become. */
    char *staging;    /* A folder that lasts as long as the program; made at first need. */
} vk_launcher;

/* Resolves and checks the settings (SUB-3), and makes the paths of local files absolute. */
bool vk_launcher_resolve(vk_launcher *launcher, const vk_args *args, const char *default_name,
                         vk_error *err);
bool vk_launcher_in_cluster_mode(const vk_launcher *launcher);
void vk_launcher_print_settings(const vk_launcher *launcher);

/* A local path for a program, fetched if it is remote. The caller frees it. */
char *vk_launcher_localize(vk_launcher *launcher, const char *source, vk_error *err);
/* Sets up the environment for a Python driver, and adds its interpreter to `words`. */
bool vk_launcher_add_python(vk_launcher *launcher, vk_error *err);

/* These return only on failure, with the status that a shell would give. */
int vk_launcher_start_driver(vk_launcher *launcher, const vk_args *args, vk_error *err);
int vk_launcher_exec(vk_launcher *launcher, vk_error *err);

void vk_launcher_free(vk_launcher *launcher);
