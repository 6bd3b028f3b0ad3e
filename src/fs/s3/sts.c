#include "fs/s3/sts.h"

#include "base/io/file.h"
#include "base/os/clock.h"
#include "base/text/text.h"
#include "base/text/xml.h"
#include "fs/environment.h"
#include "fs/remote.h"
#include "fs/s3/signature.h"

#include <ctype.h>

typedef struct sts_call {
    const vk_aws_scope *scope;
    const char *action, *role, *session;
    const char *extras[7]; /* Name, value..., as for vk_url_add_query. */
    const vk_aws_keys *caller;
    const char *token_file; /* In place of an caller. */

    char *root, *path; /* Of the service's URL. */
    const char *region;
    vk_buf form;
} sts_call;

char *vk_aws_host(const char *service, const char *region)
{
    return vk_format("%s.%s.amazonaws.com%s", service, region,
                     vk_starts_with(region, "cn-") ? ".cn" : "");
}

/* What is meant for a server of the user's own never goes to Amazon by default. */
static void locate(sts_call *self)
{
    const vk_aws_scope *scope = self->scope;
    const char *endpoint = vk_conf_filled(scope->conf, VK_SET_S3_STS_ENDPOINT);
    if (!endpoint) endpoint = vk_env_or_drivers(scope->conf, "AWS_ENDPOINT_URL_STS");
    if (!endpoint) endpoint = scope->server;
    self->region = vk_conf_filled(scope->conf, VK_SET_S3_STS_REGION);
    if (!self->region)
        self->region =
            endpoint && strstr(endpoint, "sts.amazonaws.com") ? "us-east-1" : scope->region;
    char *amazon = vk_aws_host("sts", self->region);
    if (!endpoint) endpoint = amazon;
    vk_url url = vk_url_parse(endpoint);
    self->root = vk_format("%s%.*s", url.scheme.size ? "" : "https://", (int)(url.path - endpoint),
                           endpoint);
    self->path = vk_strdup(*url.path ? url.path : "/");
    free(amazon);
}

static bool add_token(const char *file, vk_buf *form, vk_error *err)
{
    vk_buf text = {0};
    bool ok = vk_file_read(file, VK_AWS_MAX_TOKEN_BYTES, &text, err) ||
              vk_error_wrap(err, VK_AWS_TOKEN_FILE);
    vk_bytes trimmed = vk_trim(vk_bytes_of(vk_buf_text(&text)));
    char *token = vk_strndup((const char *)trimmed.data, trimmed.size);
    vk_url_add_query(form, (const char *[]){"WebIdentityToken", token, NULL});
    free(token);
    vk_buf_free(&text);
    return ok;
}

/* VK_IO means that another try may help. */
static bool explain(int status, const vk_xml *reply, vk_error *err)
{
    const vk_xml *error = vk_xml_child(reply, "Error") ? vk_xml_child(reply, "Error") : reply;
    const char *code = vk_xml_child_text(error, "Code");
    const char *message = vk_xml_child_text(error, "Message");
    bool passing = vk_http_is_passing(status) || (status == 200 && !reply) ||
                   (code && (vk_starts_with(code, "Throttling") ||
                             strcmp(code, "IDPCommunicationError") == 0));
    return vk_fail(err, passing ? VK_IO : VK_DENIED, "%s: %s (HTTP status %d)",
                   code ? code : "no keys", message ? message : "no reason given", status);
}

static bool read_answer(const vk_http_reply *reply, vk_aws_keys *out, vk_error *err)
{
    vk_xml *root = vk_xml_parse(vk_trim(vk_buf_bytes(&reply->body)), "the reply", err);
    const vk_xml *keys = NULL;
    for (const vk_xml *part = root ? root->children : NULL; part && !keys; part = part->next)
        keys = vk_xml_child(part, "Credentials");
    bool ok = keys ? vk_aws_keys_receive(out, vk_xml_child_text(keys, "AccessKeyId"),
                                         vk_xml_child_text(keys, "SecretAccessKey"),
                                         vk_xml_child_text(keys, "SessionToken"),
                                         vk_xml_child_text(keys, "Expiration"), err)
                   : explain(reply->status, root, err);
    vk_xml_free(root);
    return ok;
}

static bool ask_once(const sts_call *self, vk_bytes form, vk_http_client *client, vk_aws_keys *out,
                     vk_error *err)
{
    vk_aws_request plain = {
        .service = "sts",
        .method = "POST",
        .host = (const char *)vk_url_parse(self->root).address.data,
        .region = self->region,
        .path = self->path,
        .query = "",
        .body = form,
        .signs_body = true,
        .now_ms = vk_wall_ms() + self->scope->skew_ms,
    };
    vk_strings headers = {0};
    VK_PUSH(&headers, vk_strdup("content-type:application/x-www-form-urlencoded"));
    bool ok = !self->caller || vk_aws_sign(&plain, self->caller, &headers, err);
    VK_PUSH(&headers, NULL);
    char *url = vk_format("%s%s", self->root, self->path);
    vk_http_request request = {"POST", url, (const char *const *)headers.items, form,
                               vk_conf_int(self->scope->conf, VK_SET_S3_TIMEOUT)};
    vk_http_reply reply = {0};
    ok = ok && vk_http_fetch(client, &request, &reply, err) && read_answer(&reply, out, err);
    vk_http_reply_free(&reply);
    vk_strings_free(&headers);
    free(url);
    return ok;
}

/* The token's file is read each time, since whoever made it replaces it before it expires. */
static bool fetch_role(const void *user, vk_aws_keys *out, vk_error *err)
{
    const sts_call *self = user;
    vk_retries retries = {vk_conf_int(self->scope->conf, VK_SET_S3_RETRIES)};
    vk_lease lease = {0};
    vk_buf form = {0};
    vk_buf_put(&form, self->form.data, self->form.size);
    bool ok = (!self->token_file || add_token(self->token_file, &form, err)) &&
              vk_lease_take(&lease, false, self->scope->ca_file, err);
    while (ok && !ask_once(self, vk_buf_bytes(&form), lease.client, out, err))
        ok = vk_is_transient(err) && vk_try_again(&retries, lease.client, err);
    vk_lease_return(&lease);
    vk_buf_free(&form);
    return ok;
}

/* The user's name, within what a session's name may hold. */
static char *default_session(const vk_conf *conf)
{
    char *name = vk_hadoop_user(conf);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("_+=,.@", *at)) *at = '-';
    return name;
}

static bool ask(sts_call *self, vk_aws_keys *out, vk_error *err)
{
    char *session = self->session ? vk_strdup(self->session) : default_session(self->scope->conf);
    vk_url_add_query(&self->form,
                     (const char *[]){"Action", self->action, "Version", "2011-06-15", "RoleArn",
                                      self->role, "RoleSessionName", session, NULL});
    vk_url_add_query(&self->form, self->extras);
    locate(self);
    char *identity = vk_format("%s%s %s %s", self->root, self->path, vk_buf_text(&self->form),
                               self->caller ? self->caller->access_key : self->token_file);
    vk_error cause;
    bool ok = vk_aws_keys_renew(identity, fetch_role, self, out, &cause) ||
              vk_fail(err, VK_DENIED, "cannot assume the role %s at %s: %s",
                      self->role ? self->role : "of the token", vk_url_show(self->root).text,
                      cause.message);
    free(identity);
    free(session);
    free(self->root);
    free(self->path);
    vk_buf_free(&self->form);
    return ok;
}

bool vk_sts_assume_role(const vk_aws_scope *scope, const vk_aws_role *role,
                        const vk_aws_keys *caller, vk_aws_keys *out, vk_error *err)
{
    sts_call self = {
        .scope = scope,
        .action = "AssumeRole",
        .role = role->arn,
        .session = role->session,
        .extras = {"DurationSeconds", role->seconds, "ExternalId", role->external_id, "Policy",
                   role->policy},
        .caller = caller,
    };
    return ask(&self, out, err);
}

bool vk_sts_web_identity(const vk_aws_scope *scope, vk_aws_keys *out, vk_error *err)
{
    sts_call self = {
        .scope = scope,
        .action = "AssumeRoleWithWebIdentity",
        .role = vk_env_or_drivers(scope->conf, "AWS_ROLE_ARN"),
        .session = vk_env_or_drivers(scope->conf, "AWS_ROLE_SESSION_NAME"),
        .token_file = vk_env_or_drivers(scope->conf, VK_AWS_TOKEN_FILE),
    };
    return ask(&self, out, err);
}
