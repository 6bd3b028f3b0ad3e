#include "cli/installation.h"

#include "base/conf/launch.h"
#include "base/text/text.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

static bool exists(const char *folder, const char *name)
{
    char *path = vk_format("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

static void cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash) *slash = '\0';
}

/* One prefix can hold several versions of Vonk, for different Pythons. Each package has a copy of
 * its own command, so the size of that copy tells which one is running. */
static bool is_our_package(const char *folder)
{
    struct stat self, copy;
    char *path = vk_format("%s/bin/vonk", folder);
    bool ours = stat(path, &copy) == 0 && stat("/proc/self/exe", &self) == 0 &&
                copy.st_size == self.st_size && exists(folder, "_spark_home");
    free(path);
    return ours;
}

/* Searches PREFIX/LIBRARY/pythonX.Y, as pip lays out every kind of environment. */
static char *package_in_library(const char *prefix, const char *library)
{
    static const char *const sites[] = {"site-packages", "dist-packages"};
    char *folder = vk_format("%s/%s", prefix, library), *package = NULL;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && !package && (entry = readdir(listing));) {
        if (!vk_starts_with(entry->d_name, "python3")) continue;
        for (size_t i = 0; !package && i < VK_COUNT(sites); i++) {
            char *path = vk_format("%s/%s/%s/vonk", folder, entry->d_name, sites[i]);
            if (is_our_package(path)) package = realpath(path, NULL);
            free(path);
        }
    }
    if (listing) closedir(listing);
    free(folder);
    return package;
}

static char *find_package(const char *prefix)
{
    if (is_our_package(prefix)) return vk_strdup(prefix);
    char *package = package_in_library(prefix, "lib");
    if (!package) package = package_in_library(prefix, "lib64");
    if (package) return package;
    package = vk_format("%s/vonk", prefix); /* pip install --target */
    if (is_our_package(package)) return package;
    free(package);
    return NULL;
}

/* The package is PREFIX/lib/pythonX.Y/site-packages/vonk. An environment has its interpreter in
 * PREFIX/bin; for ~/.local and Debian's /usr/local it is the pythonX.Y on PATH. */
static char *find_python(const char *package)
{
    char *prefix = vk_strdup(package);
    cut_last_name(prefix);
    cut_last_name(prefix);
    const char *slash = strrchr(prefix, '/');
    if (!slash || !vk_starts_with(slash + 1, "python3")) {
        free(prefix);
        return vk_strdup("python3");
    }
    char *name = vk_strdup(slash + 1);
    cut_last_name(prefix);
    cut_last_name(prefix);
    char *python = vk_format("%s/bin/%s", prefix, exists(prefix, "pyvenv.cfg") ? "python" : name);
    bool found = access(python, X_OK) == 0;
    free(found ? name : python);
    free(prefix);
    return found ? python : name;
}

bool vk_installation_find(vk_installation *installation, vk_error *err)
{
    *installation = (vk_installation){.prefix = realpath("/proc/self/exe", NULL)};
    if (!installation->prefix) return vk_fail_errno(err, "cannot resolve /proc/self/exe");
    cut_last_name(installation->prefix);
    cut_last_name(installation->prefix);
    installation->package = find_package(installation->prefix);
    if (installation->package) {
        free(installation->prefix);
        installation->prefix = vk_strdup(installation->package);
        installation->python = find_python(installation->package);
    }
    return true;
}

void vk_installation_free(vk_installation *installation)
{
    free(installation->prefix);
    free(installation->package);
    free(installation->python);
}

void vk_prepend_to_variable(const char *variable, const char *entry)
{
    const char *old = getenv(variable);
    char *value = old && *old ? vk_format("%s:%s", entry, old) : vk_strdup(entry);
    setenv(variable, value, 1);
    free(value);
}

bool vk_installation_stand_in_for_spark(const vk_installation *installation, vk_error *err)
{
    if (!installation->package)
        return vk_fail(err, VK_UNSUPPORTED,
                       "the Vonk in %s has no Python package; install Vonk with pip to get one",
                       installation->prefix);
    char *alias = vk_format("%s/_alias", installation->package);
    char *home = vk_format("%s/_spark_home", installation->package);
    char *programs = vk_format("%s/bin", home);

    /* The defaults of the user's own Spark still apply after SPARK_HOME has moved. */
    const char *old_home = getenv("SPARK_HOME"), *old_folder = getenv("SPARK_CONF_DIR");
    if (old_home && *old_home && !(old_folder && *old_folder) && exists(old_home, "conf")) {
        char *folder = vk_format("%s/conf", old_home);
        setenv("SPARK_CONF_DIR", folder, 1);
        free(folder);
    }
    setenv("SPARK_HOME", home, 1);
    const char *seed = getenv("PYTHONHASHSEED");
    if (!seed || *seed < '0' || *seed > '9') setenv("PYTHONHASHSEED", "0", 1);
    unsetenv(VK_ENV_SUBMITTED);
    vk_prepend_to_variable("PYTHONPATH", alias);
    vk_prepend_to_variable("PATH", programs);
    free(programs);
    free(home);
    free(alias);
    return true;
}
