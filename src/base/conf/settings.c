#include "base/conf/settings.h"

#include "base/text/glob.h"
#include "base/text/text.h"

#include <strings.h>

const vk_setting vk_settings[VK_SETTING_COUNT] = {
#define VK_SETTING(name, key, type, fallback, rule, help) \
    {key, VK_TYPE_##type, fallback, rule, help},
#include "base/settings/all.def"
#undef VK_SETTING
};

const vk_setting *vk_setting_find(const char *key)
{
    for (size_t i = 0; i < VK_SETTING_COUNT; i++)
        if (strcmp(vk_settings[i].key, key) == 0) return &vk_settings[i];
    return NULL;
}

const vk_setting *vk_setting_covering(const char *key)
{
    for (size_t i = 0; i < VK_SETTING_COUNT; i++)
        if (vk_glob_matches(vk_settings[i].key, key)) return &vk_settings[i];
    return NULL;
}

const vk_setting *vk_setting_formerly(const char *key)
{
    static const struct {
        const char *key;
        vk_setting_id now;
    } renamed[] = {
        {"spark.blacklist.killBlacklistedExecutors", VK_SET_EXCLUDE_KILLS},
        {"spark.deploy.spreadOut", VK_SET_SPREAD_APPS},
        {"spark.history.fs.updateInterval", VK_SET_HISTORY_INTERVAL},
        {"spark.scheduler.blacklist.unschedulableTaskSetTimeout", VK_SET_UNSCHEDULABLE_TIMEOUT},
        {"spark.yarn.driver.memoryOverhead", VK_SET_DRIVER_OVERHEAD},
        {"spark.yarn.executor.failuresValidityInterval", VK_SET_EXECUTOR_FAILURE_MEMORY},
        {"spark.yarn.executor.memoryOverhead", VK_SET_EXECUTOR_OVERHEAD},
        {"spark.yarn.max.executor.failures", VK_SET_EXECUTOR_MAX_FAILURES},
    };
    for (size_t i = 0; i < VK_COUNT(renamed); i++)
        if (strcmp(renamed[i].key, key) == 0) return &vk_settings[renamed[i].now];

    static const char family[] = "spark.blacklist.";
    if (!vk_starts_with(key, family)) return NULL;
    char *now = vk_format("spark.excludeOnFailure.%s", key + strlen(family));
    const vk_setting *setting = vk_setting_find(now);
    free(now);
    return setting;
}

static bool parse_size(const vk_setting *setting, const char *text, int64_t unit, int64_t *bytes)
{
    bool negative = !*setting->rule && *text == '-';
    if (!vk_parse_size(text + negative, unit, bytes)) return false;
    if (negative) *bytes = 0;
    return true;
}

static bool parse_choice(const char *choices, const char *text, int64_t *position)
{
    vk_bytes word = vk_trim(vk_bytes_of(text));
    for (*position = 0;; ++*position) {
        size_t size = strcspn(choices, "|");
        if (size == word.size && strncasecmp(choices, (const char *)word.data, size) == 0)
            return true;
        if (!choices[size]) return false;
        choices += size + 1;
    }
}

/* Returns NULL, or what was expected instead. */
static const char *parse_type(const vk_setting *setting, const char *text, vk_setting_value *out)
{
    static const char time[] = "a time such as 500ms, 3s or 10min";
    static const char size[] = "a size such as 64k, 512m or 2g";
    switch (setting->type) {
    case VK_TYPE_TEXT: break;
    case VK_TYPE_BOOL:
        return parse_choice("false|true", text, &out->whole) ? NULL : "true or false";
    case VK_TYPE_INT: return vk_parse_int(text, &out->whole) ? NULL : "a whole number";
    case VK_TYPE_REAL: return vk_parse_real(text, &out->real) ? NULL : "a number";
    case VK_TYPE_CHOICE:
        return parse_choice(setting->rule, text, &out->whole) ? NULL : setting->rule;
    case VK_TYPE_MILLIS: return vk_parse_time(text, 1, &out->whole) ? NULL : time;
    case VK_TYPE_SECONDS: return vk_parse_time(text, 1000, &out->whole) ? NULL : time;
    case VK_TYPE_BYTES: return parse_size(setting, text, 1, &out->whole) ? NULL : size;
    case VK_TYPE_MIB: return parse_size(setting, text, VK_MIB, &out->whole) ? NULL : size;
    }
    return NULL;
}

static const char *check_rule(const vk_setting *setting, double value)
{
    const char *rule = setting->rule;
    if (strcmp(rule, ">0") == 0 && value <= 0) return "a value above 0";
    if (strcmp(rule, ">=0") == 0 && value < 0) return "0 or more";
    if (strcmp(rule, ">=1") == 0 && value < 1) return "1 or more";
    if (strcmp(rule, "0..1") == 0 && (value < 0 || value > 1)) return "a value from 0 to 1";
    if (setting->type == VK_TYPE_INT && (value > INT32_MAX || value < INT32_MIN))
        return "a number that fits 32 bits";
    return NULL;
}

bool vk_setting_parse(const vk_setting *setting, const char *text, vk_setting_value *out,
                      vk_error *err)
{
    *out = (vk_setting_value){0};
    const char *expected = parse_type(setting, text, out);
    if (setting->type != VK_TYPE_REAL) out->real = (double)out->whole;
    if (!expected) expected = check_rule(setting, out->real);
    if (!expected) return true;
    return vk_fail(err, VK_INVALID, "%s is \"%s\"; expected %s", setting->key, text, expected);
}
