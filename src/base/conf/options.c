#include "base/conf/options.h"

#include "base/conf/properties.h"
#include "base/text/spelling.h"
#include "base/text/text.h"

#include <inttypes.h>

static const vk_option *find_option(const vk_option *options, const char *name)
{
    for (const vk_option *option = options; option && option->name; option++)
        if (strcmp(option->name, name) == 0 || (option->alias && strcmp(option->alias, name) == 0))
            return option;
    return NULL;
}

static bool fail_unknown(const vk_option *options, const char *name, vk_error *err)
{
    vk_spelling spelling = {.word = name};
    for (const vk_option *option = options; option && option->name; option++)
        vk_spelling_offer(&spelling, option->name);
    if (!spelling.nearest) return vk_fail(err, VK_INVALID, "unknown option %s", name);
    return vk_fail(err, VK_INVALID, "unknown option %s; did you mean %s?", name, spelling.nearest);
}

/* Takes the option at `*at`, and moves `*at` to the last word that it used. */
static bool take_option(const vk_option *options, size_t count, char *const *words, size_t *at,
                        vk_args *args, vk_error *err)
{
    const char *word = words[*at];
    const char *equals = word[1] == '-' ? strchr(word, '=') : NULL;
    char *name = vk_strndup(word, equals ? (size_t)(equals - word) : strlen(word));
    const vk_option *option = find_option(options, name);
    bool ok = true;

    if (!option && (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0))
        args->wants_help = true;
    else if (!option)
        ok = fail_unknown(options, name, err);
    else if (!option->value && equals)
        ok = vk_fail(err, VK_INVALID, "%s takes no value", name);
    else if (!option->value)
        VK_PUSH(&args->options, (vk_given_option){option, "true"});
    else if (equals || *at + 1 < count)
        VK_PUSH(&args->options, (vk_given_option){option, equals ? equals + 1 : words[++*at]});
    else
        ok = vk_fail(err, VK_INVALID, "%s needs a value: %s %s", name, name, option->value);
    free(name);
    return ok;
}

bool vk_args_parse(const vk_option *options, bool passes_arguments, size_t count,
                   char *const *words, vk_args *args, vk_error *err)
{
    *args = (vk_args){0};
    bool options_ended = false;
    for (size_t at = 0; at < count; at++) {
        const char *word = words[at];
        if (options_ended || word[0] != '-' || !word[1]) {
            VK_PUSH(&args->operands, word);
            options_ended |= passes_arguments;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!take_option(options, count, words, &at, args, err)) {
            return false;
        }
    }
    return true;
}

void vk_args_free(vk_args *args)
{
    VK_VEC_FREE(&args->options);
    VK_VEC_FREE(&args->operands);
}

bool vk_split_words(const char *line, vk_strings *out, vk_error *err)
{
    static const char blanks[] = " \t\r\n";
    for (line += strspn(line, blanks); *line; line += strspn(line, blanks)) {
        vk_buf word = {0};
        char quote = 0;
        for (; *line && (quote || !strchr(blanks, *line)); line++) {
            bool escapes = *line == '\\' && line[1] && quote != '\'' &&
                           (!quote || line[1] == '"' || line[1] == '\\');
            if (escapes && *++line == '\n') continue;
            if (!escapes && (quote ? *line == quote : *line == '"' || *line == '\''))
                quote = quote ? '\0' : *line;
            else
                vk_buf_put_u8(&word, (uint8_t)*line);
        }
        VK_PUSH(out, vk_buf_take_text(&word));
        if (quote) return vk_fail(err, VK_INVALID, "a %c is never closed", quote);
    }
    return true;
}

const char *vk_args_get(const vk_args *args, const char *name)
{
    const char *value = NULL;
    VK_EACH (given, &args->options)
        if (strcmp(given->option->name, name) == 0) value = given->value;
    return value;
}

bool vk_args_int(const vk_args *args, const char *name, int64_t min, int64_t max, int64_t *value,
                 vk_error *err)
{
    const char *text = vk_args_get(args, name);
    if (!text || (vk_parse_int(text, value) && *value >= min && *value <= max)) return true;
    return vk_fail(err, VK_INVALID,
                   "%s is \"%s\"; expected a whole number from %" PRId64 " to %" PRId64, name, text,
                   min, max);
}

static void read_environment(vk_conf *conf)
{
    static const struct {
        const char *variable;
        vk_setting_id id;
    } sources[] = {
        {"MASTER", VK_SET_MASTER},
        {"DEPLOY_MODE", VK_SET_DEPLOY_MODE},
        {"SPARK_DRIVER_MEMORY", VK_SET_DRIVER_MEMORY},
        {"SPARK_EXECUTOR_MEMORY", VK_SET_EXECUTOR_MEMORY},
        {"SPARK_EXECUTOR_CORES", VK_SET_EXECUTOR_CORES},
    };
    for (size_t i = 0; i < VK_COUNT(sources); i++) {
        const char *value = getenv(sources[i].variable);
        if (value && *value) vk_conf_set(conf, vk_settings[sources[i].id].key, value);
    }
}

static bool read_files(const vk_args *args, vk_conf *conf, vk_error *err)
{
    const char *file = vk_args_get(args, "--properties-file");
    bool with_defaults = !file || vk_args_get(args, "--load-spark-defaults");
    if (with_defaults && !vk_properties_load_defaults(conf, err)) return false;
    return !file || vk_properties_load(file, conf, err);
}

static bool read_conf_options(const vk_args *args, vk_conf *conf, vk_error *err)
{
    VK_EACH (given, &args->options) {
        if (strcmp(given->option->name, "--conf") != 0) continue;
        const char *equals = strchr(given->value, '=');
        if (!equals)
            return vk_fail(err, VK_INVALID, "--conf is \"%s\"; expected KEY=VALUE", given->value);
        char *key = vk_strndup(given->value, (size_t)(equals - given->value));
        if (vk_properties_admit(key, "--conf")) vk_conf_set(conf, key, equals + 1);
        free(key);
    }
    return true;
}

static bool read_keyed_options(const vk_args *args, vk_conf *conf, vk_error *err)
{
    VK_EACH (given, &args->options) {
        if (!given->option->key) continue;
        const vk_setting *setting = vk_setting_find(given->option->key);
        vk_setting_value value;
        if (setting && !strstr(given->value, "${") &&
            !vk_setting_parse(setting, given->value, &value, err))
            return vk_error_wrap(err, "%s", given->option->name);
        vk_conf_set(conf, given->option->key, given->value);
    }
    return true;
}

bool vk_args_conf(const vk_args *args, vk_conf *conf, vk_error *err)
{
    read_environment(conf);
    return read_files(args, conf, err) && read_conf_options(args, conf, err) &&
           read_keyed_options(args, conf, err) && vk_conf_validate(conf, err);
}
