/* The one table of settings. Its rows are in base/settings/, a file for each subject:
 *
 *     VK_SETTING(NAME, "key", TYPE, "default" or NULL, "rule", "What it does.")
 *
 * A rule is "", ">0", ">=0", ">=1" or "0..1" for numbers, and "A|B|C" for a choice.
 * A size with no rule may be negative, which counts as 0. In a key, `*` stands for any text and
 * `{a,b}` for either word; the code that reads such a family of keys checks their values.
 * The row's id is VK_SET_NAME. The settings reference is generated from these rows. */
#pragma once

#include "base/error.h"

typedef enum vk_setting_type {
    VK_TYPE_TEXT,
    VK_TYPE_BOOL,
    VK_TYPE_INT,
    VK_TYPE_REAL,
    VK_TYPE_CHOICE,  /* In any letter case. */
    VK_TYPE_MILLIS,  /* A time such as 3s; a bare number is milliseconds. */
    VK_TYPE_SECONDS, /* The same, but a bare number is seconds. */
    VK_TYPE_BYTES,   /* A size such as 512m; a bare number is bytes. */
    VK_TYPE_MIB,     /* The same, but a bare number is mebibytes. */
} vk_setting_type;

typedef enum vk_setting_id {
#define VK_SETTING(name, key, type, fallback, rule, help) VK_SET_##name,
#include "base/settings/all.def"
#undef VK_SETTING
    VK_SETTING_COUNT
} vk_setting_id;

typedef struct vk_setting {
    const char *key;
    vk_setting_type type;
    const char *fallback;
    const char *rule;
    const char *help;
} vk_setting;

typedef struct vk_setting_value {
    int64_t whole;
    double real;
} vk_setting_value;

extern const vk_setting vk_settings[VK_SETTING_COUNT];

const vk_setting *vk_setting_find(const char *key); /* NULL if it is not one of ours. */
/* The same, but a key of a family finds that family's row. */
const vk_setting *vk_setting_covering(const char *key);
/* The setting that had this key in earlier versions of Spark, or NULL. */
const vk_setting *vk_setting_formerly(const char *key);
bool vk_setting_parse(const vk_setting *setting, const char *text, vk_setting_value *out,
                      vk_error *err);
