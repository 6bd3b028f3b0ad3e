/* `vonk submit`: spark-submit for Python programs and native executables. */
#include "base/conf/advice.h"
#include "base/conf/launch.h"
#include "base/text/text.h"
#include "cli/driver_folder.h"
#include "cli/launcher.h"
#include "cluster/backend.h"
#include "cluster/supervisor.h"
#include "fs/fs.h"

#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_extension(const char *program, const char *extension)
{
    const char *dot = strrchr(program, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static bool is_python(const char *program)
{
    return has_extension(program, ".py") || has_extension(program, ".pyc") ||
           has_extension(program, ".pyz");
}

static bool check_program(const char *program, vk_error *err)
{
    if (has_extension(program, ".jar") || has_extension(program, ".r"))
        return vk_fail(err, VK_UNSUPPORTED,
                       "%s needs a JVM or R; Vonk runs Python programs and native executables",
                       program);
    const char *path = vk_fs_local_path(program);
    if (!path) return true;
    struct stat info;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        return vk_fail_errno(err, "cannot read the program %s", path);
    if (S_ISDIR(info.st_mode))
        return vk_fail(err, VK_INVALID, "%s is a folder; expected a program", path);
    if (!is_python(path) && access(path, X_OK) != 0)
        return vk_fail(err, VK_INVALID, "%s is neither a .py file nor executable", path);
    return true;
}

/* For a driver that a cluster manager has started. */
static bool settle_in(const vk_conf *conf, vk_error *err)
{
    const vk_manager *manager = vk_manager_find(vk_conf_text(conf, VK_SET_MASTER), err);
    if (manager->needs_supervisor && !vk_supervise_driver(conf, err)) return false;
    if (!manager->in_users_folder) vk_driver_folder_fill(conf);
    return true;
}

static int run_here(vk_launcher *launcher, const vk_args *args, vk_error *err)
{
    if (vk_args_get(args, "--deployed") && !settle_in(&launcher->conf, err)) return VK_EXIT_FAILURE;
    char *path = vk_launcher_localize(launcher, args->operands.items[0], err);
    if (!path) return VK_EXIT_FAILURE;
    bool ok = true, python = is_python(path);
    if (python)
        ok = vk_launcher_add_python(launcher, err);
    else if (launcher->installation.package) /* It may be a script that goes on to run Python. */
        ok = vk_installation_stand_in_for_spark(&launcher->installation, err);

    /* A bare name must be neither sought in PATH nor taken for an option. */
    bool bare = *path == '-' || (!python && !strchr(path, '/'));
    VK_PUSH(&launcher->words, vk_format("%s%s", bare ? "./" : "", path));
    free(path);
    for (size_t i = 1; i < args->operands.count; i++)
        VK_PUSH(&launcher->words, vk_strdup(args->operands.items[i]));
    return ok ? vk_launcher_start_driver(launcher, args, err) : VK_EXIT_FAILURE;
}

static bool run_on_cluster(vk_conf *conf, const vk_args *args, vk_error *err)
{
    vk_submission submission = {
        .conf = conf,
        .master = vk_conf_text(conf, VK_SET_MASTER),
        .program = args->operands.items[0],
        .arguments = args->operands.items + 1,
        .argument_count = args->operands.count - 1,
        .proxy_user = vk_args_get(args, "--proxy-user"),
    };
    const vk_manager *manager = vk_manager_find(submission.master, err);
    if (!manager) return false;
    if (!manager->submit)
        return vk_fail(err, VK_INVALID, "cluster deploy mode needs a cluster, but the master is %s",
                       submission.master);
    return vk_conf_settle(conf, VK_FOR_APPLICATION, err) && manager->submit(&submission, err);
}

static int submit(vk_launcher *launcher, const vk_args *args, vk_error *err)
{
    if (!args->operands.count) {
        vk_fail(err, VK_INVALID, "no program was given; see `vonk submit --help`");
        return VK_EXIT_USAGE;
    }
    const char *program = args->operands.items[0];
    if (!vk_launcher_resolve(launcher, args, vk_fs_name(program), err)) return VK_EXIT_FAILURE;
    if (vk_args_get(args, "--verbose")) vk_launcher_print_settings(launcher);
    if (!check_program(program, err)) return VK_EXIT_FAILURE;
    if (!vk_launcher_in_cluster_mode(launcher)) return run_here(launcher, args, err);
    return run_on_cluster(&launcher->conf, args, err) ? 0 : VK_EXIT_FAILURE;
}

static bool manage_driver(vk_conf *conf, const vk_args *args, vk_error *err)
{
    const char *to_kill = vk_args_get(args, "--kill"), *to_show = vk_args_get(args, "--status");
    if ((to_kill && to_show) || args->operands.count)
        return vk_fail(err, VK_INVALID, "give only one of --kill, --status and a program");
    if (!vk_args_conf(args, conf, err) || !vk_conf_settle(conf, VK_FOR_COMMAND, err)) return false;
    const char *master = vk_conf_text(conf, VK_SET_MASTER);
    const vk_manager *manager = vk_manager_find(master, err);
    if (!manager) return false;
    if (!manager->kill || !manager->status)
        return vk_fail(err, VK_INVALID, "%s needs the --master of a cluster, not %s",
                       to_kill ? "--kill" : "--status", master);
    return to_kill ? manager->kill(conf, master, to_kill, err)
                   : manager->status(conf, master, to_show, err);
}

static int run(const vk_args *args, vk_error *err)
{
    vk_launcher launcher = {0};
    int status = 0;
    if (vk_args_get(args, "--version"))
        puts(VK_VERSION_LINE);
    else if (vk_args_get(args, "--kill") || vk_args_get(args, "--status"))
        status = manage_driver(&launcher.conf, args, err) ? 0 : VK_EXIT_FAILURE;
    else
        status = submit(&launcher, args, err);
    vk_launcher_free(&launcher);
    return status;
}

const vk_command vk_command_submit = {
    .name = "submit",
    .operands = "PROGRAM [ARGUMENT...]",
    .summary = "Run a Python program or a native executable, as spark-submit does.",
    .details = "A setting comes from the first of these that gives it: the program, its own\n"
               "option, --conf, --properties-file, spark-defaults.conf, the environment.\n"
               "spark-submit's options for the JVM, such as --class and --jars, are ignored.",
    .options = vk_submit_options,
    .max_operands = VK_ANY_COUNT,
    .passes_arguments = true,
    .run = run,
};
