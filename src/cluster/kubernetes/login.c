#include "cluster/kubernetes/login.h"

#include "base/io/file.h"
#include "base/os/process.h"
#include "base/text/base64.h"
#include "cluster/kubernetes/pod.h"

#include <fcntl.h>
#include <unistd.h>

enum { TIMEOUT_MS = 5 * 60 * 1000, AUTHORITY_LIMIT = 1 << 20 };

static bool put_cluster(vk_json_writer *json, const vk_kube_plug_in *plug_in, vk_error *err)
{
    static const char *const copied[] = {"server", "tls-server-name", "insecure-skip-tls-verify",
                                         "proxy-url", "disable-compression"};
    vk_json_begin_object(json, "cluster");
    for (size_t i = 0; i < VK_COUNT(copied); i++) {
        const vk_json *value = vk_json_get(plug_in->cluster, copied[i]);
        if (value) vk_json_put_tree(json, copied[i], value);
    }
    VK_JSON_EACH (each, vk_json_get(plug_in->cluster, "extensions"))
        if (vk_kube_says(each, "name", "client.authentication.k8s.io/exec") &&
            vk_json_get(each, "extension"))
            vk_json_put_tree(json, "config", vk_json_get(each, "extension"));

    vk_buf authority = {0}, encoded = {0};
    const vk_http_client_options *tls = plug_in->tls;
    bool ok = !tls->ca_file || vk_file_read(tls->ca_file, AUTHORITY_LIMIT, &authority, err);
    if (tls->ca_pem) vk_buf_puts(&authority, tls->ca_pem);
    vk_base64_encode(vk_buf_bytes(&authority), &encoded);
    if (authority.size) vk_json_put_text(json, "certificate-authority-data", vk_buf_text(&encoded));
    vk_json_end_object(json);
    vk_buf_free(&authority);
    vk_buf_free(&encoded);
    return ok;
}

static bool add_exec_info(const vk_kube_plug_in *plug_in, bool interactive, vk_strings *env,
                          vk_error *err)
{
    vk_buf text = {0};
    vk_buf_puts(&text, "KUBERNETES_EXEC_INFO=");
    vk_json_writer *json = &(vk_json_writer){&text};
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "kind", "ExecCredential");
    vk_json_put_text(json, "apiVersion", vk_json_text(plug_in->exec, "apiVersion", ""));
    vk_json_begin_object(json, "spec");
    vk_json_put_bool(json, "interactive", interactive);
    bool ok = !vk_json_bool(plug_in->exec, "provideClusterInfo", false) ||
              put_cluster(json, plug_in, err);
    vk_json_end_object(json);
    vk_json_end_object(json);
    VK_PUSH(env, vk_buf_take_text(&text));
    return ok;
}

static bool run(const vk_kube_plug_in *plug_in, bool interactive, const vk_strings *env,
                vk_buf *credential, vk_error *err)
{
    VK_VEC(const char *) argv = {0};
    VK_PUSH(&argv, plug_in->command);
    VK_JSON_EACH (word, vk_json_get(plug_in->exec, "args"))
        VK_PUSH(&argv, vk_json_as_text(word, ""));
    VK_PUSH(&argv, NULL);
    int terminal = interactive ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, VK_PASSED_FD) : -1;
    vk_process_options options = {argv.items, (const char *const *)env->items,
                                  .stdin_fd = VK_MAX(terminal, 0), .stderr_fd = STDERR_FILENO,
                                  .in_our_group = interactive};
    bool ok = vk_process_run(&options, TIMEOUT_MS, credential, err);
    if (terminal >= 0) close(terminal);
    VK_VEC_FREE(&argv);
    const char *hint = vk_json_text(plug_in->exec, "installHint", NULL);
    if (!ok && hint && err->code == VK_NOT_FOUND) vk_error_wrap(err, "%s", hint);
    return ok;
}

bool vk_kube_log_in(const vk_kube_plug_in *plug_in, vk_buf *credential, vk_error *err)
{
    /* A process in the background would be stopped for reading the terminal. */
    bool interactive = !vk_kube_says(plug_in->exec, "interactiveMode", "Never") &&
                       tcgetpgrp(STDIN_FILENO) == getpgrp();
    if (!interactive && vk_kube_says(plug_in->exec, "interactiveMode", "Always"))
        return vk_fail(err, VK_INVALID, "its interactiveMode is Always, but there is no terminal");
    vk_strings env = {0};
    VK_JSON_EACH (pair, vk_json_get(plug_in->exec, "env"))
        VK_PUSH(&env, vk_format("%s=%s", vk_json_text(pair, "name", ""),
                                vk_json_text(pair, "value", "")));
    bool ok = add_exec_info(plug_in, interactive, &env, err);
    VK_PUSH(&env, NULL);
    ok = ok && run(plug_in, interactive, &env, credential, err);
    vk_strings_free(&env);
    return ok;
}
