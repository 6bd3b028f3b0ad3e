#include "fs/s3/credentials.h"

#include "base/text/text.h"
#include "fs/environment.h"
#include "fs/s3/credential_process.h"
#include "fs/s3/machine_role.h"
#include "fs/s3/profile.h"

enum { LONGEST_ROLE_CHAIN = 8 };

/* Each of the first three goes on to the other two. */
typedef enum provider {
    SETTINGS,
    VARIABLES,
    PROFILE,
    WEB_IDENTITY,
    MACHINE,
    ASSUMED_ROLE,
    ANONYMOUS,
} provider;

typedef VK_VEC(provider) providers;

typedef enum outcome { FOUND, ABSENT, FAILED } outcome; /* Only ABSENT lets the next one try. */

static bool keys_from_variables(const vk_conf *conf, vk_aws_keys *out)
{
    return vk_aws_keys_set(out, getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"),
                           getenv("AWS_SESSION_TOKEN")) ||
           vk_aws_keys_set(out, vk_driver_env(conf, "AWS_ACCESS_KEY_ID"),
                           vk_driver_env(conf, "AWS_SECRET_ACCESS_KEY"),
                           vk_driver_env(conf, "AWS_SESSION_TOKEN"));
}

static outcome check_pair(const vk_aws_keys *keys, const char *place, vk_error *err)
{
    if (keys->access_key && keys->secret_key) return FOUND;
    vk_fail(err, VK_DENIED, "%s give an S3 %s key but no %s key", place,
            keys->access_key ? "access" : "secret", keys->access_key ? "secret" : "access");
    return FAILED;
}

/* `keys` ends with NULL. */
static bool lacks_all(const char *name, const vk_conf *profile, const char *const *keys,
                      vk_error *err)
{
    while (*keys && !vk_conf_get(profile, *keys)) keys++;
    return !*keys ||
           vk_fail(err, VK_DENIED,
                   "the AWS profile '%s' has %s, which Vonk does not support; `aws "
                   "configure export-credentials --format env` gives its keys as variables",
                   name, *keys);
}

static outcome try_profile(const vk_aws_scope *scope, const char *name, int depth, vk_aws_keys *out,
                           vk_error *err);

static bool assume_profiles_role(const vk_aws_scope *scope, const char *name,
                                 const vk_conf *profile, int depth, vk_aws_keys *out, vk_error *err)
{
    static const char *const unsupported[] = {"credential_source", "web_identity_token_file",
                                              "mfa_serial", NULL};
    const char *source = vk_conf_get(profile, "source_profile");
    if (!lacks_all(name, profile, unsupported, err)) return false;
    if (!source)
        return vk_fail(err, VK_DENIED, "the AWS profile '%s' has role_arn but no source_profile",
                       name);
    if (depth == LONGEST_ROLE_CHAIN)
        return vk_fail(err, VK_DENIED,
                       "source_profile leads in a circle, or through more than %d roles, at the "
                       "AWS profile '%s'",
                       LONGEST_ROLE_CHAIN, name);
    vk_aws_role role = {
        .arn = vk_conf_get(profile, "role_arn"),
        .session = vk_conf_get(profile, "role_session_name"),
        .seconds = vk_conf_get(profile, "duration_seconds"),
        .external_id = vk_conf_get(profile, "external_id"),
    };
    vk_aws_keys caller = {0};
    bool ok = try_profile(scope, source, depth + 1, &caller, err) == FOUND &&
              vk_sts_assume_role(scope, &role, &caller, out, err);
    vk_aws_keys_free(&caller);
    return ok;
}

static outcome use_profile(const vk_aws_scope *scope, const char *name, const vk_conf *profile,
                           int depth, vk_aws_keys *out, vk_error *err)
{
    static const char *const unsupported[] = {"sso_session", "sso_start_url", NULL};
    const char *access = vk_conf_get(profile, "aws_access_key_id");
    const char *token = vk_conf_get(profile, "aws_session_token");
    /* As Amazon's tools do, a source gives its own keys before its role, so it can be its own. */
    if (vk_conf_get(profile, "role_arn") && !(depth && access))
        return assume_profiles_role(scope, name, profile, depth, out, err) ? FOUND : FAILED;
    if (vk_aws_keys_set(out, access, vk_conf_get(profile, "aws_secret_access_key"),
                        token ? token : vk_conf_get(profile, "aws_security_token")))
        return check_pair(out, "the AWS profile's lines", err);
    const char *command = vk_conf_get(profile, "credential_process");
    if (command) return vk_aws_process_keys(command, out, err) ? FOUND : FAILED;
    if (lacks_all(name, profile, unsupported, err))
        vk_fail(err, VK_DENIED, "the AWS profile '%s' has no aws_access_key_id", name);
    return ABSENT;
}

/* The files are read for every request, since other programs renew the keys in them. `depth`
 * counts the roles that wait for these keys. */
static outcome try_profile(const vk_aws_scope *scope, const char *name, int depth, vk_aws_keys *out,
                           vk_error *err)
{
    vk_conf profile = {0};
    bool found;
    bool ok = vk_aws_profile_load(name, &profile, &found, err) &&
              (found || vk_fail(err, VK_DENIED,
                                "the AWS credentials and config files have no profile [%s]", name));
    outcome result = ok ? use_profile(scope, name, &profile, depth, out, err) : ABSENT;
    vk_conf_free(&profile);
    return result;
}

static outcome try_keys(const vk_aws_scope *scope, provider first, vk_aws_keys *out, vk_error *err)
{
    const vk_conf *conf = scope->conf;
    const provider order[] = {first, SETTINGS, VARIABLES, PROFILE};
    outcome result = ABSENT;
    for (const provider *at = order; result == ABSENT && at < order + VK_COUNT(order); at++) {
        if (*at == SETTINGS && vk_aws_keys_set(out, vk_conf_text(conf, VK_SET_S3_ACCESS_KEY),
                                               vk_conf_text(conf, VK_SET_S3_SECRET_KEY),
                                               vk_conf_text(conf, VK_SET_S3_SESSION_TOKEN)))
            result = check_pair(out, "the fs.s3a settings", err);
        if (*at == VARIABLES && keys_from_variables(conf, out))
            result = check_pair(out, "the AWS_ variables", err);
        if (*at == PROFILE) result = try_profile(scope, vk_aws_profile_name(conf), 0, out, err);
    }
    return result;
}

/* Hadoop and two generations of Amazon's library have many class names for each place. */
static void read_providers(const char *classes, providers *out)
{
    static const struct {
        const char *word;
        provider means;
    } words[] = {
        {"Anonymous", ANONYMOUS},      {"AssumedRole", ASSUMED_ROLE},
        {"WebIdentity", WEB_IDENTITY}, {"Container", MACHINE},
        {"Environment", VARIABLES},    {"Instance", MACHINE},
        {"Profile", PROFILE},          {"", SETTINGS},
    };
    vk_strings names = {0};
    if (classes) vk_split(classes, ',', &names);
    VK_EACH (name, &names) {
        size_t i = 0;
        while (!strstr(*name, words[i].word)) i++;
        VK_PUSH(out, words[i].means);
        if (!strstr(*name, "DefaultAWSCredentials") && !strstr(*name, "DefaultCredentials"))
            continue;
        VK_PUSH(out, WEB_IDENTITY);
        VK_PUSH(out, MACHINE);
    }
    if (!names.count) VK_PUSH(out, SETTINGS);
    if (!names.count && vk_aws_container_has_role()) VK_PUSH(out, MACHINE);
    vk_strings_free(&names);
}

static outcome try_web_identity(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err)
{
    if (vk_env_or_drivers(scope->conf, VK_AWS_TOKEN_FILE))
        return vk_sts_web_identity(scope, out, err) ? FOUND : FAILED;
    vk_fail(err, VK_DENIED, VK_AWS_TOKEN_FILE " is not set");
    return ABSENT;
}

static bool search(const vk_aws_scope *scope, vk_setting_id list, vk_aws_keys *out, vk_error *err);

static outcome try_assumed_role(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err)
{
    const vk_conf *conf = scope->conf;
    char *seconds = vk_format("%lld", (long long)vk_conf_int(conf, VK_SET_S3_ROLE_DURATION) / 1000);
    vk_aws_role role = {
        .arn = vk_conf_filled(conf, VK_SET_S3_ROLE),
        .session = vk_conf_filled(conf, VK_SET_S3_ROLE_SESSION),
        .seconds = seconds,
        .external_id = vk_conf_filled(conf, VK_SET_S3_ROLE_EXTERNAL_ID),
        .policy = vk_conf_filled(conf, VK_SET_S3_ROLE_POLICY),
    };
    vk_aws_keys caller = {0};
    bool ok = (role.arn || vk_fail(err, VK_INVALID, "AssumedRoleCredentialProvider needs %s",
                                   vk_settings[VK_SET_S3_ROLE].key)) &&
              search(scope, VK_SET_S3_ROLE_PROVIDERS, &caller, err) &&
              vk_sts_assume_role(scope, &role, &caller, out, err);
    vk_aws_keys_free(&caller);
    free(seconds);
    return ok ? FOUND : FAILED;
}

static outcome try_provider(const vk_aws_scope *scope, provider which, vk_aws_keys *out,
                            vk_error *err)
{
    vk_aws_keys_free(out);
    switch (which) {
    case WEB_IDENTITY: return try_web_identity(scope, out, err);
    case MACHINE: return vk_aws_machine_role(out, err) ? FOUND : ABSENT;
    case ASSUMED_ROLE: return try_assumed_role(scope, out, err);
    case ANONYMOUS: return FOUND;
    default: return try_keys(scope, which, out, err);
    }
}

/* Tries the providers of the setting `list` in turn. */
static bool search(const vk_aws_scope *scope, vk_setting_id list, vk_aws_keys *out, vk_error *err)
{
    const char *key = vk_settings[list].key;
    providers order = {0};
    read_providers(vk_conf_text(scope->conf, list), &order);
    outcome result = ABSENT;
    for (size_t i = 0; i < order.count && result == ABSENT; i++) {
        if (list == VK_SET_S3_ROLE_PROVIDERS && order.items[i] >= ASSUMED_ROLE) {
            vk_fail(err, VK_INVALID, "%s must give the keys with which the role is asked for", key);
            result = FAILED;
        } else {
            result = try_provider(scope, order.items[i], out, err);
        }
    }
    VK_VEC_FREE(&order);
    if (result != ABSENT) return result == FOUND;
    vk_error why_not = *err;
    return vk_fail(err, VK_DENIED,
                   "no S3 credentials (%s): set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                   "spark.hadoop.fs.s3a.access.key and .secret.key, or fill ~/.aws/credentials; "
                   "or set %s to AnonymousAWSCredentialsProvider, IAMInstanceCredentialsProvider "
                   "or WebIdentityTokenFileCredentialsProvider",
                   why_not.message, key);
}

bool vk_aws_credentials_find(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err)
{
    return search(scope, VK_SET_S3_PROVIDERS, out, err);
}
