#include "fs/s3/keys.h"

#include "base/os/clock.h"
#include "base/text/text.h"

#include <locale.h>
#include <pthread.h>

enum { RENEW_BEFORE_MS = 5 * 60 * 1000 };

typedef struct kept_keys {
    char *identity;
    vk_aws_keys keys;
    int64_t renew_ms;
} kept_keys;

/* Held during a fetch, so that threads do not all ask at once. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VK_VEC(kept_keys) kept;

int64_t vk_aws_time_ms(const char *text)
{
    struct tm time = {0};
    locale_t plain = newlocale(LC_TIME_MASK, "C", (locale_t)0);
    const char *rest = text ? strptime_l(text, "%Y-%m-%dT%H:%M:%S", &time, plain) : NULL;
    if (rest) strptime_l(rest + strspn(rest, ".0123456789"), "%z", &time, plain);
    if (text && !rest) rest = strptime_l(text, "%a, %d %b %Y %H:%M:%S", &time, plain);
    freelocale(plain);
    int64_t offset = time.tm_gmtoff;
    return rest ? ((int64_t)timegm(&time) - offset) * 1000 : 0;
}

static char *trimmed_copy(const char *text)
{
    vk_bytes bytes = vk_trim(vk_bytes_of(text ? text : ""));
    return bytes.size ? vk_strndup((const char *)bytes.data, bytes.size) : NULL;
}

bool vk_aws_keys_set(vk_aws_keys *keys, const char *access, const char *secret, const char *token)
{
    vk_aws_keys_free(keys);
    *keys = (vk_aws_keys){trimmed_copy(access), trimmed_copy(secret), trimmed_copy(token)};
    return keys->access_key || keys->secret_key;
}

void vk_aws_keys_free(vk_aws_keys *keys)
{
    free(keys->access_key);
    free(keys->secret_key);
    free(keys->session_token);
    *keys = (vk_aws_keys){0};
}

bool vk_aws_keys_receive(vk_aws_keys *keys, const char *access, const char *secret,
                         const char *token, const char *expiration, vk_error *err)
{
    vk_aws_keys_set(keys, access, secret, token);
    keys->expires_ms = vk_aws_time_ms(expiration);
    return (keys->access_key && keys->secret_key) ||
           vk_fail(err, VK_DENIED, "the reply holds no keys");
}

/* A new identity takes the place of one whose keys have expired. */
static kept_keys *place_of(const char *identity, int64_t now_ms)
{
    kept_keys *spare = NULL;
    VK_EACH (each, &kept) {
        if (strcmp(each->identity, identity) == 0) return each;
        if (each->keys.expires_ms <= now_ms) spare = each;
    }
    if (!spare) {
        VK_PUSH(&kept, (kept_keys){0});
        spare = &VK_LAST(&kept);
    }
    free(spare->identity);
    vk_aws_keys_free(&spare->keys);
    *spare = (kept_keys){vk_strdup(identity)};
    return spare;
}

bool vk_aws_keys_renew(const char *identity, vk_aws_fetcher *fetch, const void *user,
                       vk_aws_keys *out, vk_error *err)
{
    pthread_mutex_lock(&lock);
    int64_t now_ms = vk_wall_ms();
    kept_keys *place = place_of(identity, now_ms);
    vk_aws_keys *keys = &place->keys;
    bool fetched = false;
    if (now_ms >= place->renew_ms || now_ms >= keys->expires_ms) {
        vk_aws_keys fresh = {0};
        fetched = fetch(user, &fresh, err);
        vk_aws_keys_free(fetched ? keys : &fresh);
        if (fetched) *keys = fresh;
        place->renew_ms =
            VK_MAX(keys->expires_ms - RENEW_BEFORE_MS, now_ms + (keys->expires_ms - now_ms) / 2);
    }
    bool ok = fetched || now_ms < keys->expires_ms;
    if (ok) vk_aws_keys_set(out, keys->access_key, keys->secret_key, keys->session_token);
    pthread_mutex_unlock(&lock);
    return ok;
}
