#include "fs/s3/credential_process.h"

#include "base/conf/options.h"
#include "base/os/process.h"
#include "base/text/json.h"

enum { TIMEOUT_MS = 2 * 60 * 1000 }; /* It may wait for a touch on a hardware key. */

/* No error quotes the output, which holds secrets. */
static bool read_keys(vk_bytes output, vk_aws_keys *out, vk_error *err)
{
    vk_arena arena = {0};
    const vk_json *json = vk_json_parse(output, &arena, &(vk_error){0});
    const char *expiration = vk_json_text(json, "Expiration", NULL);
    bool ok = (vk_json_int(json, "Version", 0) == 1 ||
               vk_fail(err, VK_DENIED, "it did not print JSON with \"Version\": 1")) &&
              vk_aws_keys_receive(out, vk_json_text(json, "AccessKeyId", NULL),
                                  vk_json_text(json, "SecretAccessKey", NULL),
                                  vk_json_text(json, "SessionToken", NULL), expiration, err);
    if (!expiration) out->expires_ms = INT64_MAX;
    vk_arena_free(&arena);
    return ok;
}

static bool run_command(const void *command, vk_aws_keys *out, vk_error *err)
{
    vk_strings words = {0};
    vk_buf output = {0};
    bool ok = vk_split_words(command, &words, err) &&
              (words.count || vk_fail(err, VK_INVALID, "it names no program"));
    VK_PUSH(&words, NULL);
    vk_process_options options = {(const char *const *)words.items};
    ok = ok && vk_process_run(&options, TIMEOUT_MS, &output, err) &&
         read_keys(vk_buf_bytes(&output), out, err);
    vk_buf_free(&output);
    vk_strings_free(&words);
    return ok;
}

bool vk_aws_process_keys(const char *command, vk_aws_keys *out, vk_error *err)
{
    vk_error cause;
    return vk_aws_keys_renew(command, run_command, command, out, &cause) ||
           vk_fail(err, VK_DENIED, "the AWS profile's credential_process gave no keys: %s",
                   cause.message);
}
