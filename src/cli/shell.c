/* `vonk shell`: Python's prompt with a context ready. */
#include "base/conf/launch.h"
#include "base/text/text.h"
#include "cli/launcher.h"
#include "fs/fs.h"

#include <stdio.h>

/* IPython and Jupyter's kernels honour PYTHONSTARTUP too, so it serves every front end. */
static void set_start_up_file(const char *package)
{
    char *file = vk_format("%s/_shell_startup.py", package);
    const char *own = getenv("PYTHONSTARTUP");
    if (own && strcmp(own, file) != 0) setenv("VONK_USER_PYTHONSTARTUP", own, 1);
    setenv("PYTHONSTARTUP", file, 1);
    free(file);
}

static bool prepare(vk_launcher *launcher, const vk_args *args, vk_error *err)
{
    if (!vk_launcher_resolve(launcher, args, "PySparkShell", err)) return false;
    if (vk_launcher_in_cluster_mode(launcher))
        return vk_fail(err, VK_INVALID, "a shell cannot run in cluster deploy mode");
    if (vk_args_get(args, "--kill") || vk_args_get(args, "--status"))
        return vk_fail(err, VK_INVALID, "--kill and --status belong to `vonk submit`");
    if (vk_args_get(args, "--verbose")) vk_launcher_print_settings(launcher);
    if (!vk_launcher_add_python(launcher, err)) return false;
    set_start_up_file(launcher->installation.package);

    /* Plain Python reads that file only when it is interactive, which piped input is not. */
    if (vk_starts_with(vk_fs_name(launcher->words.items[0]), "python")) {
        VK_PUSH(&launcher->words, vk_strdup("-i"));
        VK_PUSH(&launcher->words, vk_strdup("-q"));
    }
    const char *extra = getenv("PYSPARK_DRIVER_PYTHON_OPTS");
    return !extra || vk_split_words(extra, &launcher->words, err) ||
           vk_error_wrap(err, "PYSPARK_DRIVER_PYTHON_OPTS");
}

static int run(const vk_args *args, vk_error *err)
{
    if (vk_args_get(args, "--version")) return puts(VK_VERSION_LINE) < 0;
    vk_launcher launcher = {0};
    int status = prepare(&launcher, args, err) ? vk_launcher_start_driver(&launcher, args, err)
                                               : VK_EXIT_FAILURE;
    vk_launcher_free(&launcher);
    return status;
}

const vk_command vk_command_shell = {
    .name = "shell",
    .summary = "Start an interactive Python with `sc` and `spark` ready.",
    .details = "PYSPARK_DRIVER_PYTHON and PYSPARK_DRIVER_PYTHON_OPTS choose another front end,\n"
               "such as ipython, or jupyter with the option lab.",
    .options = vk_submit_options,
    .run = run,
};
