#include "fs/s3/bucket.h"

#include "base/clock.h"
#include "base/text.h"
#include "fs/hadoop_conf.h"
#include "fs/s3/signature.h"

#include <ctype.h>
#include <pthread.h>
#include <strings.h>

enum { MAX_ERROR_BYTES = 1 << 20 };

#define S3A VK_HADOOP_PREFIX "fs.s3a."

/* The regions that S3 has named for buckets, so that only one request goes astray. */
static pthread_mutex_t regions_lock = PTHREAD_MUTEX_INITIALIZER;
static vk_conf learnt_regions;

/* To Hadoop, an empty value is no value. */
static const char *text_of(const vk_conf *conf, vk_setting_id id)
{
    const char *text = vk_conf_text(conf, id);
    return text && *text ? text : NULL;
}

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

static char *first_region(const vk_bucket *bucket)
{
    pthread_mutex_lock(&regions_lock);
    char *region = vk_strdup(vk_conf_get(&learnt_regions, bucket->name));
    pthread_mutex_unlock(&regions_lock);
    if (!region) region = vk_strdup(text_of(&bucket->conf, VK_SET_S3_REGION));
    if (!region) region = vk_aws_usual_region();
    return region ? region : vk_strdup("us-east-1");
}

bool vk_bucket_open(vk_bucket *bucket, const vk_conf *conf, const char *path, vk_error *err)
{
    *bucket = (vk_bucket){.name = vk_path_authority(path),
                          .root = vk_strndup(path, (size_t)(vk_path_within(path) - path))};
    if (!is_plain_name(bucket->name))
        return vk_fail(err, VK_INVALID, "'%s' is not a bucket's name; a server goes in %s",
                       bucket->name, vk_settings[VK_SET_S3_ENDPOINT].key);
    apply_bucket_settings(bucket, conf);
    bucket->region = first_region(bucket);
    if (!is_plain_name(bucket->region))
        return vk_fail(err, VK_INVALID, "'%s' is not the name of an S3 region", bucket->region);
    return vk_conf_validate(&bucket->conf, err) &&
           vk_lease_take(&bucket->lease, false, getenv("AWS_CA_BUNDLE"), err);
}

void vk_bucket_close(vk_bucket *bucket)
{
    vk_lease_return(&bucket->lease);
    vk_conf_free(&bucket->conf);
    free(bucket->name);
    free(bucket->root);
    free(bucket->region);
}

typedef struct address {
    bool tls;
    vk_buf host, path, query;
} address;

/* Whether "BUCKET.HOST" could be a name in the DNS that the server's certificate covers. */
static bool takes_subdomain(const char *host, const char *bucket, bool tls)
{
    size_t length = strcspn(host, ":/");
    return memchr(host, '.', length) && strspn(host, "0123456789.") < length &&
           !strpbrk(bucket, tls ? "._ABCDEFGHIJKLMNOPQRSTUVWXYZ" : "_ABCDEFGHIJKLMNOPQRSTUVWXYZ");
}

static void locate_bucket(const vk_bucket *bucket, address *out)
{
    const char *set = text_of(&bucket->conf, VK_SET_S3_ENDPOINT), *endpoint = set;
    if (!endpoint) endpoint = vk_aws_variable("AWS_ENDPOINT_URL_S3");
    if (!endpoint) endpoint = vk_aws_variable("AWS_ENDPOINT_URL");
    /* Amazon's tools keep the bucket in the path for a server that a variable names. */
    bool in_path = vk_conf_bool(&bucket->conf, VK_SET_S3_PATH_STYLE) || (endpoint && !set);
    char *amazon = vk_format("s3.%s.amazonaws.com%s", bucket->region,
                             vk_starts_with(bucket->region, "cn-") ? ".cn" : "");
    if (!endpoint || strcmp(endpoint, "s3.amazonaws.com") == 0) endpoint = amazon;

    const char *slashes = strstr(endpoint, "://"), *host = slashes ? slashes + 3 : endpoint;
    out->tls = slashes ? strncasecmp(endpoint, "http:", 5) != 0
                       : vk_conf_bool(&bucket->conf, VK_SET_S3_TLS);
    in_path = in_path || !takes_subdomain(host, bucket->name, out->tls);
    if (!in_path) vk_buf_printf(&out->host, "%s.", bucket->name);
    const char *prefix = strchrnul(host, '/');
    vk_buf_put(&out->host, host, (size_t)(prefix - host));
    vk_buf_put(&out->path, prefix, strlen(prefix) - vk_ends_with(prefix, "/"));
    if (in_path) vk_buf_printf(&out->path, "/%s", bucket->name);
    free(amazon);
}

static void locate(const vk_bucket *bucket, const vk_s3_request *request, address *out)
{
    locate_bucket(bucket, out);
    vk_buf_put_u8(&out->path, '/');
    vk_url_escape(&out->path, request->key, "/");
    for (const char *const *pair = request->query; *pair; pair += 2) {
        if (!pair[1]) continue;
        vk_buf_printf(&out->query, "%s%s=", out->query.size ? "&" : "", pair[0]);
        vk_url_escape(&out->query, pair[1], NULL);
    }
}

static bool add_encryption(const vk_conf *conf, vk_strings *headers, vk_error *err)
{
    const char *method = text_of(conf, VK_SET_S3_ENCRYPTION);
    const char *key = text_of(conf, VK_SET_S3_ENCRYPTION_KEY);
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

static bool make_headers(const vk_bucket *bucket, const vk_s3_request *request, address *to,
                         vk_strings *headers, vk_error *err)
{
    for (const char *const *header = request->headers; *header; header++)
        VK_PUSH(headers, vk_strdup(*header));
    vk_aws_request plain = {
        .method = request->method,
        .host = vk_buf_text(&to->host),
        .region = bucket->region,
        .path = vk_buf_text(&to->path),
        .query = vk_buf_text(&to->query),
        .body = request->body,
        .signs_body = !to->tls,
        .now_ms = vk_wall_ms(),
    };
    vk_aws_credentials credentials = {0};
    bool ok = (!request->creates || add_encryption(&bucket->conf, headers, err)) &&
              vk_aws_credentials_find(&bucket->conf, &credentials, err) &&
              (!credentials.access_key || vk_aws_sign(&plain, &credentials, headers, err));
    vk_aws_credentials_free(&credentials);
    VK_PUSH(headers, NULL);
    return ok;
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
    ok = ok &&
         (request->streams ? vk_http_open : vk_http_fetch)(bucket->lease.client, &http, reply, err);
    if (ok && request->streams && reply->status / 100 != 2) {
        ok = vk_source_drain(reply->stream, MAX_ERROR_BYTES, &reply->body, err);
        vk_source_close(reply->stream);
        reply->stream = NULL;
    }
    free(url);
    vk_strings_free(&headers);
    vk_buf_free(&to.host);
    vk_buf_free(&to.path);
    vk_buf_free(&to.query);
    return ok;
}

/* VK_IO means that another try may help. */
static vk_code code_of(int status, const char *code)
{
    if (vk_http_is_passing(status) || status / 100 == 2 || strcmp(code, "RequestTimeout") == 0)
        return VK_IO;
    if (status == 404 && strcmp(code, "NoSuchBucket") != 0) return VK_NOT_FOUND;
    return status == 401 || status == 403 ? VK_DENIED : VK_INVALID;
}

/* A copy or a completion can fail after its status line has said 200. */
static bool judge(vk_s3_reply *reply, vk_error *err)
{
    vk_bytes body = vk_trim(vk_buf_bytes(&reply->http.body));
    int status = reply->http.status;
    if (body.size) reply->xml = vk_xml_parse(body, "S3's reply", err);
    bool refused = reply->xml && strcmp(reply->xml->name, "Error") == 0;
    if (status / 100 == 2 && !refused) {
        if (body.size && !reply->xml && err->code == VK_INVALID) err->code = VK_IO;
        return !body.size || reply->xml;
    }
    const char *code = vk_xml_child_text(reply->xml, "Code");
    const char *message = vk_xml_child_text(reply->xml, "Message");
    if (!code) return vk_fail(err, code_of(status, ""), "HTTP status %d", status);
    return vk_fail(err, code_of(status, code), "%s: %s (HTTP status %d)", code,
                   message ? message : "no reason given", status);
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

static bool call(vk_bucket *bucket, const vk_s3_request *request, vk_s3_reply *reply, vk_error *err)
{
    vk_patience patience = {vk_conf_int(&bucket->conf, VK_SET_S3_RETRIES)};
    for (bool moved = false;; vk_s3_reply_free(reply)) {
        reply->retried = patience.failures > 0;
        if (exchange(bucket, request, &reply->http, err) && judge(reply, err)) return true;
        if (!moved && learn_region(bucket, reply))
            moved = true;
        else if (!vk_may_pass(err) || !vk_try_again(&patience, bucket->lease.client, err))
            return vk_error_wrap(err, "%s/%s", bucket->root, request->key);
    }
}

bool vk_s3_call(vk_bucket *bucket, const vk_s3_request *request, vk_s3_reply *reply, vk_error *err)
{
    vk_error own;
    vk_s3_reply unwanted = {0};
    if (reply) *reply = unwanted;
    bool ok = call(bucket, request, reply ? reply : &unwanted, &own);
    vk_s3_reply_free(&unwanted);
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
