/* The commands of `vonk`. Main thread only.
 *
 * A command is a `const vk_command vk_command_NAME` in NAME.c and a row in commands.def. main()
 * parses its arguments, answers --help, runs it and prints its error. */
#pragma once

#include "base/conf/options.h"

#define VK_VERSION_LINE "vonk " VK_VERSION " (follows Spark version " VK_SPARK_VERSION ")"

enum { VK_EXIT_FAILURE = 1, VK_EXIT_USAGE = 2, VK_ANY_COUNT = INT32_MAX };

typedef struct vk_command {
    const char *name;
    const char *operands;     /* For the usage line: "PROGRAM [ARGUMENT...]", or NULL. */
    const char *summary;      /* One sentence. */
    const char *details;      /* Paragraphs for the end of --help, or NULL. */
    const vk_option *options; /* Ends in {0}; may be NULL. */
    int min_operands, max_operands;
    bool passes_arguments; /* All that follows the first operand is an operand too. */
    bool internal;         /* Started by Vonk itself, so `vonk --help` leaves it out. */
    /* Returns the exit status. If that is not 0 and `err` was filled, main() prints it. */
    int (*run)(const vk_args *args, vk_error *err);
} vk_command;

#define VK_COMMAND(name) extern const vk_command vk_command_##name;
#include "cli/commands.def"
#undef VK_COMMAND
