#include "fs/s3/machine_role.h"

#include "base/io/file.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "fs/environment.h"
#include "net/address.h"
#include "net/http_client.h"

#include <strings.h>

enum { USUAL_TIMEOUT_MS = 2000, ROLE_RETRIES = 2 };

#define INSTANCE_METADATA "http://169.254.169.254"
#define CONTAINER_METADATA "http://169.254.170.2"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define ROLES "/latest/meta-data/iam/security-credentials/"

/* The variable is that of Amazon's libraries, and counts seconds. */
static int64_t timeout_ms(void)
{
    const char *given = vk_env("AWS_METADATA_SERVICE_TIMEOUT");
    int64_t ms;
    return given && vk_parse_time(given, 1000, &ms) && ms > 0 ? ms : USUAL_TIMEOUT_MS;
}

/* Takes `url` and `header`. The caller frees the trimmed body; NULL is a failure. */
static char *ask(vk_http_client *client, const char *method, char *url, char *header, vk_error *err)
{
    vk_http_request request = {method, url, (const char *const[]){header, NULL},
                               .idle_timeout_ms = timeout_ms(), .retries = ROLE_RETRIES};
    vk_http_reply reply;
    char *body = NULL;
    if (vk_http_fetch(client, &request, &reply, err)) {
        vk_bytes text = vk_trim(vk_buf_bytes(&reply.body));
        if (reply.status == 200 && text.size)
            body = vk_strndup((const char *)text.data, text.size);
        else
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
    const char *disabled = vk_env("AWS_EC2_METADATA_DISABLED");
    if (disabled && strcasecmp(disabled, "true") == 0) {
        vk_fail(err, VK_DENIED, "AWS_EC2_METADATA_DISABLED is true");
        return NULL;
    }
    const char *named = vk_env("AWS_EC2_METADATA_SERVICE_ENDPOINT");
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

bool vk_aws_container_has_role(void)
{
    return vk_env(FULL_URI) || vk_env(RELATIVE_URI);
}

/* As in Amazon's libraries, a token and keys travel in the clear only within the machine. */
static bool check_container_url(const char *url, vk_error *err)
{
    static const char *const agents[] = {"169.254.170.2", "169.254.170.23", "[fd00:ec2::23]"};
    char *host = vk_text_of(vk_url_parse(url).host);
    bool ok = vk_url_has_scheme(url, "https") || vk_host_is_loopback(host);
    for (size_t i = 0; i < VK_COUNT(agents); i++) ok = ok || strcmp(host, agents[i]) == 0;
    free(host);
    return ok ||
           vk_fail(err, VK_DENIED, "%s must use HTTPS, or name loopback or the agent of ECS or EKS",
                   vk_url_show(url).text);
}

/* Takes `url`. */
static char *ask_container(vk_http_client *client, char *url, vk_error *err)
{
    const char *file = vk_env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *given = vk_env("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    vk_buf token = {0};
    char *document = NULL;
    if (!file && given) vk_buf_puts(&token, given);
    if (check_container_url(url, err) &&
        (!file || vk_file_read(file, VK_AWS_MAX_TOKEN_BYTES, &token, err))) {
        vk_bytes text = vk_trim(vk_bytes_of(vk_buf_text(&token)));
        document = ask(client, "GET", vk_strdup(url),
                       vk_format("Authorization: %.*s", (int)text.size, text.data), err);
    }
    vk_buf_free(&token);
    free(url);
    return document;
}

static bool fetch_role(const void *unused, vk_aws_keys *out, vk_error *err)
{
    (void)unused;
    vk_http_client_options options = {.no_proxy = true, .connect_timeout_ms = timeout_ms()};
    vk_http_client *client = vk_http_client_new(&options, err);
    if (!client) return false;
    const char *full = vk_env(FULL_URI);
    const char *relative = vk_env(RELATIVE_URI);
    char *document = relative
                         ? ask_container(client, vk_format(CONTAINER_METADATA "%s", relative), err)
                     : full ? ask_container(client, vk_strdup(full), err)
                            : ask_instance(client, err);
    vk_http_client_free(client);
    vk_arena arena = {0};
    const vk_json *json = document ? vk_json_parse(vk_bytes_of(document), &arena, err) : NULL;
    bool ok = json && vk_aws_keys_receive(out, vk_json_text(json, "AccessKeyId", NULL),
                                          vk_json_text(json, "SecretAccessKey", NULL),
                                          vk_json_text(json, "Token", NULL),
                                          vk_json_text(json, "Expiration", NULL), err);
    vk_arena_free(&arena);
    free(document);
    return ok;
}

bool vk_aws_machine_role(vk_aws_keys *out, vk_error *err)
{
    vk_error cause;
    return vk_aws_keys_renew("the machine", fetch_role, NULL, out, &cause) ||
           vk_fail(err, VK_DENIED, "cannot get the role's credentials: %s", cause.message);
}
