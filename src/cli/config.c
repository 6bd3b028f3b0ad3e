/* `vonk config`: what a compiler needs to build against libvonk. */
#include "cli/command.h"
#include "cli/installation.h"

#include <stdio.h>

static int run(const vk_args *args, vk_error *err)
{
    vk_installation installation;
    if (!args->options.count) {
        vk_fail(err, VK_INVALID,
                "nothing was asked for; try `vonk config --cflags --libs`, or `vonk settings` for "
                "the spark.* keys");
        return VK_EXIT_USAGE;
    }
    if (!vk_installation_find(&installation, err)) return VK_EXIT_FAILURE;
    const char *prefix = installation.prefix;
    VK_EACH (given, &args->options) {
        const char *name = given->option->name;
        if (given != args->options.items) putchar(' ');
        if (strcmp(name, "--cflags") == 0) printf("-I%s/include", prefix);
        if (strcmp(name, "--libs") == 0)
            printf("-L%s/lib -Wl,-rpath,%s/lib -lvonk", prefix, prefix);
        if (strcmp(name, "--prefix") == 0) fputs(prefix, stdout);
    }
    putchar('\n');
    vk_installation_free(&installation);
    return 0;
}

const vk_command vk_command_config = {
    .name = "config",
    .summary = "Print the flags for building a C program against libvonk.",
    .details = "Example: cc program.c $(vonk config --cflags --libs)",
    .options =
        (const vk_option[]){
            {"--cflags", NULL, "Flags for the compiler."},
            {"--libs", NULL, "Flags for the linker, with the run path."},
            {"--prefix", NULL, "The folder for CMAKE_PREFIX_PATH; lib/pkgconfig is in it too."},
            {0},
        },
    .run = run,
};
