#include "fs/environment.h"

#include "base/os/user.h"
#include "base/text/text.h"
#include "fs/hadoop_conf.h"
#include "fs/hdfs/token.h"
#include "fs/store.h"

#include <stdio.h>

#define FROM_DRIVER "vonk.driverEnv."

const char *vk_env(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *vk_driver_env(const vk_conf *conf, const char *name)
{
    char key[128];
    snprintf(key, sizeof key, FROM_DRIVER "%s", name);
    return vk_conf_get(conf, key);
}

const char *vk_env_or_drivers(const vk_conf *conf, const char *name)
{
    const char *value = vk_env(name);
    return value ? value : vk_driver_env(conf, name);
}

char *vk_hadoop_user(const vk_conf *conf)
{
    const char *named = vk_env_or_drivers(conf, "HADOOP_USER_NAME");
    return named ? vk_strdup(named) : vk_account_name();
}

/* Takes `value`, which may be NULL. */
static void forward(vk_conf *out, const char *name, char *value)
{
    char *key = vk_format(FROM_DRIVER "%s", name);
    vk_conf_set(out, key, value);
    free(key);
    free(value);
}

bool vk_fs_reads_setting(const char *key)
{
    return vk_starts_with(key, VK_HADOOP_PREFIX "fs.") ||
           vk_starts_with(key, VK_HADOOP_PREFIX "dfs.") || vk_starts_with(key, "vonk.hdfs.") ||
           strcmp(key, vk_settings[VK_SET_HADOOP_AUTHENTICATION].key) == 0;
}

/* A file that cannot be read is reported when the driver first uses a store. */
void vk_fs_conf_for_executors(const vk_conf *conf, vk_conf *out)
{
    static const char *const variables[] = {
        "AWS_ACCESS_KEY_ID",    "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",    "AWS_REGION",
        "AWS_DEFAULT_REGION",   "AWS_ENDPOINT_URL",
        "AWS_ENDPOINT_URL_S3",  "AWS_PROFILE",
        "AWS_ROLE_ARN",         "AWS_ROLE_SESSION_NAME",
        "AWS_ENDPOINT_URL_STS", "AWS_WEB_IDENTITY_TOKEN_FILE",
    };
    vk_error later;
    vk_conf hadoop = {0};
    vk_conf_merge(out, conf);
    if (vk_hadoop_conf(conf, &hadoop, &later))
        VK_STRMAP_EACH (entry, &hadoop.entries)
            if (vk_fs_reads_setting(entry->key)) vk_conf_set(out, entry->key, entry->value);
    for (size_t i = 0; i < VK_COUNT(variables); i++)
        forward(out, variables[i], vk_strdup(vk_env(variables[i])));
    forward(out, "HADOOP_USER_NAME", vk_hadoop_user(conf));

    const char *home = vk_conf_text(&hadoop, VK_SET_DEFAULT_FS);
    char *service = vk_store_of(home) ? vk_path_authority(home) : vk_strdup(""), *token;
    if (vk_hdfs_own_token(service, &token, &later)) forward(out, VK_DRIVERS_HDFS_TOKEN, token);
    free(service);
    vk_conf_free(&hadoop);
}
