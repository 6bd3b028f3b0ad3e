#include "cluster/standalone/access.h"

#include "base/text/text.h"
#include "base/text/url.h"
#include "net/address.h"

#include <pwd.h>
#include <strings.h>
#include <unistd.h>

static const char *without_scheme(const char *url)
{
    return vk_url_has_scheme(url, "spark") ? (const char *)vk_url_parse(url).authority.data : url;
}

static bool parse_masters(const char *url, vk_strings *masters, vk_error *err)
{
    vk_strings parts = {0};
    vk_split(without_scheme(url), ',', &parts);
    bool ok = parts.count > 0;
    VK_EACH (part, &parts) {
        if (vk_ends_with(*part, "/")) (*part)[strlen(*part) - 1] = 0;
        vk_endpoint at;
        ok = ok && vk_address_split(without_scheme(*part), VK_MASTER_PORT, &at, err) && at.port;
        if (ok) VK_PUSH(masters, vk_strdup(vk_address_of(at.host, at.port).text));
    }
    vk_strings_free(&parts);
    return ok ||
           vk_fail(err, VK_INVALID,
                   "the master URL '%.300s' is not of the form spark://HOST:PORT[,HOST:PORT]", url);
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *vk_access_key_file(const vk_conf *conf, vk_error *err)
{
    const char *given = vk_conf_text(conf, VK_SET_CLUSTER_KEY_FILE);
    if (!given) given = variable(VK_ENV_KEY_FILE);
    if (given) return vk_strdup(given);
    const char *config = variable("XDG_CONFIG_HOME"), *home = variable("HOME");
    if (config) return vk_format("%s/vonk/cluster.key", config);

    char room[4096];
    struct passwd entry, *found = NULL;
    if (!home && getpwuid_r(geteuid(), &entry, room, sizeof room, &found) == 0 && found)
        home = found->pw_dir;
    if (home) return vk_format("%s/.config/vonk/cluster.key", home);
    vk_fail(err, VK_NOT_FOUND, "this user has no home for the cluster's key; set " VK_ENV_KEY_FILE);
    return NULL;
}

bool vk_access_load(vk_access *access, const vk_conf *conf, const char *url, vk_error *err)
{
    return (!url || parse_masters(url, &access->masters, err)) &&
           (access->key_file = vk_access_key_file(conf, err)) &&
           vk_key_load_or_create(access->key_file, &access->key, err);
}

void vk_access_free(vk_access *access)
{
    vk_strings_free(&access->masters);
    free(access->key_file);
    explicit_bzero(access, sizeof *access);
}

bool vk_access_token(const vk_access *access, vk_key_text *token, vk_error *err)
{
    vk_key derived;
    if (!vk_key_derive(&access->key, "vonk http token", &derived, err)) return false;
    *token = vk_key_to_hex(&derived);
    return true;
}

void vk_access_advise(const vk_access *access, vk_error *failure)
{
    vk_error cause = *failure;
    if (cause.code == VK_DENIED)
        vk_fail(failure, cause.code,
                "%s; ours is %s (pipe `vonk key` on the master's machine into `vonk key --import` "
                "here)",
                cause.message, access->key_file);
    else if (vk_ends_with(cause.message, "Connection refused"))
        vk_fail(failure, cause.code,
                "%s (is `vonk master` running? It listens only on loopback unless given --host)",
                cause.message);
}
