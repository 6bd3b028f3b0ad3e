/* Any bytes parse or fail cleanly, and whatever parses survives being written and read again. */
#include "base/conf/options.h"
#include "base/conf/properties.h"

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_conf conf = {0};
    vk_error err;
    if (vk_properties_parse((vk_bytes){data, size}, &conf, &err)) check_round_trip(&conf);
    vk_conf_free(&conf);

    char *line = vk_strndup((const char *)data, size);
    parse_as_command_line(line);
    free(line);
    return 0;
}
