#include "fs/s3/credentials.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "net/http_client.h"

#include <locale.h>
#include <pthread.h>
#include <strings.h>

enum {
    MAX_PROFILE_BYTES = 16 << 20,
    ROLE_TIMEOUT_MS = 2000,
    ROLE_RETRIES = 2,
    RENEW_BEFORE_MS = 5 * 60 * 1000,
};

#define INSTANCE_METADATA "http://169.254.169.254"
#define CONTAINER_METADATA "http://169.254.170.2"
#define ROLES "/latest/meta-data/iam/security-credentials/"

const char *vk_aws_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

int64_t vk_aws_time_ms(const char *text)
{
    struct tm time = {0};
    locale_t plain = newlocale(LC_TIME_MASK, "C", (locale_t)0);
    bool read = text && (strptime_l(text, "%Y-%m-%dT%H:%M:%S", &time, plain) ||
                         strptime_l(text, "%a, %d %b %Y %H:%M:%S", &time, plain));
    freelocale(plain);
    return read ? (int64_t)timegm(&time) * 1000 : 0;
}

static bool is_text(vk_bytes bytes, const char *text, bool any_case)
{
    bytes = vk_trim(bytes);
    return bytes.size == strlen(text) &&
           (any_case ? strncasecmp : strncmp)((const char *)bytes.data, text, bytes.size) == 0;
}

static char *trimmed_copy(vk_bytes bytes)
{
    bytes = vk_trim(bytes);
    return bytes.size ? vk_strndup((const char *)bytes.data, bytes.size) : NULL;
}

char *vk_aws_profile_value(vk_bytes text, const char *section, const char *key)
{
    vk_cursor in = vk_cursor_over(text);
    if (in.left >= 3 && memcmp(in.at, "\xef\xbb\xbf", 3) == 0) vk_read_raw(&in, 3);
    for (bool within = false; in.left;) {
        const uint8_t *end = memchr(in.at, '\n', in.left);
        vk_bytes line = vk_trim(vk_read_raw(&in, end ? (size_t)(end - in.at) + 1 : in.left));
        if (!line.size) continue;
        const uint8_t *cut = memchr(line.data, *line.data == '[' ? ']' : '=', line.size);
        size_t before = cut ? (size_t)(cut - line.data) : 0;
        if (cut && *cut == ']')
            within = is_text((vk_bytes){line.data + 1, before - 1}, section, false);
        else if (cut && within && is_text((vk_bytes){line.data, before}, key, true))
            return trimmed_copy((vk_bytes){cut + 1, line.size - before - 1});
    }
    return NULL;
}

/* `name` is "credentials" or "config". The second puts "profile" before all but one section. */
static char *from_profile(const char *name, const char *key)
{
    bool is_config = strcmp(name, "config") == 0;
    const char *chosen =
        vk_aws_variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    const char *home = vk_aws_variable("HOME"), *profile = vk_aws_variable("AWS_PROFILE");
    if (!chosen && !home) return NULL;
    if (!profile) profile = "default";
    char *path = chosen ? vk_strdup(chosen) : vk_format("%s/.aws/%s", home, name);
    char *section =
        vk_format("%s%s", is_config && strcmp(profile, "default") != 0 ? "profile " : "", profile);
    vk_buf text = {0};
    vk_error absent;
    char *value = vk_file_read(path, MAX_PROFILE_BYTES, &text, &absent)
                      ? vk_aws_profile_value(vk_buf_bytes(&text), section, key)
                      : NULL;
    vk_buf_free(&text);
    free(section);
    free(path);
    return value;
}

char *vk_aws_usual_region(void)
{
    const char *region = vk_aws_variable("AWS_REGION");
    if (!region) region = vk_aws_variable("AWS_DEFAULT_REGION");
    return region ? vk_strdup(region) : from_profile("config", "region");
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

/* Returns the name of the first place that has keys, or NULL. */
static const char *find_keys(const vk_conf *conf, vk_aws_credentials *out)
{
    if (copy_keys(out, vk_conf_text(conf, VK_SET_S3_ACCESS_KEY),
                  vk_conf_text(conf, VK_SET_S3_SECRET_KEY),
                  vk_conf_text(conf, VK_SET_S3_SESSION_TOKEN)))
        return "the fs.s3a settings";
    if (copy_keys(out, getenv("AWS_ACCESS_KEY_ID"), getenv("AWS_SECRET_ACCESS_KEY"),
                  getenv("AWS_SESSION_TOKEN")))
        return "the AWS_ variables";
    static const char *const files[] = {"credentials", "config"};
    for (size_t i = 0; i < VK_COUNT(files); i++) {
        vk_aws_credentials_free(out);
        out->access_key = from_profile(files[i], "aws_access_key_id");
        if (!out->access_key) continue;
        out->secret_key = from_profile(files[i], "aws_secret_access_key");
        out->session_token = from_profile(files[i], "aws_session_token");
        return "the AWS profile's lines";
    }
    return NULL;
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

/* Version 2 of the instance metadata service. */
static char *ask_instance(vk_http_client *client, vk_error *err)
{
    const char *named = vk_aws_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    char *root = named ? vk_strndup(named, strlen(named) - vk_ends_with(named, "/"))
                       : vk_strdup(INSTANCE_METADATA);
    char *token = ask(client, "PUT", vk_format("%s/latest/api/token", root),
                      vk_strdup("X-aws-ec2-metadata-token-ttl-seconds: 60"), err);
    char *header = token ? vk_format("X-aws-ec2-metadata-token: %s", token) : NULL;
    char *role =
        token ? ask(client, "GET", vk_format("%s" ROLES, root), vk_strdup(header), err) : NULL;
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
    const char *file = vk_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *given = vk_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    vk_buf token = {0};
    char *document = NULL;
    if (!file && given) vk_buf_puts(&token, given);
    if (!file || vk_file_read(file, MAX_PROFILE_BYTES, &token, err)) {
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
    const char *full = vk_aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *relative = vk_aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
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

static bool find_role(vk_aws_credentials *out, vk_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static vk_aws_credentials kept;
    static int64_t expires_ms;
    pthread_mutex_lock(&lock);
    bool ok = vk_wall_ms() < expires_ms - RENEW_BEFORE_MS || fetch_role(&kept, &expires_ms, err);
    if (ok) copy_keys(out, kept.access_key, kept.secret_key, kept.session_token);
    pthread_mutex_unlock(&lock);
    return ok || vk_fail(err, VK_DENIED, "cannot get the role's credentials: %s", err->message);
}

typedef struct wanted {
    bool keys, role, anonymous;
} wanted;

/* Hadoop and two generations of Amazon's library have many class names for each place. */
static wanted read_providers(const char *classes)
{
    vk_strings names = {0};
    if (classes) vk_split(classes, ',', &names);
    wanted places = {.keys = !names.count};
    VK_EACH (name, &names) {
        bool anonymous = strstr(*name, "Anonymous");
        bool role = strstr(*name, "Instance") || strstr(*name, "Container");
        places.anonymous |= anonymous;
        places.role |= role;
        places.keys |= !anonymous && !role;
    }
    vk_strings_free(&names);
    return places;
}

bool vk_aws_credentials_find(const vk_conf *conf, vk_aws_credentials *out, vk_error *err)
{
    wanted places = read_providers(vk_conf_text(conf, VK_SET_S3_PROVIDERS));
    const char *place = places.keys ? find_keys(conf, out) : NULL;
    if (place)
        return (out->access_key && out->secret_key) ||
               vk_fail(err, VK_DENIED, "%s give an S3 %s key but no %s key", place,
                       out->access_key ? "access" : "secret",
                       out->access_key ? "secret" : "access");
    vk_aws_credentials_free(out);
    if (places.role) return find_role(out, err) || places.anonymous;
    return places.anonymous ||
           vk_fail(err, VK_DENIED,
                   "no S3 credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                   "spark.hadoop.fs.s3a.access.key and .secret.key, or fill ~/.aws/credentials; "
                   "or set %s to AnonymousAWSCredentialsProvider or IAMInstanceCredentialsProvider",
                   vk_settings[VK_SET_S3_PROVIDERS].key);
}
