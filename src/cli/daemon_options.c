#include "cli/daemon_options.h"

#include "base/conf/advice.h"
#include "base/log.h"
#include "base/text/text.h"

#include <inttypes.h>

const char *vk_option_or_variable(const vk_args *args, const char *option, const char *variable)
{
    const char *value = vk_args_get(args, option);
    if (value) return value;
    value = getenv(variable);
    return value && *value ? value : NULL;
}

bool vk_option_or_variable_int(const vk_args *args, const char *option, const char *variable,
                               int64_t min, int64_t max, int64_t *value, vk_error *err)
{
    const char *text = vk_option_or_variable(args, option, variable);
    return !text || (vk_parse_int(text, value) && *value >= min && *value <= max) ||
           vk_fail(err, VK_INVALID,
                   "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                   vk_args_get(args, option) ? option : variable, min, max, text);
}

bool vk_option_or_variable_host(const vk_args *args, const char *variable, vk_endpoint *value,
                                vk_error *err)
{
    const char *text = vk_option_or_variable(args, "--host", variable);
    return !text || vk_host_read(text, value, err) ||
           vk_error_wrap(err, "%s", vk_args_get(args, "--host") ? "--host" : variable);
}

static bool add_java_properties(const char *variable, vk_conf *conf, vk_error *err)
{
    const char *line = getenv(variable);
    vk_strings words = {0};
    bool ok = !line || vk_split_words(line, &words, err) || vk_error_wrap(err, "%s", variable);
    VK_EACH (word, &words) {
        char *equals = strchr(*word, '=');
        if (!equals || !(vk_starts_with(*word, "-Dspark.") || vk_starts_with(*word, "-Dvonk.")))
            continue;
        *equals = 0;
        vk_conf_set(conf, *word + strlen("-D"), equals + 1);
    }
    vk_strings_free(&words);
    return ok;
}

bool vk_daemon_conf(const vk_args *args, const char *opts_variable, const char *ui_port_variable,
                    vk_setting_id ui_port, vk_conf *conf, vk_error *err)
{
    const char *port = getenv(ui_port_variable);
    if (port && *port) vk_conf_set(conf, vk_settings[ui_port].key, port);
    vk_conf given = {0};
    bool ok = add_java_properties("SPARK_DAEMON_JAVA_OPTS", conf, err) &&
              add_java_properties(opts_variable, conf, err) && vk_args_conf(args, &given, err);
    vk_conf_merge(conf, &given);
    vk_conf_free(&given);
    vk_log_set_level(VK_LOG_INFO);
    return ok && vk_conf_settle(conf, VK_FOR_DAEMON, err);
}
