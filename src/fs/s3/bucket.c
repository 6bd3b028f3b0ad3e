#include "fs/s3/bucket.h"

#include "base/os/clock.h"
#include "base/text/text.h"
#include "fs/environment.h"
#include "fs/hadoop_conf.h"
#include "fs/s3/credentials.h"
#include "fs/s3/profile.h"
#include "fs/s3/signature.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>

enum {
    MAX_SKEW_MS = 4 * 60 * 1000, /* S3 allows 15 minutes, and some servers 5. */
    MAX_CORRECTIONS = 2,         /* One of the region and one of the time. */
};

#define S3A VK_HADOOP_PREFIX "fs.s3a."

/* The regions that S3 has named for buckets, so that only one request goes astray. */
static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;
static vk_conf learnt_regions;
static _Atomic int64_t learnt_skew_ms;

/* Such names end up in host names. */
static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-", *at)) return false;
    return *name != '\0';
}

static void apply_bucket_settings(vk_bucket *bucket, const vk_conf *conf)
{
    char *prefix = vk_format("spark.hadoop.fs.s3a.bucket.%s.", bucket->name);
    vk_conf_merge(&bucket->conf, conf);
    VK_STRMAP_EACH (entry, &conf->entries) {
        if (!vk_starts_with(entry->key, prefix)) continue;
        char *key = vk_format(S3A "%s", entry->key + strlen(prefix));
        vk_conf_set(&bucket->conf, key, entry->value);
        free(key);
    }
    free(prefix);
}

/* Where Amazon's tools would look. */
static const char *usual_value(const vk_bucket *bucket, const char *variable, const char *other,
                               const char *key)
{
    const char *value = vk_env_or_drivers(&bucket->conf, variable);
    if (!value && other) value = vk_env_or_drivers(&bucket->conf, other);
    return value ? value : vk_conf_get(&bucket->profile, key);
}

static char *first_region(const vk_bucket *bucket)
{
    pthread_mutex_lock(&regions_lock);
    char *region = vk_strdup(vk_conf_get(&learnt_regions, bucket->name));
    pthread_mutex_unlock(&regions_lock);
    if (!region) region = vk_strdup(vk_conf_filled(&bucket->conf, VK_SET_S3_REGION));
    if (!region)
        region = vk_strdup(usual_value(bucket, "AWS_REGION", "AWS_DEFAULT_REGION", "region"));
    return region ? region : vk_strdup("us-east-1");
}

static const char *ca_file_of(const vk_bucket *bucket)
{
    return usual_value(bucket, "AWS_CA_BUNDLE", NULL, "ca_bundle");
}

bool vk_bucket_open(vk_bucket *bucket, const vk_conf *conf, const char *path, vk_error *err)
{
    *bucket = (vk_bucket){.name = vk_path_authority(path),
                          .root = vk_strndup(path, (size_t)(vk_path_within(path) - path)),
                          .skew_ms = learnt_skew_ms};
    if (!is_plain_name(bucket->name))
        return vk_fail(err, VK_INVALID, "'%s' is not a bucket's name; a server goes in %s",
                       bucket->name, vk_settings[VK_SET_S3_ENDPOINT].key);
    if (vk_ends_with(bucket->name, "--x-s3") || vk_ends_with(bucket->name, "--xa-s3"))
        return vk_fail(err, VK_UNSUPPORTED,
                       "%s is a directory bucket (S3 Express One Zone); Vonk works only with "
                       "general purpose buckets",
                       bucket->name);
    apply_bucket_settings(bucket, conf);
    vk_error matters_only_for_keys;
    vk_aws_profile_load(vk_aws_profile_name(conf), &bucket->profile, &(bool){0},
                        &matters_only_for_keys);
    bucket->region = first_region(bucket);
    if (!is_plain_name(bucket->region))
        return vk_fail(err, VK_INVALID, "'%s' is not the name of an S3 region", bucket->region);
    return vk_conf_validate(&bucket->conf, err) &&
           vk_lease_take(&bucket->lease, false, ca_file_of(bucket), err);
}

void vk_bucket_close(vk_bucket *bucket)
{
    vk_lease_return(&bucket->lease);
    vk_conf_free(&bucket->conf);
    vk_conf_free(&bucket->profile);
    free(bucket->name);
    free(bucket->root);
    free(bucket->region);
}

typedef struct address {
    bool tls;
    vk_buf host, path, query;
    char *server; /* Its URL without the bucket, or NULL for Amazon. */
} address;

/* Whether "BUCKET.HOST" could be a name in the DNS that the server's certificate covers. */
static bool takes_subdomain(vk_bytes host, const char *bucket, bool tls)
{
    return memchr(host.data, '.', host.size) &&
           strspn((const char *)host.data, "0123456789.") < host.size &&
           !strpbrk(bucket, tls ? "._ABCDEFGHIJKLMNOPQRSTUVWXYZ" : "_ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static void locate_bucket(const vk_bucket *bucket, address *out)
{
    const char *set = vk_conf_filled(&bucket->conf, VK_SET_S3_ENDPOINT), *endpoint = set;
    if (!endpoint)
        endpoint = usual_value(bucket, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "endpoint_url");
    /* Amazon's tools keep the bucket in the path for a server that a variable names. */
    bool in_path = vk_conf_bool(&bucket->conf, VK_SET_S3_PATH_STYLE) || (endpoint && !set);
    char *amazon = vk_aws_host("s3", bucket->region);
    if (!endpoint || strcmp(endpoint, "s3.amazonaws.com") == 0) endpoint = amazon;

    vk_url url = vk_url_parse(endpoint);
    const char *host = (const char *)url.address.data;
    out->tls = url.scheme.size ? !vk_url_has_scheme(endpoint, "http")
                               : vk_conf_bool(&bucket->conf, VK_SET_S3_TLS);
    if (!strstr(host, ".amazonaws.com"))
        out->server = vk_format("%s://%s", out->tls ? "https" : "http", host);
    in_path = in_path || !takes_subdomain(url.host, bucket->name, out->tls);
    if (!in_path) vk_buf_printf(&out->host, "%s.", bucket->name);
    vk_buf_put(&out->host, url.address.data, url.address.size);
    vk_buf_put(&out->path, url.path, strlen(url.path) - vk_ends_with(url.path, "/"));
    if (in_path) vk_buf_printf(&out->path, "/%s", bucket->name);
    free(amazon);
}

static void locate(const vk_bucket *bucket, const vk_s3_request *request, address *out)
{
    locate_bucket(bucket, out);
    vk_buf_put_u8(&out->path, '/');
    vk_url_escape(&out->path, request->key, "/");
    vk_url_add_query(&out->query, request->query);
}

static bool add_encryption(const vk_conf *conf, vk_strings *headers, vk_error *err)
{
    const char *method = vk_conf_filled(conf, VK_SET_S3_ENCRYPTION);
    const char *key = vk_conf_filled(conf, VK_SET_S3_ENCRYPTION_KEY);
    if (!method) method = vk_hadoop_get(conf, "fs.s3a.server-side-encryption-algorithm");
    if (!key) key = vk_hadoop_get(conf, "fs.s3a.server-side-encryption.key");
    if (!method) return true;
    bool kms = strcasecmp(method, "SSE-KMS") == 0;
    if (!kms && strcasecmp(method, "AES256") != 0)
        return vk_fail(err, VK_UNSUPPORTED, "%s is %s, but Vonk has only AES256 and SSE-KMS",
                       vk_settings[VK_SET_S3_ENCRYPTION].key, method);
    VK_PUSH(headers, vk_format("x-amz-server-side-encryption:%s", kms ? "aws:kms" : "AES256"));
    if (kms && key)
        VK_PUSH(headers, vk_format("x-amz-server-side-encryption-aws-kms-key-id:%s", key));
    return true;
}

/* Hadoop's BucketOwnerFullControl is S3's bucket-owner-full-control. */
static void add_acl(const char *name, vk_strings *headers)
{
    vk_buf header = {0};
    vk_buf_puts(&header, "x-amz-acl:");
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        vk_buf_put_u8(&header, *at == '_' ? '-' : (uint8_t)tolower(*at));
        if (islower(*at) && isupper(at[1])) vk_buf_put_u8(&header, '-');
    }
    VK_PUSH(headers, vk_buf_take_text(&header));
}

static bool describe_new_object(const vk_conf *conf, vk_strings *headers, vk_error *err)
{
    const char *acl = vk_conf_filled(conf, VK_SET_S3_ACL),
               *class = vk_conf_filled(conf, VK_SET_S3_STORAGE_CLASS);
    if (acl) add_acl(acl, headers);
    if (class) {
        VK_PUSH(headers, vk_format("x-amz-storage-class:%s", class));
        for (char *at = strchr(VK_LAST(headers), ':'); *at; at++)
            *at = (char)toupper((unsigned char)*at);
    }
    return add_encryption(conf, headers, err);
}

static bool make_headers(const vk_bucket *bucket, const vk_s3_request *request, address *to,
                         vk_strings *headers, vk_error *err)
{
    for (const char *const *header = request->headers; *header; header++)
        VK_PUSH(headers, vk_strdup(*header));
    if (vk_conf_bool(&bucket->conf, VK_SET_S3_REQUESTER_PAYS))
        VK_PUSH(headers, vk_strdup("x-amz-request-payer:requester"));
    bool uploads = strcmp(request->method, "PUT") == 0 && !request->answer; /* A copy has one. */
    bool unchecked = uploads && !vk_aws_add_checksum(request->body, headers);
    vk_aws_request plain = {
        .service = "s3",
        .method = request->method,
        .host = vk_buf_text(&to->host),
        .region = bucket->region,
        .path = vk_buf_text(&to->path),
        .query = vk_buf_text(&to->query),
        .body = request->body,
        .signs_body = !to->tls || unchecked,
        .now_ms = vk_wall_ms() + bucket->skew_ms,
    };
    vk_aws_scope scope = {&bucket->conf, bucket->region, ca_file_of(bucket), to->server,
                          bucket->skew_ms};
    vk_aws_keys keys = {0};
    bool ok = (!request->creates || describe_new_object(&bucket->conf, headers, err)) &&
              vk_aws_credentials_find(&scope, &keys, err) &&
              (!keys.access_key || vk_aws_sign(&plain, &keys, headers, err));
    vk_aws_keys_free(&keys);
    VK_PUSH(headers, NULL);
    return ok;
}

/* Adds the setting that most often cures a failure to connect. */
static bool advise(const vk_bucket *bucket, address *to, vk_error *err)
{
    bool in_host = to->server && vk_starts_with(vk_buf_text(&to->host), bucket->name);
    vk_error cause = *err;
    if (err->code == VK_DENIED)
        return vk_fail(err, cause.code, "%s; AWS_CA_BUNDLE names the certificates to trust",
                       cause.message);
    if (in_host && strstr(err->message, "resolve"))
        return vk_fail(err, cause.code, "%s; the server may need %s=true", cause.message,
                       vk_settings[VK_SET_S3_PATH_STYLE].key);
    return false;
}

static bool exchange(const vk_bucket *bucket, const vk_s3_request *request, vk_http_reply *reply,
                     vk_error *err)
{
    address to = {0};
    vk_strings headers = {0};
    locate(bucket, request, &to);
    char *url = vk_format("%s://%s%s%s%s", to.tls ? "https" : "http", vk_buf_text(&to.host),
                          vk_buf_text(&to.path), to.query.size ? "?" : "", vk_buf_text(&to.query));
    bool ok = make_headers(bucket, request, &to, &headers, err);
    vk_http_request http = {request->method, url, (const char *const *)headers.items, request->body,
                            vk_conf_int(&bucket->conf, VK_SET_S3_TIMEOUT)};
    if (ok && !(request->accept ? vk_remote_open : vk_http_fetch)(bucket->lease.client, &http,
                                                                  reply, err))
        ok = advise(bucket, &to, err);
    free(url);
    vk_strings_free(&headers);
    free(to.server);
    vk_buf_free(&to.host);
    vk_buf_free(&to.path);
    vk_buf_free(&to.query);
    return ok;
}

static bool is_throttling(int status, const char *code)
{
    return status == 429 || status == 503 ||
           (code && (strcmp(code, "SlowDown") == 0 || vk_starts_with(code, "Throttling")));
}

/* VK_IO means that another try may help. */
static vk_code code_of(int status, const char *code)
{
    static const char *const passing[] = {
        "RequestTimeout", "InternalError", "OperationAborted",          "ServiceUnavailable",
        "IncompleteBody", "BadDigest",     "XAmzContentSHA256Mismatch",
    };
    for (size_t i = 0; i < VK_COUNT(passing); i++)
        if (strcmp(code, passing[i]) == 0) return VK_IO;
    if (vk_http_is_passing(status) || is_throttling(status, code)) return VK_IO;
    if (strcmp(code, "NoSuchUpload") == 0 || (status == 404 && strcmp(code, "NoSuchBucket") != 0))
        return VK_NOT_FOUND;
    if (status == 401 || status == 403 || strcmp(code, "AccessDenied") == 0) return VK_DENIED;
    return status / 100 == 2 ? VK_IO : VK_INVALID;
}

static bool check_answer(const vk_s3_request *request, const vk_s3_reply *reply, vk_error *err)
{
    if (request->accept) return request->accept(request->user, &reply->http, err);
    if (strcmp(request->method, "HEAD") == 0)
        return vk_http_reply_header(&reply->http, "Content-Length") ||
               vk_fail(err, VK_INVALID, "the server gave no size"); /* A GET will. */
    if (!request->answer || (reply->xml && strcmp(reply->xml->name, request->answer) == 0))
        return true;
    return vk_fail(err, reply->xml ? VK_INVALID : VK_IO, "the server's reply is not a whole %s",
                   request->answer);
}

/* A copy or a completion can fail after its status line has said 200. */
static bool check_reply(const vk_s3_request *request, vk_s3_reply *reply, vk_error *err)
{
    vk_bytes body = vk_trim(vk_buf_bytes(&reply->http.body));
    int status = reply->http.status;
    if (body.size) reply->xml = vk_xml_parse(body, "S3's reply", err);
    if (body.size && !reply->xml && request->answer && status / 100 == 2 && err->code != VK_INVALID)
        return false; /* The reply is too large, or expat is missing. */
    bool refused = reply->xml && strcmp(reply->xml->name, "Error") == 0;
    if (status / 100 == 2 && !refused) return check_answer(request, reply, err);
    const char *code = vk_xml_child_text(reply->xml, "Code");
    const char *message = vk_xml_child_text(reply->xml, "Message");
    if (!code) return vk_fail(err, code_of(status, ""), "HTTP status %d", status);
    return vk_fail(err, code_of(status, code), "%s: %s (HTTP status %d)", code,
                   message ? message : "no reason given", status);
}

/* A signature holds the time, and is refused if that is too far from the server's. */
static bool learn_time(vk_bucket *bucket, const vk_s3_reply *reply)
{
    const char *stated = vk_xml_child_text(reply->xml, "ServerTime");
    int64_t there_ms = vk_aws_time_ms(stated ? stated : vk_http_reply_header(&reply->http, "Date"));
    int64_t skew_ms = there_ms - vk_wall_ms();
    if (reply->http.status != 403 || !there_ms || llabs(skew_ms - bucket->skew_ms) < MAX_SKEW_MS)
        return false;
    learnt_skew_ms = bucket->skew_ms = skew_ms;
    return true;
}

static bool learn_region(vk_bucket *bucket, const vk_s3_reply *reply)
{
    int status = reply->http.status;
    const char *region = vk_http_reply_header(&reply->http, "x-amz-bucket-region");
    if (!region) region = vk_xml_child_text(reply->xml, "Region");
    if ((status != 301 && status != 307 && status != 400) || !region || !is_plain_name(region) ||
        strcmp(region, bucket->region) == 0)
        return false;
    free(bucket->region);
    bucket->region = vk_strdup(region);
    pthread_mutex_lock(&regions_lock);
    vk_conf_set(&learnt_regions, bucket->name, region);
    pthread_mutex_unlock(&regions_lock);
    return true;
}

static bool accept_any(void *user, const vk_http_reply *reply, vk_error *err)
{
    (void)user, (void)reply, (void)err;
    return true;
}

static bool call(vk_bucket *bucket, const vk_s3_request *request, vk_s3_reply *reply, vk_error *err)
{
    const vk_s3_request first_byte = {"GET", request->key, .headers = {"range:bytes=0-0"},
                                      .accept = accept_any};
    vk_retries retries = {vk_conf_int(&bucket->conf, VK_SET_S3_RETRIES)};
    vk_retries throttled = {vk_conf_int(&bucket->conf, VK_SET_S3_THROTTLE_RETRIES)};
    for (int corrections = 0;; vk_s3_reply_free(reply)) {
        if (exchange(bucket, request, &reply->http, err) && check_reply(request, reply, err))
            return true;
        int status = reply->http.status;
        if (request == &first_byte && status == 416) return true; /* The object is empty. */
        if (corrections < MAX_CORRECTIONS &&
            (learn_region(bucket, reply) || learn_time(bucket, reply))) {
            corrections++;
            continue;
        }
        bool unexplained = strcmp(request->method, "HEAD") == 0 && status && status != 404;
        if (unexplained) request = &first_byte;
        vk_source_close(reply->http.stream);
        reply->http.stream = NULL;
        vk_retries *budget =
            is_throttling(status, vk_xml_child_text(reply->xml, "Code")) ? &throttled : &retries;
        if (vk_is_transient(err) ? !vk_try_again(budget, bucket->lease.client, err) : !unexplained)
            return false;
    }
}

bool vk_s3_call(vk_bucket *bucket, const vk_s3_request *request, vk_s3_reply *reply, vk_error *err)
{
    vk_error own;
    vk_s3_reply unwanted = {0};
    if (reply) *reply = unwanted;
    bool ok = call(bucket, request, reply ? reply : &unwanted, &own);
    vk_s3_reply_free(&unwanted);
    if (!ok) vk_error_wrap(&own, "%s/%s", bucket->root, request->key);
    return vk_error_unless(ok, &own, err);
}

void vk_s3_reply_free(vk_s3_reply *reply)
{
    vk_http_reply_free(&reply->http);
    vk_xml_free(reply->xml);
    *reply = (vk_s3_reply){0};
}

char *vk_s3_listed_key(const vk_xml *listing, const vk_xml *element)
{
    char *key = vk_strdup(element ? element->text : ""), *to = key;
    const char *encoding = vk_xml_child_text(listing, "EncodingType");
    if (!encoding || strcmp(encoding, "url") != 0) return key;
    for (const char *at = key; *at; at++) {
        if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            *to++ = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            *to++ = *at == '+' ? ' ' : *at;
        }
    }
    *to = '\0';
    return key;
}
