#include "fs/s3/credentials.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "fs/s3/profile.h"
#include "fs/surroundings.h"
#include "net/http_client.h"

#include <locale.h>
#include <pthread.h>
#include <strings.h>

enum {
    MAX_TOKEN_BYTES = 1 << 20,
    ROLE_TIMEOUT_MS = 2000,
    ROLE_RETRIES = 2,
    RENEW_BEFORE_MS = 5 * 60 * 1000,
};

#define INSTANCE_METADATA "http://169.254.169.254"
#define CONTAINER_METADATA "http://169.254.170.2"
#define ROLES "/latest/meta-data/iam/security-credentials/"

int64_t vk_aws_time_ms(const char *text)
{
    struct tm time = {0};
    locale_t plain = newlocale(LC_TIME_MASK, "C", (locale_t)0);
    bool read = text && (strptime_l(text, "%Y-%m-%dT%H:%M:%S", &time, plain) ||
                         strptime_l(text, "%a, %d %b %Y %H:%M:%S", &time, plain));
    freelocale(plain);
    return read ? (int64_t)timegm(&time) * 1000 : 0;
}

static char *trimmed_copy(vk_bytes bytes)
{
    bytes = vk_trim(bytes);
    return bytes.size ? vk_strndup((const char *)bytes.data, bytes.size) : NULL;
}

void vk_aws_credentials_free(vk_aws_credentials *credentials)
{
    free(credentials->access_key);
    free(credentials->secret_key);
    free(credentials->session_token);
    *credentials = (vk_aws_credentials){0};
}

/* True if there is any part of a key pair. */
static bool copy_keys(vk_aws_credentials *out, const char *access, const char *secret,
                      const char *token)
{
    vk_aws_credentials_free(out);
    if (access) out->access_key = trimmed_copy(vk_bytes_of(access));
    if (secret) out->secret_key = trimmed_copy(vk_bytes_of(secret));
    if (token) out->session_token = trimmed_copy(vk_bytes_of(token));
    return out->access_key || out->secret_key;
}

static bool keys_from_variables(const vk_conf *conf, vk_aws_credentials *out)
{
    return copy_keys(out, getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"),
                     getenv("AWS_SESSION_TOKEN")) ||
           copy_keys(out, vk_drivers_variable(conf, "AWS_ACCESS_KEY_ID"),
                     vk_drivers_variable(conf, "AWS_SECRET_ACCESS_KEY"),
                     vk_drivers_variable(conf, "AWS_SESSION_TOKEN"));
}

/* Beside role_arn, keys are another identity than the one that is meant. */
static bool check_profile(const char *name, const vk_conf *profile, vk_error *err)
{
    static const char *const others[] = {"role_arn", "sso_session", "sso_start_url",
                                         "credential_process"};
    for (size_t i = 0; i < (vk_conf_get(profile, "aws_access_key_id") ? 1 : VK_COUNT(others)); i++)
        if (vk_conf_get(profile, others[i]))
            return vk_fail(err, VK_DENIED,
                           "the AWS profile '%s' has %s, which Vonk does not support; `aws "
                           "configure export-credentials --format env` gives its keys as variables",
                           name, others[i]);
    return true;
}

/* The files are read for every request, since other programs renew the keys in them. */
static bool keys_from_profile(const vk_conf *conf, vk_aws_credentials *out, vk_error *why_not)
{
    const char *name = vk_aws_profile_name(conf);
    vk_conf profile = {0};
    bool found;
    bool ok = vk_aws_profile_load(name, &profile, &found, why_not) &&
              check_profile(name, &profile, why_not);
    const char *token = vk_conf_get(&profile, "aws_session_token");
    if (ok && !copy_keys(out, vk_conf_get(&profile, "aws_access_key_id"),
                         vk_conf_get(&profile, "aws_secret_access_key"),
                         token ? token : vk_conf_get(&profile, "aws_security_token")))
        ok = vk_fail(why_not, VK_DENIED,
                     found ? "the AWS profile '%s' has no aws_access_key_id"
                           : "the AWS credentials and config files have no profile [%s]",
                     name);
    vk_conf_free(&profile);
    return ok;
}

/* Takes `url` and `header`. The caller frees the trimmed body; NULL is a failure. */
static char *ask(vk_http_client *client, const char *method, char *url, char *header, vk_error *err)
{
    vk_http_request request = {method, url, (const char *const[]){header, NULL},
                               .idle_timeout_ms = ROLE_TIMEOUT_MS, .retries = ROLE_RETRIES};
    vk_http_reply reply;
    char *body = NULL;
    if (vk_http_fetch(client, &request, &reply, err)) {
        if (reply.status == 200) body = trimmed_copy(vk_buf_bytes(&reply.body));
        if (!body)
            vk_fail(err, VK_DENIED, "%s: HTTP status %d", vk_url_show(url).text, reply.status);
    }
    vk_http_reply_free(&reply);
    free(url);
    free(header);
    return body;
}

/* A service that refuses to give a token has only version 1, which needs none. */
static char *ask_instance(vk_http_client *client, vk_error *err)
{
    const char *disabled = vk_own_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled && strcasecmp(disabled, "true") == 0) {
        vk_fail(err, VK_DENIED, "AWS_EC2_METADATA_DISABLED is true");
        return NULL;
    }
    const char *named = vk_own_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    char *root = named ? vk_strndup(named, strlen(named) - vk_ends_with(named, "/"))
                       : vk_strdup(INSTANCE_METADATA);
    char *token = ask(client, "PUT", vk_format("%s/latest/api/token", root),
                      vk_strdup("X-aws-ec2-metadata-token-ttl-seconds: 60"), err);
    char *header = token ? vk_format("X-aws-ec2-metadata-token: %s", token) : NULL;
    char *role = token || err->code == VK_DENIED
                     ? ask(client, "GET", vk_format("%s" ROLES, root), vk_strdup(header), err)
                     : NULL;
    char *document =
        role ? ask(client, "GET", vk_format("%s" ROLES "%s", root, role), vk_strdup(header), err)
             : NULL;
    free(role);
    free(header);
    free(token);
    free(root);
    return document;
}

/* Takes `url`. */
static char *ask_container(vk_http_client *client, char *url, vk_error *err)
{
    const char *file = vk_own_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *given = vk_own_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    vk_buf token = {0};
    char *document = NULL;
    if (!file && given) vk_buf_puts(&token, given);
    if (!file || vk_file_read(file, MAX_TOKEN_BYTES, &token, err)) {
        vk_bytes text = vk_trim(vk_bytes_of(vk_buf_text(&token)));
        document = ask(client, "GET", vk_strdup(url),
                       vk_format("Authorization: %.*s", (int)text.size, text.data), err);
    }
    vk_buf_free(&token);
    free(url);
    return document;
}

static bool fetch_role(vk_aws_credentials *out, int64_t *expires_ms, vk_error *err)
{
    vk_http_client_options options = {.no_proxy = true, .connect_timeout_ms = ROLE_TIMEOUT_MS};
    vk_http_client *client = vk_http_client_new(&options, err);
    if (!client) return false;
    const char *full = vk_own_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *relative = vk_own_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    char *document = relative
                         ? ask_container(client, vk_format(CONTAINER_METADATA "%s", relative), err)
                     : full ? ask_container(client, vk_strdup(full), err)
                            : ask_instance(client, err);
    vk_http_client_free(client);
    vk_arena arena = {0};
    const vk_json *json = document ? vk_json_parse(vk_bytes_of(document), &arena, err) : NULL;
    copy_keys(out, vk_json_text(json, "AccessKeyId", NULL),
              vk_json_text(json, "SecretAccessKey", NULL), vk_json_text(json, "Token", NULL));
    bool ok = json && ((out->access_key && out->secret_key) ||
                       vk_fail(err, VK_DENIED, "the reply holds no keys"));
    *expires_ms = ok ? vk_aws_time_ms(vk_json_text(json, "Expiration", NULL)) : 0;
    vk_arena_free(&arena);
    free(document);
    return ok;
}

/* Keys that could not be renewed serve until they expire. */
static bool find_role(vk_aws_credentials *out, vk_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static vk_aws_credentials kept;
    static int64_t expires_ms, renew_ms;
    pthread_mutex_lock(&lock);
    int64_t now_ms = vk_wall_ms(), fresh_until_ms;
    bool fetched = false;
    if (now_ms >= renew_ms) {
        fetched = fetch_role(out, &fresh_until_ms, err);
        if (fetched) {
            copy_keys(&kept, out->access_key, out->secret_key, out->session_token);
            expires_ms = fresh_until_ms;
        }
        renew_ms = VK_MAX(expires_ms - RENEW_BEFORE_MS, (now_ms + expires_ms) / 2);
    }
    bool ok = fetched || now_ms < expires_ms;
    if (ok) copy_keys(out, kept.access_key, kept.secret_key, kept.session_token);
    pthread_mutex_unlock(&lock);
    return ok || vk_fail(err, VK_DENIED, "cannot get the role's credentials: %s", err->message);
}

typedef enum place { SETTINGS, VARIABLES, PROFILE } place;

typedef struct wanted {
    bool keys, role, anonymous;
    place first; /* For keys. */
} wanted;

/* Hadoop and two generations of Amazon's library have many class names for each place. */
static wanted read_providers(const char *classes)
{
    vk_strings names = {0};
    if (classes) vk_split(classes, ',', &names);
    wanted places = {.keys = !names.count};
    VK_EACH (name, &names) {
        if (strstr(*name, "Anonymous")) {
            places.anonymous = true;
        } else if (strstr(*name, "Instance") || strstr(*name, "Container")) {
            places.role = true;
        } else if (!places.keys && !strstr(*name, "AssumedRole") && !strstr(*name, "WebIdentity")) {
            places.keys = true;
            places.first = strstr(*name, "Profile")       ? PROFILE
                           : strstr(*name, "Environment") ? VARIABLES
                                                          : SETTINGS;
        }
    }
    vk_strings_free(&names);
    return places;
}

/* Returns the name of the first place that has keys, or NULL. */
static const char *find_keys(const vk_conf *conf, place first, vk_aws_credentials *out,
                             vk_error *why_not)
{
    const place order[] = {first, SETTINGS, VARIABLES, PROFILE};
    for (const place *at = order; at < order + VK_COUNT(order); at++) {
        if (*at == SETTINGS && copy_keys(out, vk_conf_text(conf, VK_SET_S3_ACCESS_KEY),
                                         vk_conf_text(conf, VK_SET_S3_SECRET_KEY),
                                         vk_conf_text(conf, VK_SET_S3_SESSION_TOKEN)))
            return "the fs.s3a settings";
        if (*at == VARIABLES && keys_from_variables(conf, out)) return "the AWS_ variables";
        if (*at == PROFILE && keys_from_profile(conf, out, why_not))
            return "the AWS profile's lines";
    }
    return NULL;
}

bool vk_aws_credentials_find(const vk_conf *conf, vk_aws_credentials *out, vk_error *err)
{
    wanted places = read_providers(vk_conf_text(conf, VK_SET_S3_PROVIDERS));
    vk_error why_not = {VK_DENIED, "Vonk has neither assumed roles nor web identities"};
    const char *found = places.keys ? find_keys(conf, places.first, out, &why_not) : NULL;
    if (found)
        return (out->access_key && out->secret_key) ||
               vk_fail(err, VK_DENIED, "%s give an S3 %s key but no %s key", found,
                       out->access_key ? "access" : "secret",
                       out->access_key ? "secret" : "access");
    if (places.role && find_role(out, err)) return true;
    vk_aws_credentials_free(out);
    if (places.anonymous || places.role) return places.anonymous;
    return vk_fail(err, VK_DENIED,
                   "no S3 credentials (%s): set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                   "spark.hadoop.fs.s3a.access.key and .secret.key, or fill ~/.aws/credentials; "
                   "or set %s to AnonymousAWSCredentialsProvider or IAMInstanceCredentialsProvider",
                   why_not.message, vk_settings[VK_SET_S3_PROVIDERS].key);
}
