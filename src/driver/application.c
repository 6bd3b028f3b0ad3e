#include "driver/context.h"

#include "base/conf/advice.h"
#include "base/io/file.h"
#include "base/log.h"
#include "base/os/capacity.h"
#include "base/os/clock.h"
#include "cluster/local/local_cluster.h"
#include "fs/fs.h"

#include <dlfcn.h>
#include <unistd.h>

#define PYTHON_IDENTITY "Python "

enum { LOCAL_CORE_LIMIT = 1 << 16, POOL_FILE_LIMIT = 16 << 20, INSTALL_DEPTH = 5 };

static bool read_count(const char *text, int64_t limit, uint32_t *out)
{
    int64_t count;
    if (!vk_parse_int(text, &count) || count < 1 || count > limit) return false;
    *out = (uint32_t)count;
    return true;
}

/* local, local[N], local[*], local[N,F] (TSK-10) */
static bool read_local_master(const char *master, vk_sched_site *site, vk_error *err)
{
    *site = (vk_sched_site){.local = true, .executor_cores = 1};
    if (strcmp(master, "local") == 0) return true;
    vk_strings parts = {0};
    if (vk_ends_with(master, "]")) {
        char *inside = vk_strndup(master + strlen("local["), strlen(master) - strlen("local[]"));
        vk_split(inside, ',', &parts);
        free(inside);
    }
    bool ok = parts.count == 1 ||
              (parts.count == 2 && read_count(parts.items[1], INT32_MAX, &site->local_failures));
    if (ok && strcmp(parts.items[0], "*") == 0)
        site->executor_cores = vk_usable_cores();
    else if (ok)
        ok = read_count(parts.items[0], LOCAL_CORE_LIMIT, &site->executor_cores);
    vk_strings_free(&parts);
    return ok || vk_fail(err, VK_INVALID,
                         "Could not parse Master URL: '%s'; write local[N], local[*] or "
                         "local[N,FAILURES] with 1 to %d cores",
                         master, LOCAL_CORE_LIMIT);
}

static bool read_master(vk_driver *driver, vk_sched_site *site, vk_error *err)
{
    const vk_conf *conf = &driver->app.given;
    const char *master = vk_conf_text(conf, VK_SET_MASTER);
    const vk_manager *manager = vk_manager_find(master, err);
    if (manager == &vk_manager_none) {
        bool ok = read_local_master(master, site, err);
        driver->app.local_cores = driver->app.awaited_cores = site->executor_cores;
        return ok;
    }
    driver->app.manager = manager;
    site->lacks_shuffle_service =
        manager != &vk_manager_standalone && manager != &vk_manager_local_cluster;
    if (driver->app.manager != &vk_manager_local_cluster) return driver->app.manager != NULL;

    vk_local_cluster_size size;
    if (!vk_local_cluster_parse(master, &size, err)) return false;
    if (!vk_conf_has(conf, VK_SET_EXECUTOR_CORES)) site->executor_cores = size.cores;
    /* They take milliseconds to come, and the default parallelism should not depend on a race. */
    if (!vk_conf_bool(conf, VK_SET_DYNAMIC))
        driver->app.awaited_cores = vk_local_cluster_cores(&size, conf);
    return true;
}

static char *default_pool_file(void)
{
    const char *conf_dir = getenv("SPARK_CONF_DIR"), *home = getenv("SPARK_HOME");
    if (!conf_dir && !home) return NULL;
    char *path =
        vk_format("%s%s/fairscheduler.xml", conf_dir ? conf_dir : home, conf_dir ? "" : "/conf");
    if (access(path, F_OK) == 0) return path;
    free(path);
    return NULL;
}

static bool read_pools(vk_driver *driver, vk_error *err)
{
    if (driver->app.config.mode != VK_FAIR) return true;
    const char *given = vk_conf_text(&driver->app.given, VK_SET_ALLOCATION_FILE);
    char *path = given ? vk_strdup(given) : default_pool_file();
    if (!path) return true;
    vk_buf xml = {0};
    vk_strings warnings = {0};
    bool ok =
        (vk_fs_read(&driver->app.given, path, POOL_FILE_LIMIT, &xml, err) ||
         vk_error_wrap(err, "spark.scheduler.allocation.file")) &&
        vk_sched_config_read_pools(&driver->app.config, path, vk_buf_bytes(&xml), &warnings, err);
    VK_EACH (warning, &warnings) vk_log(VK_LOG_WARN, "%s", *warning);
    vk_strings_free(&warnings);
    vk_buf_free(&xml);
    free(path);
    return ok;
}

static bool find_own_resources(vk_driver *driver, vk_error *err)
{
    if (!vk_resources_discover_all(&driver->app.own_resources, &driver->app.given, "driver", err))
        return false;
    VK_EACH (resource, &driver->app.own_resources)
        VK_EACH (address, &resource->addresses)
            VK_PUSH(&driver->app.own_addresses, (vk_task_resource){resource->name, *address});
    return true;
}

/* Beside this library, or in bin/ of one of the folders above it. */
static char *find_vonk(void)
{
    Dl_info library;
    char *folder = dladdr(vk_settings, &library) ? realpath(library.dli_fname, NULL) : NULL;
    char *found = NULL;
    for (int depth = 0; folder && !found && depth < INSTALL_DEPTH * 2; depth++) {
        char *slash = depth % 2 ? NULL : strrchr(folder, '/');
        if (slash) *slash = '\0';
        found = vk_format("%s%s/vonk", folder, depth % 2 ? "/bin" : "");
        char *as_folder = vk_format("%s/.", found);
        if (access(found, X_OK) != 0 || access(as_folder, F_OK) == 0) {
            free(found);
            found = NULL;
        }
        free(as_folder);
    }
    free(folder);
    return found ? found : vk_strdup("vonk");
}

static void keep_runner(vk_driver *driver, const vk_runner_spec *runner)
{
    vk_words_encode(runner->argv, &driver->app.runner.argv);
    vk_words_encode(runner->env, &driver->app.runner.env);
    vk_buf_put(&driver->app.runner.setup, runner->setup.data, runner->setup.size);
    const char *identity = runner->identity ? runner->identity : "";
    driver->app.runner.identity = vk_strdup(identity);
    if (vk_starts_with(identity, PYTHON_IDENTITY))
        driver->app.python_version = vk_strdup(identity + strlen(PYTHON_IDENTITY));
}

static bool make_folders(vk_driver *driver, vk_error *err)
{
    if (!vk_scratch_make(&driver->app.scratch, &driver->app.given, NULL, false, err)) return false;
    driver->files.folder = vk_format("%s/" VK_FILES_FOLDER, driver->app.scratch.path);
    return vk_make_folders(driver->files.folder, 0700, err);
}

bool vk_application_read(vk_driver *driver, const vk_driver_options *options, vk_error *err)
{
    driver->app.start_ms = vk_wall_ms();
    driver->app.unique_time = vk_unique_time_take();
    driver->app.key = vk_key_random();
    driver->app.key_text = vk_key_to_hex(&driver->app.key);
    vk_conf_merge(&driver->app.given, options->conf);
    keep_runner(driver, &options->runner);

    vk_sched_site site = {0};
    if (!vk_conf_settle(&driver->app.given, VK_FOR_APPLICATION, err) ||
        !read_master(driver, &site, err) ||
        !vk_sched_config_read(&driver->app.config, &driver->app.given, site, err))
        return false;
    vk_conf_merge(&driver->app.conf, &driver->app.given);
    if (driver->app.manager)
        driver->app.vonk_path = options->vonk_path ? vk_strdup(options->vonk_path) : find_vonk();
    return read_pools(driver, err) && vk_racks_load(driver, err) &&
           find_own_resources(driver, err) && make_folders(driver, err) &&
           vk_added_files_add_initial(driver, &options->runner, err);
}

void vk_application_free(vk_application *app)
{
    free(app->id);
    vk_conf_free(&app->given);
    vk_conf_free(&app->conf);
    vk_sched_config_free(&app->config);
    free(app->scratch.path);
    free(app->vonk_path);
    free(app->python_version);
    vk_resources_free(&app->own_resources);
    VK_VEC_FREE(&app->own_addresses);
    vk_buf_free(&app->runner.argv);
    vk_buf_free(&app->runner.env);
    vk_buf_free(&app->runner.setup);
    free(app->runner.identity);
    free(app->runner.program);
}
