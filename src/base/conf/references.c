#include "base/conf/references.h"

#include "base/os/user.h"
#include "base/text/text.h"

#include <unistd.h>

enum { MAX_DEPTH = 32, MAX_REFERENCES = 1000, MAX_SIZE = 16 << 20 };

typedef struct expansion {
    const vk_conf *conf;
    vk_buf out;
    int references;
} expansion;

bool vk_has_references(const char *key, const char *value)
{
    return value && strstr(value, "${") && vk_setting_find(key) &&
           !vk_starts_with(key, "spark.hadoop.") && strcmp(key, "spark.app.name") != 0;
}

/* Those of Java's system properties that mean something without Java. */
static char *system_property(const char *name)
{
    if (strcmp(name, "user.name") == 0) return vk_account_name();
    if (strcmp(name, "user.home") == 0) return vk_strdup(getenv("HOME"));
    if (strcmp(name, "user.dir") == 0) return getcwd(NULL, 0);
    return strcmp(name, "java.io.tmpdir") == 0 ? vk_strdup("/tmp") : NULL;
}

/* The caller frees the result, which is NULL if nothing has that name. */
static char *look_up(const vk_conf *conf, const char *name)
{
    if (vk_starts_with(name, "env:")) return vk_strdup(getenv(name + strlen("env:")));
    if (vk_starts_with(name, "system:")) return system_property(name + strlen("system:"));
    const char *value = vk_conf_get(conf, name);
    const vk_setting *setting = value ? NULL : vk_setting_find(name);
    return vk_strdup(setting ? setting->fallback : value);
}

static bool expand(expansion *self, const char *text, int depth, vk_error *err);

static bool expand_one(expansion *self, const char *name, int depth, vk_error *err)
{
    if (depth == MAX_DEPTH)
        return vk_fail(err, VK_INVALID, "its references lead in a circle, through ${%s}", name);
    if (++self->references > MAX_REFERENCES || self->out.size > MAX_SIZE)
        return vk_fail(err, VK_LIMIT, "it expands to more than %d references or 16 MiB",
                       MAX_REFERENCES);
    char *value = look_up(self->conf, name);
    if (!value) vk_buf_printf(&self->out, "${%s}", name);
    bool ok = !value || expand(self, value, depth + 1, err);
    free(value);
    return ok;
}

static bool expand(expansion *self, const char *text, int depth, vk_error *err)
{
    bool ok = true;
    for (const char *open; ok && (open = strstr(text, "${"));) {
        const char *close = open + strcspn(open, "} \t\r\n");
        bool is_reference = *close == '}';
        vk_buf_put(&self->out, text, (size_t)((is_reference ? open : close) - text));
        text = close + is_reference;
        if (!is_reference) continue;
        char *name = vk_strndup(open + 2, (size_t)(close - open - 2));
        ok = expand_one(self, name, depth, err);
        free(name);
    }
    vk_buf_puts(&self->out, text);
    return ok;
}

char *vk_expand_references(const vk_conf *conf, const char *key, vk_error *err)
{
    expansion self = {conf};
    if (expand(&self, vk_conf_get(conf, key), 0, err)) return vk_buf_take_text(&self.out);
    vk_buf_free(&self.out);
    vk_error_wrap(err, "%s", key);
    return NULL;
}
