#include "fs/s3/signature.h"

#include "base/os/dynlib.h"
#include "base/text/base64.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <time.h>

#define CRYPTO_FUNCTIONS(X) X(SHA256) X(HMAC) X(EVP_sha256) X(EVP_md5) X(EVP_Digest)
VK_DYNLIB(crypto, "libcrypto.so.3", CRYPTO_FUNCTIONS);

typedef struct digest {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
} digest;

typedef struct hex {
    char text[2 * SHA256_DIGEST_LENGTH + 1];
} hex;

static hex hex_of(digest value)
{
    hex out;
    for (size_t i = 0; i < sizeof value.bytes; i++)
        snprintf(out.text + 2 * i, 3, "%02x", value.bytes[i]);
    return out;
}

static hex hash(vk_bytes bytes)
{
    digest out;
    VK_ASSERT(crypto.SHA256(bytes.data, bytes.size, out.bytes));
    return hex_of(out);
}

static digest mac(const void *key, size_t key_size, const char *text)
{
    digest out;
    VK_ASSERT(crypto.HMAC(crypto.EVP_sha256(), key, (int)key_size, (const uint8_t *)text,
                          strlen(text), out.bytes, NULL));
    return out;
}

static hex sign(const char *secret, const char *day, const vk_aws_request *request,
                const char *text)
{
    char *first = vk_format("AWS4%s", secret);
    digest key = mac(first, strlen(first), day);
    free(first);
    const char *const steps[] = {request->region, request->service, "aws4_request", text};
    for (size_t i = 0; i < VK_COUNT(steps); i++) key = mac(key.bytes, sizeof key.bytes, steps[i]);
    return hex_of(key);
}

static int by_name(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    return vk_bytes_compare((vk_bytes){(const uint8_t *)a, strcspn(a, ":")},
                            (vk_bytes){(const uint8_t *)b, strcspn(b, ":")});
}

static hex hash_request(const vk_aws_request *request, const vk_strings *headers,
                        const char *body_hash, vk_buf *names)
{
    vk_buf text = {0};
    vk_buf_printf(&text, "%s\n%s\n%s\n", request->method, request->path, request->query);
    VK_EACH (header, headers) {
        vk_buf_printf(&text, "%s\n", *header);
        vk_buf_printf(names, "%s%.*s", names->size ? ";" : "", (int)strcspn(*header, ":"), *header);
    }
    vk_buf_printf(&text, "\n%s\n%s", vk_buf_text(names), body_hash);
    hex out = hash(vk_buf_bytes(&text));
    vk_buf_free(&text);
    return out;
}

bool vk_aws_add_checksum(vk_bytes body, vk_strings *headers)
{
    uint8_t sum[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!crypto_load(&(vk_error){0}) ||
        !crypto.EVP_Digest(body.data, body.size, sum, &size, crypto.EVP_md5(), NULL))
        return false;
    vk_buf header = {0};
    vk_buf_puts(&header, "content-md5:");
    vk_base64_encode((vk_bytes){sum, size}, &header);
    VK_PUSH(headers, vk_buf_take_text(&header));
    return true;
}

bool vk_aws_sign(const vk_aws_request *request, const vk_aws_keys *keys, vk_strings *headers,
                 vk_error *err)
{
    if (!crypto_load(err)) return false;
    struct tm now;
    char day[16], moment[32];
    gmtime_r(&(time_t){request->now_ms / 1000}, &now);
    strftime(day, sizeof day, "%Y%m%d", &now);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &now);
    hex body = request->signs_body ? hash(request->body) : (hex){"UNSIGNED-PAYLOAD"};

    VK_PUSH(headers, vk_format("host:%s", request->host));
    VK_PUSH(headers, vk_format("x-amz-content-sha256:%s", body.text));
    VK_PUSH(headers, vk_format("x-amz-date:%s", moment));
    if (keys->session_token)
        VK_PUSH(headers, vk_format("x-amz-security-token:%s", keys->session_token));
    VK_SORT(headers, by_name);

    vk_buf names = {0};
    hex summary = hash_request(request, headers, body.text, &names);
    char *scope = vk_format("%s/%s/%s/aws4_request", day, request->region, request->service);
    char *text = vk_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope, summary.text);
    hex signature = sign(keys->secret_key, day, request, text);
    VK_PUSH(
        headers,
        vk_format("authorization:AWS4-HMAC-SHA256 Credential=%s/%s,SignedHeaders=%s,Signature=%s",
                  keys->access_key, scope, vk_buf_text(&names), signature.text));
    free(text);
    free(scope);
    vk_buf_free(&names);
    return true;
}
