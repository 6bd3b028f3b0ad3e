/* Any bytes parse or fail cleanly, and whatever parses survives being written and read again.
 * The same bytes serve as a command line, a URL, a umask and a value with references. */
#include "base/conf/options.h"
#include "base/conf/properties.h"
#include "base/text/url.h"
#include "fs/hadoop_conf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const vk_conf *conf)
{
    vk_buf text = {0};
    vk_conf again = {0};
    vk_error err;
    vk_properties_write(conf, &text);
    VK_ASSERT(vk_properties_parse(vk_buf_bytes(&text), &again, &err));
    VK_ASSERT(again.entries.count == conf->entries.count);
    VK_STRMAP_EACH (entry, &conf->entries) {
        const char *value = vk_conf_get(&again, entry->key);
        VK_ASSERT(value && strcmp(value, entry->value) == 0);
    }
    vk_conf_free(&again);
    vk_buf_free(&text);
}

static void parse_as_command_line(const char *line)
{
    static const vk_option options[] = {VK_SETTINGS_OPTIONS, {"--verbose"}, {0}};
    vk_strings words = {0};
    vk_args args = {0};
    vk_error err;
    if (vk_split_words(line, &words, &err))
        vk_args_parse(options, false, words.count, words.items, &args, &err);
    vk_args_free(&args);
    vk_strings_free(&words);
}

static void parse_as_value(const char *text)
{
    vk_url url = vk_url_parse(text);
    VK_ASSERT(url.host.size <= url.address.size && url.address.size <= url.authority.size);
    VK_ASSERT(url.path == (const char *)url.authority.data + url.authority.size);
    vk_setting_covering(text);

    vk_conf conf = {0};
    vk_conf_set(&conf, "a", text);
    vk_conf_set(&conf, vk_settings[VK_SET_MASTER].key, "${a}");
    vk_conf_set(&conf, vk_settings[VK_SET_UMASK].key, text);
    vk_conf_validate(&conf, &(vk_error){0});
    mode_t mask;
    VK_ASSERT(!vk_hadoop_umask(&conf, &mask, &(vk_error){0}) || mask <= 0777);
    vk_conf_free(&conf);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_conf conf = {0};
    vk_error err;
    if (vk_properties_parse((vk_bytes){data, size}, &conf, &err)) check_round_trip(&conf);
    vk_conf_free(&conf);

    char *line = vk_strndup((const char *)data, size);
    parse_as_command_line(line);
    parse_as_value(line);
    free(line);
    return 0;
}
