#include "cluster/environment.h"

#include "base/text/text.h"
#include "cluster/file_lists.h"
#include "fs/fs.h"

/* The folder is named and locked like Vonk's own scratch folders (executor/scratch.h), so that the
 * node's next Vonk process removes one that a SIGKILL has left. */
static const char script[] =
    "archive=$1 command=$2\n"
    "shift 2\n"
    "if command -v \"$command\" >/dev/null; then exec \"$command\" \"$@\"; fi\n"
    "parent=${SPARK_LOCAL_DIRS:-${TMPDIR:-/tmp}}\n"
    "parent=${parent%%,*}\n"
    "mkdir -p \"$parent\" && folder=$(mktemp -d \"$parent/vonk-XXXXXXXX\") || exit\n"
    "trap 'rm -rf \"$folder\"' EXIT\n"
    "trap : TERM\n"
    "swept=$parent/vonk-scratch-$(od -An -N8 -tx1 /dev/urandom | tr -d ' \\n')\n"
    "exec 9<\"$folder\"\n"
    "flock 9 && mv \"$folder\" \"$swept\" && folder=$swept\n"
    "case $(head -c 2 \"$archive\") in\n"
    "PK) unzip -q \"$archive\" -d \"$folder\" ;;\n"
    "*) tar -xf \"$archive\" -C \"$folder\" ;;\n"
    "esac || exit\n"
    "if [ ! -x \"$folder/bin/vonk\" ]; then\n"
    "    echo \"Vonk is not on this node, and $archive has no bin/vonk that runs\" >&2\n"
    "    exit 127\n"
    "fi\n"
    "PATH=$folder/bin:$PATH \"$folder/bin/vonk\" \"$@\"\n";

void vk_environment_bootstrap(const char *archive, vk_strings *out)
{
    const char *words[] = {"/bin/sh", "-c", script, "vonk-bootstrap", archive};
    for (size_t i = 0; i < VK_COUNT(words); i++) VK_PUSH(out, vk_strdup(words[i]));
}

const char *vk_environment_python(const vk_conf *conf)
{
    const char *choices[] = {vk_conf_text(conf, VK_SET_PYTHON),
                             vk_conf_get(conf, "spark.yarn.appMasterEnv.PYSPARK_PYTHON"),
                             getenv("PYSPARK_PYTHON")};
    for (size_t i = 0; i < VK_COUNT(choices); i++)
        if (choices[i] && *choices[i]) return choices[i];
    return NULL;
}

static bool is_within(const char *path, const char *folder)
{
    if (!path) return false;
    if (vk_starts_with(path, "./")) path += strlen("./");
    return vk_starts_with(path, folder) && path[strlen(folder)] == '/';
}

char *vk_environment_archive(const vk_conf *conf)
{
    vk_strings entries = {0};
    if (vk_conf_has(conf, VK_SET_ARCHIVES))
        vk_split(vk_conf_text(conf, VK_SET_ARCHIVES), ',', &entries);
    char *found = NULL;
    VK_EACH (entry, &entries) {
        vk_file_entry file;
        vk_error ignored; /* Adding the archive reports it. */
        if (vk_file_entry_read(conf, *entry, &file, &ignored) && !found &&
            (is_within(vk_environment_python(conf), file.name) ||
             is_within(vk_conf_text(conf, VK_SET_CLUSTER_COMMAND), file.name))) {
            const char *local = vk_fs_local_path(file.source);
            found = vk_strdup(local ? local : file.source);
        }
        vk_file_entry_free(&file);
    }
    vk_strings_free(&entries);
    return found;
}
