/* --master yarn, and its cluster mode, where the driver shares the ApplicationMaster's container.
 */
#include "base/conf/properties.h"
#include "cluster/environment.h"
#include "cluster/file_lists.h"
#include "cluster/remote.h"
#include "cluster/yarn/yarn.h"
#include "fs/fs.h"
#include "fs/hadoop_conf.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum { JAVA_MIB = 384, GOODBYE_MS = 2000 };

#define SETTINGS_FILE "vonk-settings"

/* The local files that go along, and the script that starts the driver among them. */
typedef struct staged_files {
    vk_strings paths;
    vk_strmap by_name;
    vk_buf script;
    char *environment; /* The archive that carries Vonk, or NULL. */
} staged_files;

static vk_backend *start(vk_backend_host *host, vk_error *err)
{
    return vk_allocator_start(host, &vk_yarn_containers, err);
}

/* Prints what Java says, until it has finished. */
static bool relay(vk_yarn_link *link, vk_error *err)
{
    while (vk_yarn_read(link, err)) {
        for (vk_yarn_event event; vk_yarn_next(link, &event);) {
            if (strcmp(event.kind, "closed") == 0) return true;
            if (strcmp(event.kind, "failed") == 0)
                return vk_fail(err, VK_JOB, "YARN: %s", event.text);
            puts(event.text);
            fflush(stdout);
        }
    }
    return false;
}

/* Appends to `out` how the driver is to name `entry`. YARN puts a file's name into a shell script
 * unquoted, so it only ever sees a number, and our own script gives the file its name back. */
static bool stage_file(void *user, const char *entry, vk_buf *out, vk_error *err)
{
    staged_files *self = user;
    const char *local = vk_fs_local_path(entry);
    if (!local) {
        vk_buf_puts(out, entry);
        return true;
    }
    const char *alias;
    char *path = vk_split_alias(local, &alias);
    const char *name = vk_fs_name(path), *earlier = vk_strmap_put(&self->by_name, name, path);
    VK_PUSH(&self->paths, path);
    struct stat status;
    if (stat(path, &status) != 0) return vk_fail_errno(err, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return vk_fail(err, VK_INVALID, "%s is not a file: pack a folder into a zip file", path);
    if (earlier && strcmp(earlier, path) != 0)
        return vk_fail(err, VK_INVALID, "%s and %s would have the same name beside the driver",
                       earlier, path);
    vk_buf_printf(&self->script, "cp -f -- ../vonk-file-%zu", self->paths.count);
    vk_yarn_put_word(&self->script, name);
    vk_buf_put_u8(&self->script, '\n');
    vk_buf_printf(out, "./%s%s", name, alias);
    return true;
}

static bool pack(staged_files *self, const vk_submission *submission, vk_conf *conf, vk_error *err)
{
    vk_buf *script = &self->script, program = {0};
    vk_strings command = {0};
    vk_buf_puts(script, "set -e\nunset CLASSPATH\n"
                        "export " VK_ENV_YARN_PIPES "=\"$PWD\" SPARK_LOCAL_DIRS=\"$LOCAL_DIRS\"\n"
                        "mkdir driver\ncd driver\n");
    vk_yarn_put_exports(script, conf, "spark.yarn.appMasterEnv.");
    self->environment = vk_environment_archive(conf);
    if (self->environment) {
        vk_environment_bootstrap("../" VK_YARN_ENVIRONMENT, &command);
        vk_conf_set(conf, vk_settings[VK_SET_PYTHON].key, vk_environment_python(submission->conf));
    }
    bool ok = stage_file(self, submission->program, &program, err) &&
              vk_rewrite_file_lists(conf, stage_file, self, err);
    vk_remote_driver_command(submission, NULL, "../" SETTINGS_FILE, vk_buf_text(&program),
                             &command);
    vk_buf_puts(script, "exec");
    VK_EACH (word, &command) vk_yarn_put_word(script, *word);
    vk_buf_put_u8(script, '\n');
    vk_strings_free(&command);
    vk_buf_free(&program);
    return ok;
}

/* Paths without a scheme must mean there what they mean here. */
static bool pin_default_fs(vk_conf *conf, vk_error *err)
{
    vk_conf hadoop = {0};
    bool ok = vk_hadoop_conf(conf, &hadoop, err);
    vk_conf_set(conf, vk_settings[VK_SET_DEFAULT_FS].key, vk_conf_text(&hadoop, VK_SET_DEFAULT_FS));
    vk_conf_free(&hadoop);
    return ok;
}

static void send_submission(vk_yarn_link *link, const vk_conf *conf, staged_files *files)
{
    char cores[24], memory[24], name[40];
    snprintf(cores, sizeof cores, "%" PRId64, vk_conf_int(conf, VK_SET_DRIVER_CORES));
    snprintf(memory, sizeof memory, "%" PRId64, JAVA_MIB + vk_driver_total_mib(conf));
    const char *waits = vk_conf_bool(conf, VK_SET_YARN_WAIT) ? "true" : "false";
    vk_yarn_send_application(link, conf, "submit", (const char *[3]){cores, memory, waits});

    vk_buf settings = {0};
    vk_properties_write(conf, &settings);
    VK_YARN_SEND(link, "text", SETTINGS_FILE, vk_buf_text(&settings));
    vk_buf_free(&settings);
    VK_YARN_SEND(link, "text", "vonk-driver.sh", vk_buf_text(&files->script));
    for (size_t i = 0; i < files->paths.count; i++) {
        snprintf(name, sizeof name, "vonk-file-%zu", i + 1);
        VK_YARN_SEND(link, "file", name, files->paths.items[i]);
    }
    if (files->environment) VK_YARN_SEND(link, "file", VK_YARN_ENVIRONMENT, files->environment);
    VK_YARN_SEND(link, "end");
}

static bool submit(const vk_submission *submission, vk_error *err)
{
    if (!vk_remote_check_unicode(submission, err)) return false;
    vk_conf conf = {0};
    staged_files files = {0};
    vk_remote_driver_conf(submission, &conf);
    bool ok = pin_default_fs(&conf, err) && pack(&files, submission, &conf, err);
    if (ok) {
        vk_yarn_link link;
        ok = vk_yarn_link_start(&link, &conf, NULL, false, err);
        if (ok) send_submission(&link, &conf, &files);
        ok = ok && relay(&link, err);
        vk_yarn_link_close(&link, GOODBYE_MS);
    }
    vk_strings_free(&files.paths);
    vk_strmap_free(&files.by_name);
    vk_buf_free(&files.script);
    free(files.environment);
    vk_conf_free(&conf);
    return ok;
}

static bool ask(const vk_conf *conf, const char *command, const char *id, vk_error *err)
{
    vk_yarn_link link;
    bool ok = vk_yarn_link_start(&link, conf, NULL, false, err);
    if (ok) VK_YARN_SEND(&link, command, id);
    ok = ok && relay(&link, err);
    vk_yarn_link_close(&link, GOODBYE_MS);
    return ok;
}

static bool kill_driver(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)master;
    return ask(conf, "kill", id, err);
}

static bool show_status(const vk_conf *conf, const char *master, const char *id, vk_error *err)
{
    (void)master;
    return ask(conf, "status", id, err);
}

const vk_manager vk_manager_yarn = {"yarn",
                                    start,
                                    submit,
                                    kill_driver,
                                    show_status,
                                    .heeds_locality = true,
                                    .needs_supervisor = true};
