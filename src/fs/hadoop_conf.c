#include "fs/hadoop_conf.h"

#include "base/file.h"
#include "base/text.h"
#include "base/xml.h"

enum { MAX_SUBSTITUTIONS = 20 }; /* As in Hadoop. It ends definitions that refer to themselves. */

static const struct {
    const char *key;
    vk_setting_id now;
} old_names[] = {
    {"fs.default.name", VK_SET_DEFAULT_FS},
    {"mapred.min.split.size", VK_SET_SPLIT_MIN},
    {"mapred.max.split.size", VK_SET_SPLIT_MAX},
    {"mapred.input.dir.recursive", VK_SET_INPUT_RECURSIVE},
    {"key.value.separator.in.input.line", VK_SET_KEY_SEPARATOR},
    {"mapred.output.compress", VK_SET_OUTPUT_COMPRESS},
    {"mapred.output.compression.codec", VK_SET_OUTPUT_CODEC},
    {"mapred.textoutputformat.separator", VK_SET_OUTPUT_SEPARATOR},
};

const char *vk_hadoop_conf_folder(void)
{
    const char *folder = getenv("HADOOP_CONF_DIR");
    if (!folder || !*folder) folder = getenv("YARN_CONF_DIR");
    return folder && *folder ? folder : NULL;
}

const char *vk_hadoop_get(const vk_conf *hadoop, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *name = vk_vformat(format, arguments);
    va_end(arguments);
    char *key = vk_format(VK_HADOOP_PREFIX "%s", name);
    const char *value = vk_conf_get(hadoop, key);
    free(key);
    free(name);
    return value && *value ? value : NULL;
}

static bool read_site_file(const char *folder, const char *name, vk_conf *out, vk_error *err)
{
    vk_error own;
    char *path = vk_format("%s/%s", folder, name);
    vk_buf text = {0};
    bool found = vk_file_read(path, VK_XML_MAX_BYTES, &text, &own);
    vk_xml *root = found ? vk_xml_parse(vk_buf_bytes(&text), path, &own) : NULL;
    bool ok = root || (!found && own.code == VK_NOT_FOUND);
    VK_XML_EACH (property, root, "property") {
        const char *key = vk_xml_child_text(property, "name");
        const char *value = vk_xml_child_text(property, "value");
        if (!key || !value || !*value) continue;
        char *prefixed = vk_format(VK_HADOOP_PREFIX "%s", key);
        vk_conf_set(out, prefixed, value);
        free(prefixed);
    }
    vk_xml_free(root);
    vk_buf_free(&text);
    free(path);
    return vk_error_unless(ok, &own, err);
}

/* Replaces the first ${key} or ${env.NAME} in an entry. False if there is none that is known. */
static bool substitute(const vk_conf *site, vk_strmap_entry *entry)
{
    const char *text = entry->value, *open = strstr(text, "${");
    const char *close = open ? strchr(open, '}') : NULL;
    if (!close) return false;
    char *name = vk_strndup(open + 2, (size_t)(close - open - 2));
    const char *value =
        vk_starts_with(name, "env.") ? getenv(name + 4) : vk_hadoop_get(site, "%s", name);
    free(name);
    if (!value || strlen(value) + strlen(text) > VK_MIB) return false;
    char *replaced = vk_format("%.*s%s%s", (int)(open - text), text, value, close + 1);
    free(entry->value);
    entry->value = replaced;
    return true;
}

static bool read_site_files(const char *folder, vk_conf *out, vk_error *err)
{
    if (!read_site_file(folder, "core-site.xml", out, err) ||
        !read_site_file(folder, "hdfs-site.xml", out, err) ||
        !read_site_file(folder, "yarn-site.xml", out, err))
        return false;
    VK_STRMAP_EACH (entry, &out->entries)
        for (int round = 0; round < MAX_SUBSTITUTIONS && substitute(out, entry);) round++;
    return true;
}

bool vk_hadoop_conf(const vk_conf *conf, vk_conf *out, vk_error *err)
{
    const char *folder = vk_hadoop_conf_folder();
    if (folder && !read_site_files(folder, out, err)) return false;
    if (conf) vk_conf_merge(out, conf);
    for (size_t i = 0; i < VK_COUNT(old_names); i++) {
        const char *value = vk_hadoop_get(out, "%s", old_names[i].key);
        if (value && !(conf && vk_conf_has(conf, old_names[i].now)))
            vk_conf_set(out, vk_settings[old_names[i].now].key, value);
    }
    return vk_conf_validate(out, err);
}
