#include "base/conf/conf.h"

void vk_conf_set(vk_conf *conf, const char *key, const char *value)
{
    free(value ? vk_strmap_put(&conf->entries, key, vk_strdup(value))
               : vk_strmap_remove(&conf->entries, key));
}

const char *vk_conf_get(const vk_conf *conf, const char *key)
{
    return vk_strmap_get(&conf->entries, key);
}

void vk_conf_merge(vk_conf *conf, const vk_conf *overrides)
{
    VK_STRMAP_EACH (entry, &overrides->entries) vk_conf_set(conf, entry->key, entry->value);
}

void vk_conf_free(vk_conf *conf)
{
    VK_STRMAP_EACH (entry, &conf->entries) free(entry->value);
    vk_strmap_free(&conf->entries);
}

void vk_conf_encode(const vk_conf *conf, vk_buf *out)
{
    vk_buf_put_varint(out, conf->entries.count);
    VK_STRMAP_EACH (entry, &conf->entries) {
        vk_buf_put_string(out, entry->key);
        vk_buf_put_string(out, entry->value);
    }
}

void vk_conf_decode(vk_conf *conf, vk_cursor *in)
{
    for (size_t left = vk_read_count(in); left && !in->failed; left--) {
        const char *key = vk_read_string(in);
        vk_conf_set(conf, key, vk_read_string(in));
    }
}

bool vk_conf_validate(const vk_conf *conf, vk_error *err)
{
    VK_STRMAP_EACH (entry, &conf->entries) {
        const vk_setting *setting = vk_setting_find(entry->key);
        vk_setting_value value;
        if (setting && !vk_setting_parse(setting, entry->value, &value, err)) return false;
    }
    return true;
}

bool vk_conf_has(const vk_conf *conf, vk_setting_id id)
{
    return vk_conf_get(conf, vk_settings[id].key) != NULL;
}

const char *vk_conf_text(const vk_conf *conf, vk_setting_id id)
{
    const char *text = vk_conf_get(conf, vk_settings[id].key);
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
