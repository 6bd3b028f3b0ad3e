/* Command-line options: their description, their parser, and the settings that they give.
 * Any thread. */
#pragma once

#include "base/conf/conf.h"
#include "base/memory/vec.h"

/* Given as `--name value`, `--name=value` or `-n value`. */
typedef struct vk_option {
    const char *name;  /* "--master" */
    const char *value; /* "URL", or NULL for a flag. */
    const char *help;  /* NULL keeps it out of --help. */
    const char *alias; /* Another spelling such as "-c", or NULL. */
    const char *key;   /* The setting that vk_args_conf gives its value (a flag: true), or NULL. */
} vk_option;

/* The rows that vk_args_conf reads, besides those with a key. */
#define VK_SETTINGS_OPTIONS                                                \
    {"--conf", "KEY=VALUE", "Give a setting. May be repeated.", "-c"},     \
    {                                                                      \
        "--properties-file", "FILE", "Read this, not spark-defaults.conf." \
    }

typedef struct vk_given_option {
    const vk_option *option;
    const char *value; /* "true" for a flag. */
} vk_given_option;

/* Borrows every string from argv. */
typedef struct vk_args {
    VK_VEC(vk_given_option) options; /* In the order given. */
    VK_VEC(const char *) operands;
    bool wants_help;
} vk_args;

/* `options` ends in {0}. With `passes_arguments`, all that follows the first operand is an
 * operand too. Free `args` whatever the outcome. */
bool vk_args_parse(const vk_option *options, bool passes_arguments, size_t count,
                   char *const *words, vk_args *args, vk_error *err);
void vk_args_free(vk_args *args);

/* Appends the words of a line, split and unquoted as a shell would, with no expansions. */
bool vk_split_words(const char *line, vk_strings *out, vk_error *err);

/* The last value given for the option, or NULL. */
const char *vk_args_get(const vk_args *args, const char *name);
/* Leaves `*value` alone if the option was not given. */
bool vk_args_int(const vk_args *args, const char *name, int64_t min, int64_t max, int64_t *value,
                 vk_error *err);
/* Adds the command's settings to `conf` and validates them. Highest first: options with a key,
 * --conf, --properties-file or else spark-defaults.conf, the environment. */
bool vk_args_conf(const vk_args *args, vk_conf *conf, vk_error *err);
