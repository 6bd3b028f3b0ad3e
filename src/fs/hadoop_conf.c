#include "fs/hadoop_conf.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/xml.h"
#include "fs/environment.h"
#include "fs/fs.h"

enum {
    MAX_SUBSTITUTIONS = 20, /* As in Hadoop. It ends definitions that refer to themselves. */
    MAX_INCLUDES = 100,     /* Likewise for files. */
};

static const struct {
    const char *key;
    vk_setting_id now;
} old_names[] = {
    {"fs.default.name", VK_SET_DEFAULT_FS},
    {"dfs.http.address", VK_SET_HDFS_HTTP_ADDRESS},
    {"dfs.block.size", VK_SET_HDFS_BLOCK_SIZE},
    {"mapred.linerecordreader.maxlength", VK_SET_LINE_LIMIT},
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
    const char *folder = vk_env("HADOOP_CONF_DIR");
    return folder ? folder : vk_env("YARN_CONF_DIR");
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

typedef struct site {
    vk_conf *out;
    int includes;
} site;

static bool read_file(site *self, const char *path, bool *found, vk_error *err);
static bool read_children(site *self, const vk_xml *parent, const char *path, vk_error *err);

/* Whatever prefix the document gives to XInclude's names. */
static bool is_called(const vk_xml *element, const char *name)
{
    const char *colon = strchr(element->name, ':');
    return strcmp(colon ? colon + 1 : element->name, name) == 0;
}

static const char *field_of(const vk_xml *property, const char *name)
{
    const char *text = vk_xml_child_text(property, name);
    return text ? text : vk_xml_attribute(property, name);
}

static void add_property(site *self, const vk_xml *property)
{
    const char *key = field_of(property, "name"), *value = field_of(property, "value");
    if (!key || !value || !*value) return;
    char *prefixed = vk_format(VK_HADOOP_PREFIX "%s", key);
    vk_conf_set(self->out, prefixed, value);
    free(prefixed);
}

static bool add_included(site *self, const vk_xml *include, const char *path, vk_error *err)
{
    const char *given = vk_xml_attribute(include, "href");
    const char *name = given ? vk_fs_local_path(given) : NULL;
    if (!name)
        return vk_fail(err, VK_UNSUPPORTED, "%s:%d: only a local file can be included", path,
                       include->line);
    if (++self->includes > MAX_INCLUDES)
        return vk_fail(err, VK_LIMIT, "%s:%d: more than %d files are included; is there a cycle?",
                       path, include->line, MAX_INCLUDES);
    char *other =
        vk_format("%.*s%s", *name == '/' ? 0 : (int)(vk_fs_name(path) - path), path, name);
    bool found, ok = read_file(self, other, &found, err);
    const vk_xml *fallback = include->children;
    if (ok && !found)
        ok = fallback ? read_children(self, fallback, path, err)
                      : vk_fail(err, VK_INVALID, "%s:%d: the included file %s does not exist", path,
                                include->line, other);
    free(other);
    return ok;
}

static bool read_element(site *self, const vk_xml *element, const char *path, vk_error *err)
{
    if (is_called(element, "property")) add_property(self, element);
    if (is_called(element, "include")) return add_included(self, element, path, err);
    return !is_called(element, "configuration") || read_children(self, element, path, err);
}

static bool read_children(site *self, const vk_xml *parent, const char *path, vk_error *err)
{
    for (const vk_xml *child = parent->children; child; child = child->next)
        if (!read_element(self, child, path, err)) return false;
    return true;
}

static bool read_file(site *self, const char *path, bool *found, vk_error *err)
{
    vk_error own;
    vk_buf text = {0};
    *found = vk_file_read(path, VK_XML_MAX_BYTES, &text, &own);
    vk_xml *root = *found ? vk_xml_parse(vk_buf_bytes(&text), path, &own) : NULL;
    bool ok = !*found && own.code == VK_NOT_FOUND;
    if (root)
        ok = (is_called(root, "property") ? read_element : read_children)(self, root, path, &own);
    vk_xml_free(root);
    vk_buf_free(&text);
    return vk_error_unless(ok, &own, err);
}

/* Of "key", "user.name", "env.NAME", "env.NAME-default" or "env.NAME:-default". The caller frees
 * the result, which is NULL if nothing is known. */
static char *look_up(const vk_conf *known, char *name)
{
    if (strcmp(name, "user.name") == 0) return vk_hadoop_user(known);
    if (!vk_starts_with(name, "env.")) return vk_strdup(vk_hadoop_get(known, "%s", name));
    const char *dash = strchr(name, '-');
    name[strcspn(name, ":-")] = '\0';
    const char *value = vk_env(name + strlen("env."));
    return vk_strdup(value || !dash ? value : dash + 1);
}

/* Replaces the first innermost ${...} in an entry. False if there is none that is known. */
static bool substitute(const vk_conf *known, vk_strmap_entry *entry)
{
    const char *text = entry->value, *open = strstr(text, "${");
    const char *close = open ? strchr(open, '}') : NULL;
    if (!close) return false;
    for (const char *inner; (inner = strstr(open + 2, "${")) && inner < close;) open = inner;
    char *name = vk_strndup(open + 2, (size_t)(close - open - 2)), *value = look_up(known, name);
    bool fits = value && strlen(value) + strlen(text) <= VK_MIB;
    if (fits) {
        char *replaced = vk_format("%.*s%s%s", (int)(open - text), text, value, close + 1);
        free(entry->value);
        entry->value = replaced;
    }
    free(value);
    free(name);
    return fits;
}

static bool read_site_files(const char *folder, vk_conf *out, vk_error *err)
{
    static const char *const names[] = {"core-site.xml", "hdfs-site.xml", "yarn-site.xml"};
    site self = {out};
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        char *path = vk_fs_join(folder, names[i]);
        bool found, ok = read_file(&self, path, &found, err);
        free(path);
        if (!ok) return false;
    }
    return true;
}

bool vk_hadoop_conf(const vk_conf *conf, vk_conf *out, vk_error *err)
{
    const char *folder = vk_hadoop_conf_folder();
    if (folder && !read_site_files(folder, out, err)) return false;
    if (conf) vk_conf_merge(out, conf);
    VK_STRMAP_EACH (entry, &out->entries) {
        if (!vk_starts_with(entry->key, VK_HADOOP_PREFIX)) continue;
        for (int round = 0; round < MAX_SUBSTITUTIONS && substitute(out, entry);) round++;
    }
    for (size_t i = 0; i < VK_COUNT(old_names); i++) {
        const char *value = vk_hadoop_get(out, "%s", old_names[i].key);
        if (value && !(conf && vk_conf_has(conf, old_names[i].now)))
            vk_conf_set(out, vk_settings[old_names[i].now].key, value);
    }
    return vk_conf_validate(out, err);
}

bool vk_hadoop_conf_for(const char *path, const vk_conf *conf, vk_conf *out, vk_error *err)
{
    if (!vk_fs_local_path(path)) return vk_hadoop_conf(conf, out, err);
    const char *keys[] = {vk_settings[VK_SET_UMASK].key, VK_WORKING_FOLDER_KEY};
    for (size_t i = 0; conf && i < VK_COUNT(keys); i++)
        vk_conf_set(out, keys[i], vk_conf_get(conf, keys[i]));
    return true;
}

/* One clause of a symbolic mode, such as "go-w". */
static bool apply_clause(const char *clause, mode_t *allowed)
{
    mode_t who = 0, what = 0;
    for (; *clause && strchr("ugoa", *clause); clause++)
        who |= *clause == 'u' ? 0700 : *clause == 'g' ? 0070 : *clause == 'o' ? 0007 : 0777;
    char action = *clause;
    if (!action || !strchr("=+-", action)) return false;
    for (clause++; *clause && strchr("rwx", *clause); clause++)
        what |= *clause == 'r' ? 0444 : *clause == 'w' ? 0222 : 0111;
    if (!who) who = 0777;
    if (action == '=') *allowed &= ~who;
    *allowed = action == '-' ? *allowed & ~(who & what) : *allowed | (who & what);
    return !*clause;
}

bool vk_hadoop_umask(const vk_conf *hadoop, mode_t *mask, vk_error *err)
{
    const char *text = vk_conf_text(hadoop, VK_SET_UMASK);
    char *end;
    unsigned long octal = strtoul(text, &end, 8);
    *mask = (mode_t)octal;
    if (end > text && !end[strspn(end, " \t\r\n")] && octal <= 0777) return true;

    vk_strings clauses = {0};
    vk_split(text, ',', &clauses);
    mode_t allowed = 0;
    bool ok = clauses.count > 0;
    VK_EACH (clause, &clauses) ok = ok && apply_clause(*clause, &allowed);
    vk_strings_free(&clauses);
    *mask = 0777 & ~allowed;
    return ok ||
           vk_fail(err, VK_INVALID, "%s is \"%s\"; expected a mask such as 027 or u=rwx,g=rx,o=",
                   vk_settings[VK_SET_UMASK].key, text);
}
