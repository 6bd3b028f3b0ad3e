/* `vonk key`: shows or installs a standalone cluster's key. */
#include "cli/command.h"

#include "base/conf/advice.h"
#include "base/io/file.h"
#include "cluster/standalone/access.h"

#include <stdio.h>

static bool import_key(const vk_conf *conf, vk_error *err)
{
    char text[1024] = "";
    text[fread(text, 1, sizeof text - 1, stdin)] = 0;
    vk_key key;
    if (!vk_key_from_hex(text, &key, err)) return vk_error_wrap(err, "standard input");
    char *path = vk_access_key_file(conf, err);
    if (!path) return false;
    char *slash = strrchr(path, '/');
    char *folder = slash ? vk_strndup(path, (size_t)(slash - path) + 1) : vk_strdup(".");
    snprintf(text, sizeof text, "%s\n", vk_key_to_hex(&key).text);
    bool ok =
        vk_make_folders(folder, 0700, err) && vk_file_replace(path, vk_bytes_of(text), 0600, err);
    if (ok) printf("The cluster's key is now in %s\n", path);
    free(folder);
    free(path);
    return ok;
}

static bool show(const vk_conf *conf, bool token, vk_error *err)
{
    vk_access access = {0};
    bool ok = vk_access_load(&access, conf, NULL, err);
    vk_key_text secret = vk_key_to_hex(&access.key);
    ok = ok && (!token || vk_access_token(&access, &secret, err));
    if (ok) puts(secret.text);
    vk_access_free(&access);
    return ok;
}

static int run(const vk_args *args, vk_error *err)
{
    bool imports = vk_args_get(args, "--import"), token = vk_args_get(args, "--token");
    if (imports && token) {
        vk_fail(err, VK_INVALID, "give only one of --import and --token");
        return VK_EXIT_USAGE;
    }
    vk_conf conf = {0};
    bool ok = vk_args_conf(args, &conf, err) && vk_conf_settle(&conf, VK_FOR_COMMAND, err) &&
              (imports ? import_key(&conf, err) : show(&conf, token, err));
    vk_conf_free(&conf);
    return ok ? 0 : VK_EXIT_FAILURE;
}

static const vk_option options[] = {
    {"--import", NULL, "Replace this user's key with the one on standard input."},
    {"--token", NULL, "Print the bearer token for the cluster's HTTP routes instead."},
    VK_SETTINGS_OPTIONS,
    {0},
};

const vk_command vk_command_key = {
    .name = "key",
    .summary = "Print or install the key of a standalone cluster.",
    .details =
        "Whoever has the key or the token can run programs on the cluster. To give the key to\n"
        "another machine, run this on the master's:\n\n"
        "  vonk key | ssh HOST vonk key --import",
    .options = options,
    .run = run,
};
