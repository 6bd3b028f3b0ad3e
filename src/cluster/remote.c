#include "cluster/remote.h"

#include "base/properties.h"
#include "net/key.h"

#include <stdio.h>

enum { TOKEN_SIZE = 12, LEAST_OVERHEAD_MIB = 384 };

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

int64_t vk_remote_memory_mib(const vk_conf *conf, int64_t bytes, vk_setting_id overhead,
                             double factor)
{
    int64_t mib = (bytes + VK_MIB - 1) / VK_MIB;
    int64_t margin = vk_conf_has(conf, overhead)
                         ? vk_conf_int(conf, overhead) / VK_MIB
                         : VK_MAX((int64_t)((double)mib * factor), LEAST_OVERHEAD_MIB);
    if (overhead == VK_SET_EXECUTOR_OVERHEAD)
        margin += vk_conf_int(conf, VK_SET_EXECUTOR_PYTHON_MEMORY) / VK_MIB;
    return mib + margin;
}

bool vk_remote_check_unsupervised(const vk_submission *submission, vk_error *err)
{
    return !vk_conf_bool(submission->conf, VK_SET_SUPERVISE) ||
           vk_fail(err, VK_UNSUPPORTED, "--supervise is not available with the master %s",
                   submission->master);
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
