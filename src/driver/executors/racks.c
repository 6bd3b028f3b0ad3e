#include "driver/context.h"

#include "base/io/file.h"
#include "base/log.h"

#include <ctype.h>
#include <unistd.h>

enum { TABLE_LIMIT = 64 << 20, SCRIPT_TIMEOUT_MS = 10000 };

#define BLANKS " \t\r\n"

/* Host names have no letter case. */
static char *host_key(const char *host)
{
    char *key = vk_strdup(host);
    for (char *at = key; *at; at++) *at = (char)tolower((unsigned char)*at);
    return key;
}

static bool read_line(vk_driver *driver, char *line)
{
    line[strcspn(line, "#")] = '\0';
    char *rest;
    const char *host = strtok_r(line, BLANKS, &rest);
    if (!host) return true;
    const char *rack = strtok_r(NULL, BLANKS, &rest);
    if (!rack || strtok_r(NULL, BLANKS, &rest)) return false;
    char *key = host_key(host);
    free(vk_strmap_put(&driver->racks.by_host, key, vk_strdup(rack)));
    free(key);
    return true;
}

static bool read_table(vk_driver *driver, const char *path, vk_buf *text, vk_error *err)
{
    char *line = (char *)vk_buf_text(text);
    if (strlen(line) != text->size) return vk_fail(err, VK_INVALID, "%s is not UTF-8 text", path);
    if (vk_starts_with(line, "\xef\xbb\xbf")) line += 3;
    for (size_t number = 1; *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        if (!read_line(driver, line))
            return vk_fail(err, VK_INVALID, "%s:%zu: a line needs a host and a rack", path, number);
        line = next;
    }
    return true;
}

bool vk_racks_load(vk_driver *driver, vk_error *err)
{
    const char *table = vk_conf_text(&driver->app.given, VK_SET_TOPOLOGY_TABLE);
    const char *script = vk_conf_text(&driver->app.given, VK_SET_TOPOLOGY_SCRIPT);
    driver->app.config.resolve_racks = table || script;
    if (script && strchr(script, '/') && access(script, X_OK) != 0)
        return vk_fail_errno(err, "%s: cannot run %s", vk_settings[VK_SET_TOPOLOGY_SCRIPT].key,
                             script);
    vk_buf text = {0};
    bool ok = !table || (vk_file_read(table, TABLE_LIMIT, &text, err) &&
                         read_table(driver, table, &text, err));
    vk_buf_free(&text);
    return ok || vk_error_wrap(err, "%s", vk_settings[VK_SET_TOPOLOGY_TABLE].key);
}

/* The engine waits for it, but only once for each host. */
static char *ask_script(const char *script, const char *host)
{
    vk_buf printed = {0};
    vk_error err;
    vk_process_options options = {.argv = (const char *[]){script, host, NULL}};
    if (!vk_process_run(&options, SCRIPT_TIMEOUT_MS, &printed, &err)) {
        vk_log(VK_LOG_WARN, "No rack is known for %s: %s", host, err.message);
        printed.size = 0;
    }
    const char *rack = vk_buf_text(&printed);
    rack += strspn(rack, BLANKS);
    char *kept = vk_strndup(rack, strcspn(rack, BLANKS));
    vk_buf_free(&printed);
    return kept;
}

const char *vk_racks_find(vk_driver *driver, const char *host)
{
    if (!driver->app.config.resolve_racks) return NULL;
    const char *script = vk_conf_text(&driver->app.given, VK_SET_TOPOLOGY_SCRIPT);
    char *key = host_key(host);
    char *rack = vk_strmap_get(&driver->racks.by_host, key);
    if (!rack && script)
        vk_strmap_put(&driver->racks.by_host, key, rack = ask_script(script, host));
    free(key);
    return rack && *rack ? rack : NULL;
}

void vk_racks_free(vk_racks *racks)
{
    VK_STRMAP_EACH (entry, &racks->by_host) free(entry->value);
    vk_strmap_free(&racks->by_host);
}
