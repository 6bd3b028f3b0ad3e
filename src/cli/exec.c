/* `vonk exec`: any command, in an environment where Spark is Vonk. */
#include "cli/launcher.h"

/* `python` and `pytest` should be those beside Vonk even if its environment is not active, unless
 * the user's PATH already has that folder at a place of their choosing. */
static void add_python_folder(const char *python)
{
    const char *slash = strrchr(python, '/'), *path = getenv("PATH");
    if (!slash) return;
    char *folder = vk_strndup(python, (size_t)(slash - python));
    char *entry = vk_format(":%s:", folder), *entries = vk_format(":%s:", path ? path : "");
    if (!strstr(entries, entry)) vk_prepend_to_variable("PATH", folder);
    free(entries);
    free(entry);
    free(folder);
}

static int run(const vk_args *args, vk_error *err)
{
    vk_launcher launcher = {0};
    int status = VK_EXIT_FAILURE;
    VK_EACH (word, &args->operands) VK_PUSH(&launcher.words, vk_strdup(*word));
    if (vk_installation_find(&launcher.installation, err)) {
        if (launcher.installation.python) add_python_folder(launcher.installation.python);
        if (vk_installation_stand_in_for_spark(&launcher.installation, err))
            status = vk_launcher_exec(&launcher, err);
    }
    vk_launcher_free(&launcher);
    return status;
}

const vk_command vk_command_exec = {
    .name = "exec",
    .operands = "COMMAND [ARGUMENT...]",
    .summary = "Run any command so that `import pyspark` and spark-submit mean Vonk.",
    .details = "Examples: vonk exec pytest, vonk exec jupyter lab, vonk exec ./nightly.sh",
    .min_operands = 1,
    .max_operands = VK_ANY_COUNT,
    .passes_arguments = true,
    .run = run,
};
