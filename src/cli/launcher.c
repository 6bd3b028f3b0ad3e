#include "cli/launcher.h"

#include "base/conf/advice.h"
#include "base/conf/launch.h"
#include "base/log.h"
#include "base/os/exit_hook.h"
#include "base/text/url.h"
#include "cluster/backend.h"
#include "cluster/file_lists.h"
#include "fs/fs.h"
#include "status/redact.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_CANNOT_RUN = 126, EXIT_NO_SUCH_PROGRAM = 127 };

/* Spark's "local:" names a file that every machine already has. */
static const char *local_path(const char *source)
{
    return vk_url_has_scheme(source, "local") ? vk_url_parse(source).path
                                              : vk_fs_local_path(source);
}

/* A glob may find a name that the list would cut in two. */
static bool add_match(vk_buf *list, bool first, const char *folder, const char *path,
                      const char *alias, vk_error *err)
{
    vk_buf_printf(list, "%s%s%s%s%s", first ? "" : ",", folder ? folder : "", folder ? "/" : "",
                  path, alias);
    return !strchr(path, ',') ||
           vk_fail(err, VK_INVALID, "%s has a comma, which a list of files cannot hold", path);
}

/* As in a shell, only a pattern that begins with a dot finds hidden files. */
static bool find_local(const char *pattern, vk_strings *out, vk_error *err)
{
    vk_file_infos matches = {0};
    bool ok = vk_fs_glob(NULL, pattern, &matches, err);
    VK_EACH (match, &matches)
        if (*vk_fs_name(match->path) != '.' || *vk_fs_name(pattern) == '.')
            VK_PUSH(out, vk_strdup(vk_fs_local_path(match->path)));
    vk_file_infos_free(&matches);
    return ok && (out->count || vk_fail(err, VK_NOT_FOUND, "%s does not exist", pattern));
}

/* Adds the full paths that a local entry names, keeping its "#name". Paths stay relative where the
 * working folder's own name has a comma. */
static bool expand_local(const char *entry, vk_buf *list, vk_error *err)
{
    const char *alias;
    char *pattern = vk_split_alias(entry, &alias), *folder = getcwd(NULL, 0);
    char *here = vk_fs_join(folder ? folder : ".", "");
    vk_strings paths = {0};
    if (access(pattern, F_OK) == 0)
        VK_PUSH(&paths, vk_format("%s%s", *pattern == '/' ? "" : here, pattern));
    bool ok = paths.count || find_local(pattern, &paths, err);
    VK_EACH (path, &paths) {
        bool relative = strchr(here, ',') && vk_starts_with(*path, here);
        ok = ok && add_match(list, path == paths.items, relative ? "." : NULL,
                             *path + (relative ? strlen(here) : 0), alias, err);
    }
    vk_strings_free(&paths);
    free(here);
    free(folder);
    free(pattern);
    return ok;
}

/* An entry that matches nothing stays as it is, and is reported when it is fetched. */
static bool expand_remote(const vk_conf *conf, const char *entry, vk_buf *list, vk_error *err)
{
    bool is_glob = strpbrk(entry, "*?[{") && !strchr(entry, '#') && !vk_url_is_http(entry) &&
                   !vk_url_has_scheme(entry, "local");
    vk_file_infos matches = {0};
    bool ok = !is_glob || vk_fs_glob(conf, entry, &matches, err);
    VK_EACH (match, &matches)
        ok = ok && add_match(list, match == matches.items, NULL, match->path, "", err);
    if (!matches.count) vk_buf_puts(list, entry);
    vk_file_infos_free(&matches);
    return ok;
}

static bool expand_entry(void *user, const char *entry, vk_buf *list, vk_error *err)
{
    const vk_launcher *launcher = user;
    const char *local =
        vk_launcher_in_cluster_mode(launcher) ? vk_fs_local_path(entry) : local_path(entry);
    return local ? expand_local(local, list, err)
                 : expand_remote(&launcher->conf, entry, list, err);
}

/* As in Spark the last one wins, where most commands would add them up. */
static void warn_if_repeated(const vk_args *args, const char *option)
{
    size_t count = 0;
    VK_EACH (given, &args->options) count += strcmp(given->option->name, option) == 0;
    if (count > 1)
        vk_log(VK_LOG_WARN, "only the last %s counts; give one list, with commas", option);
}

static void set_if_missing(vk_conf *conf, vk_setting_id id, const char *value)
{
    if (!vk_conf_has(conf, id)) vk_conf_set(conf, vk_settings[id].key, value);
}

bool vk_launcher_resolve(vk_launcher *launcher, const vk_args *args, const char *default_name,
                         vk_error *err)
{
    vk_conf *conf = &launcher->conf;
    if (!vk_args_conf(args, conf, err)) return false;
    warn_if_repeated(args, "--files");
    warn_if_repeated(args, "--archives");
    warn_if_repeated(args, "--py-files");
    set_if_missing(conf, VK_SET_MASTER, vk_settings[VK_SET_MASTER].fallback);
    set_if_missing(conf, VK_SET_DEPLOY_MODE, vk_settings[VK_SET_DEPLOY_MODE].fallback);
    set_if_missing(conf, VK_SET_APP_NAME, default_name);
    return vk_manager_find(vk_conf_text(conf, VK_SET_MASTER), err) &&
           vk_rewrite_file_lists(conf, expand_entry, launcher, err) &&
           vk_installation_find(&launcher->installation, err);
}

bool vk_launcher_in_cluster_mode(const vk_launcher *launcher)
{
    return vk_conf_int(&launcher->conf, VK_SET_DEPLOY_MODE) != 0;
}

void vk_launcher_print_settings(const vk_launcher *launcher)
{
    vk_redactor *redactor = vk_redactor_new(&launcher->conf);
    vk_arena arena = {0};
    fputs("Settings:\n", stderr);
    VK_STRMAP_EACH (entry, &launcher->conf.entries) {
        vk_pairs shown =
            vk_redact(redactor, (vk_pairs){&(vk_pair){entry->key, entry->value}, 1}, &arena);
        fprintf(stderr, "  %s=%s\n", entry->key, shown.items[0].value);
    }
    VK_STRMAP_EACH (entry, &launcher->conf.entries) {
        char *advice = vk_advice_on(&launcher->conf, entry->key, VK_FOR_APPLICATION);
        if (advice) fprintf(stderr, "Note: %s %s\n", entry->key, advice);
        free(advice);
    }
    vk_arena_free(&arena);
    vk_redactor_free(redactor);
}

/* This process is about to become the program, which inherits the exit hook's pipe. */
static bool remove_at_exit(const char *folder, vk_error *err)
{
    vk_exit_hook exit_hook;
    vk_process_options removal = {.argv = (const char *[]){"rm", "-rf", "--", folder, NULL}};
    return vk_exit_hook_start(&exit_hook, &removal, err) &&
           (fcntl(exit_hook.pipe, F_SETFD, 0) == 0 ||
            vk_fail_errno(err, "cannot keep a pipe open"));
}

/* The caller frees the result. */
static char *staged_path(vk_launcher *launcher, const char *name, vk_error *err)
{
    if (!launcher->staging) {
        const char *temporary = getenv("TMPDIR");
        char *folder =
            vk_format("%s/vonk-submit-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
        bool ok = mkdtemp(folder) ? remove_at_exit(folder, err)
                                  : vk_fail_errno(err, "cannot make the folder %s", folder);
        launcher->staging = folder;
        if (!ok) return NULL;
    }
    return vk_fs_join(launcher->staging, name);
}

/* A link to a local file, or a copy of a remote one. The caller frees its path. */
static char *stage(vk_launcher *launcher, const char *source, const char *name, vk_error *err)
{
    const char *local = vk_fs_local_path(source);
    char *path = staged_path(launcher, name, err);
    if (!path) return NULL;
    bool ok = local ? symlink(local, path) == 0 || errno == EEXIST ||
                          vk_fail_errno(err, "cannot link %s", path)
                    : vk_fs_download(&launcher->conf, source, path, err);
    if (ok) return path;
    free(path);
    return NULL;
}

char *vk_launcher_localize(vk_launcher *launcher, const char *source, vk_error *err)
{
    if (local_path(source)) return vk_strdup(local_path(source));
    char *name = vk_strndup(vk_fs_name(source), strcspn(vk_fs_name(source), "?"));
    char *path = stage(launcher, source, name, err);
    free(name);
    return path;
}

/* A lone module is staged so that its neighbours stay off the path, and anything else if its own
 * path has the colon that would cut PYTHONPATH. */
static bool add_to_python_path(vk_launcher *launcher, const char *entry, vk_error *err)
{
    vk_file_entry file;
    char *path = NULL;
    if (vk_file_entry_read(&launcher->conf, entry, &file, err)) {
        const char *local = vk_fs_local_path(file.source);
        bool is_module = vk_ends_with(file.name, ".py");
        path = local && !is_module && !strchr(local, ':')
                   ? vk_strdup(local)
                   : stage(launcher, file.source, file.name, err);
        if (path) vk_prepend_to_variable("PYTHONPATH", is_module ? launcher->staging : path);
    }
    bool ok = path != NULL;
    free(path);
    vk_file_entry_free(&file);
    return ok;
}

static const char *driver_python(const vk_launcher *launcher)
{
    const char *choices[] = {
        vk_conf_text(&launcher->conf, VK_SET_DRIVER_PYTHON),
        vk_conf_text(&launcher->conf, VK_SET_PYTHON),
        getenv("PYSPARK_DRIVER_PYTHON"),
        getenv("PYSPARK_PYTHON"),
    };
    for (size_t i = 0; i < VK_COUNT(choices); i++)
        if (choices[i] && *choices[i]) return choices[i];
    return launcher->installation.python;
}

bool vk_launcher_add_python(vk_launcher *launcher, vk_error *err)
{
    vk_strings modules = {0};
    bool ok = true;
    if (vk_conf_has(&launcher->conf, VK_SET_PY_FILES))
        vk_split(vk_conf_text(&launcher->conf, VK_SET_PY_FILES), ',', &modules);
    for (size_t i = modules.count; ok && i > 0; i--)
        ok = add_to_python_path(launcher, modules.items[i - 1], err);
    vk_strings_free(&modules);
    if (!ok || !vk_installation_stand_in_for_spark(&launcher->installation, err)) return false;
    VK_PUSH(&launcher->words, vk_strdup(driver_python(launcher)));
    return true;
}

int vk_launcher_start_driver(vk_launcher *launcher, const vk_args *args, vk_error *err)
{
    const char *libraries = vk_conf_text(&launcher->conf, VK_SET_DRIVER_LIBRARY_PATH);
    if (libraries && *libraries) vk_prepend_to_variable("LD_LIBRARY_PATH", libraries);
    const char *user = vk_args_get(args, "--proxy-user");
    if (user) setenv("SPARK_USER", user, 1);
    if (vk_args_get(args, "--deployed"))
        vk_conf_set(&launcher->conf, vk_settings[VK_SET_DEPLOY_MODE].key, "cluster");
    if (!vk_launch_hand_over(&launcher->conf, err)) return VK_EXIT_FAILURE;
    return vk_launcher_exec(launcher, err);
}

int vk_launcher_exec(vk_launcher *launcher, vk_error *err)
{
    VK_PUSH(&launcher->words, NULL);
    const char *program = launcher->words.items[0];
    execvp(program, launcher->words.items);
    vk_fail_errno(err, "cannot run %s", program);
    if (err->code != VK_NOT_FOUND) return EXIT_CANNOT_RUN;
    if (strchr(program, '/') && access(program, F_OK) == 0)
        vk_fail(err, VK_NOT_FOUND,
                "cannot run %s: its interpreter does not exist; check its #! line, which must not "
                "end in CRLF",
                program);
    return EXIT_NO_SUCH_PROGRAM;
}

void vk_launcher_free(vk_launcher *launcher)
{
    vk_conf_free(&launcher->conf);
    vk_installation_free(&launcher->installation);
    vk_strings_free(&launcher->words);
    free(launcher->staging);
}
