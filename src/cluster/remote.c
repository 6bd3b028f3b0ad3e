#include "cluster/remote.h"

#include "base/conf/properties.h"
#include "base/text/json.h"
#include "net/key.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { TOKEN_SIZE = 12, LOG_TAIL = 500, REFUSAL_LIMIT = 16 << 10 };

vk_label vk_remote_token(void)
{
    vk_key random = vk_key_random();
    vk_label token = {0};
    memcpy(token.text, vk_key_to_hex(&random).text, TOKEN_SIZE);
    return token;
}

const char *vk_remote_command(const vk_conf *conf, const char *usual)
{
    const char *chosen = vk_conf_text(conf, VK_SET_CLUSTER_COMMAND);
    return chosen ? chosen : usual ? usual : "vonk";
}

vk_executor_demand vk_remote_driver_shape(const vk_conf *conf)
{
    return (vk_executor_demand){.cores = (uint32_t)vk_conf_int(conf, VK_SET_DRIVER_CORES)};
}

vk_exit vk_remote_exit(int code)
{
    bool by_signal = code > VK_SHELL_SIGNAL_BASE && code < VK_SHELL_SIGNAL_BASE + NSIG;
    return by_signal ? (vk_exit){-1, code - VK_SHELL_SIGNAL_BASE} : (vk_exit){code, 0};
}

void vk_remote_log_tail(int fd, vk_buf *out)
{
    uint8_t tail[LOG_TAIL];
    ssize_t got = pread(fd, tail, sizeof tail, VK_MAX(lseek(fd, 0, SEEK_END) - LOG_TAIL, 0));
    vk_bytes words = vk_trim((vk_bytes){tail, (size_t)VK_MAX(got, 0)});
    vk_buf_put(out, words.data, words.size);
}

const char *vk_remote_refusal(vk_http_reply *reply)
{
    vk_error ignored;
    for (ssize_t got = 1; reply->stream && got > 0 && reply->body.size < REFUSAL_LIMIT;) {
        got = reply->stream->read(reply->stream, vk_buf_reserve(&reply->body, REFUSAL_LIMIT),
                                  REFUSAL_LIMIT, &ignored);
        reply->body.size += (size_t)VK_MAX(got, 0);
    }
    return vk_buf_text(&reply->body);
}

static bool is_utf8(const char *text)
{
    vk_bytes rest = vk_bytes_of(text);
    for (size_t length; rest.size && (length = vk_utf8_length(rest)); rest.size -= length)
        rest.data += length;
    return !rest.size;
}

bool vk_remote_check_unicode(const vk_submission *submission, vk_error *err)
{
    static const char problem[] = "is not UTF-8, as this cluster manager needs it to be";
    if (!is_utf8(submission->program))
        return vk_fail(err, VK_INVALID, "the program's path %s", problem);
    for (size_t i = 0; i < submission->argument_count; i++)
        if (!is_utf8(submission->arguments[i]))
            return vk_fail(err, VK_INVALID, "the program's argument %zu %s", i + 1, problem);
    VK_STRMAP_EACH (entry, &submission->conf->entries)
        if (!is_utf8(entry->key) || !is_utf8(entry->value))
            return vk_fail(err, VK_INVALID, "%s %s", entry->key, problem);
    return true;
}

void vk_remote_driver_conf(const vk_submission *submission, vk_conf *conf)
{
    vk_conf_merge(conf, submission->conf);
    vk_conf_set(conf, vk_settings[VK_SET_DEPLOY_MODE].key, "client");
}

void vk_remote_driver_command(const vk_submission *submission, const char *vonk_path,
                              const char *settings, const char *program, vk_strings *out)
{
    char *running = vonk_path ? NULL : realpath("/proc/self/exe", NULL);
    VK_PUSH(out, vk_strdup(vk_remote_command(submission->conf, vonk_path ? vonk_path : running)));
    free(running);
    VK_PUSH(out, vk_strdup("submit"));
    VK_PUSH(out, vk_strdup("--deployed"));
    VK_PUSH(out, vk_format("--properties-file=%s", settings));
    if (submission->proxy_user) VK_PUSH(out, vk_format("--proxy-user=%s", submission->proxy_user));
    VK_PUSH(out, vk_strdup("--"));
    VK_PUSH(out, vk_strdup(program));
    for (size_t i = 0; i < submission->argument_count; i++)
        VK_PUSH(out, vk_strdup(submission->arguments[i]));
}

/* The shell expands nothing under a quoted end mark, and no setting can pass for that mark, since
 * each is one line with an equals sign. */
void vk_remote_driver_script(const vk_conf *conf, vk_buf *out)
{
    vk_buf_puts(out, "#!/bin/sh\nexec \"$@\" 3<<'END'\n");
    vk_properties_write(conf, out);
    vk_buf_puts(out, "END\n");
}
