#include "base/conf/conf.h"

#include "base/conf/references.h"

/* Takes `value`. NULL removes the key. */
static void replace(vk_strmap *map, const char *key, char *value)
{
    free(value ? vk_strmap_put(map, key, value) : vk_strmap_remove(map, key));
}

static void put(vk_conf *conf, const char *key, const char *value)
{
    char *copy = vk_strdup(value); /* `value` may be the conf's own. */
    replace(&conf->expanded, key, vk_has_references(key, copy) ? vk_strdup(copy) : NULL);
    replace(&conf->entries, key, copy);
}

/* After every change, since any key may be referred to. An expansion that is the same as before
 * stays where it is, for those who have borrowed it. Validation reports one that fails. */
static void expand_again(vk_conf *conf)
{
    VK_STRMAP_EACH (entry, &conf->expanded) {
        char *now = vk_expand_references(conf, entry->key, &(vk_error){0});
        bool changed = now && strcmp(now, entry->value) != 0;
        free(changed ? entry->value : now);
        if (changed) entry->value = now;
    }
}

static const char *expanded(const vk_conf *conf, const char *key)
{
    const char *value = vk_strmap_get(&conf->expanded, key);
    return value ? value : vk_conf_get(conf, key);
}

void vk_conf_set(vk_conf *conf, const char *key, const char *value)
{
    put(conf, key, value);
    expand_again(conf);
}

const char *vk_conf_get(const vk_conf *conf, const char *key)
{
    return vk_strmap_get(&conf->entries, key);
}

void vk_conf_merge(vk_conf *conf, const vk_conf *overrides)
{
    VK_STRMAP_EACH (entry, &overrides->entries) put(conf, entry->key, entry->value);
    expand_again(conf);
}

void vk_conf_free(vk_conf *conf)
{
    VK_STRMAP_EACH (entry, &conf->entries) free(entry->value);
    VK_STRMAP_EACH (entry, &conf->expanded) free(entry->value);
    vk_strmap_free(&conf->entries);
    vk_strmap_free(&conf->expanded);
}

void vk_conf_encode(const vk_conf *conf, vk_buf *out)
{
    vk_buf_put_varint(out, conf->entries.count);
    VK_STRMAP_EACH (entry, &conf->entries) {
        vk_buf_put_string(out, entry->key);
        vk_buf_put_string(out, expanded(conf, entry->key));
    }
}

void vk_conf_decode(vk_conf *conf, vk_cursor *in)
{
    for (size_t left = vk_read_count(in); left && !in->failed; left--) {
        const char *key = vk_read_string(in);
        put(conf, key, vk_read_string(in));
    }
    expand_again(conf);
}

bool vk_conf_validate(const vk_conf *conf, vk_error *err)
{
    VK_STRMAP_EACH (entry, &conf->expanded) {
        char *value = vk_expand_references(conf, entry->key, err);
        if (!value) return false;
        free(value);
    }
    VK_STRMAP_EACH (entry, &conf->entries) {
        const vk_setting *setting = vk_setting_find(entry->key);
        vk_setting_value value;
        if (setting && !vk_setting_parse(setting, expanded(conf, entry->key), &value, err))
            return false;
    }
    return true;
}

bool vk_conf_has(const vk_conf *conf, vk_setting_id id)
{
    return vk_conf_get(conf, vk_settings[id].key) != NULL;
}

const char *vk_conf_text(const vk_conf *conf, vk_setting_id id)
{
    const char *text = expanded(conf, vk_settings[id].key);
    return text ? text : vk_settings[id].fallback;
}

const char *vk_conf_filled(const vk_conf *conf, vk_setting_id id)
{
    const char *text = vk_conf_text(conf, id);
    return text && *text ? text : NULL;
}

static vk_setting_value value_of(const vk_conf *conf, vk_setting_id id)
{
    const char *text = vk_conf_text(conf, id);
    vk_setting_value value = {0};
    vk_error unused;
    if (text) vk_setting_parse(&vk_settings[id], text, &value, &unused);
    return value;
}

int64_t vk_conf_int(const vk_conf *conf, vk_setting_id id)
{
    return value_of(conf, id).whole;
}

double vk_conf_real(const vk_conf *conf, vk_setting_id id)
{
    return value_of(conf, id).real;
}

bool vk_conf_bool(const vk_conf *conf, vk_setting_id id)
{
    return value_of(conf, id).whole != 0;
}
