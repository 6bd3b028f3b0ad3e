#include "driver/context.h"

#include "base/io/file.h"
#include "base/log.h"

#include <ctype.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    TABLE_LIMIT = 64 << 20,
    SCRIPT_TIMEOUT_MS = 60000,
    SCRIPTS_AT_ONCE = 8,
    ANSWER_LIMIT = 1024
};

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

const char *vk_racks_find(const vk_driver *driver, const char *host)
{
    char *key = host_key(host);
    const char *rack = vk_strmap_get(&driver->racks.by_host, key);
    free(key);
    return rack && *rack ? rack : NULL;
}

/* The script */

typedef struct lookup {
    vk_link link;
    vk_driver *driver;
    char *host;
    vk_process *script; /* NULL until it runs. */
    int output;
    uv_timer_t deadline;
} lookup;

static void tell_rack(vk_driver *driver, const char *host)
{
    vk_engine_step(driver,
                   &(vk_event){VK_EVENT_HOST_RACK, .host = {host, vk_racks_find(driver, host)}});
}

static void on_lookup_closed(uv_handle_t *deadline)
{
    lookup *self = deadline->data;
    free(self->host);
    free(self);
}

static void close_lookup(lookup *self)
{
    vk_list_remove(&self->driver->racks.lookups, &self->link);
    uv_close((uv_handle_t *)&self->deadline, on_lookup_closed);
}

static void conclude(lookup *self, const char *printed)
{
    vk_driver *driver = self->driver;
    const char *rack = printed + strspn(printed, BLANKS);
    char *key = host_key(self->host);
    free(vk_strmap_put(&driver->racks.by_host, key, vk_strndup(rack, strcspn(rack, BLANKS))));
    free(key);
    close_lookup(self);
    if (!driver->engine.stopping) tell_rack(driver, self->host);
}

static void start_scripts(vk_driver *driver);

static void on_script_exit(void *user, vk_exit status)
{
    lookup *self = user;
    vk_driver *driver = self->driver;
    char printed[ANSWER_LIMIT] = "";
    if (status.code == 0 && read(self->output, printed, sizeof printed - 1) < 0) *printed = '\0';
    if (status.code != 0 && !driver->engine.stopping)
        vk_log(VK_LOG_WARN, "No rack is known for %s: the topology script %s", self->host,
               vk_exit_describe(status).text);
    close(self->output);
    driver->racks.running--;
    conclude(self, printed);
    start_scripts(driver);
}

static void on_script_overdue(uv_timer_t *deadline)
{
    const lookup *self = deadline->data;
    vk_log(VK_LOG_WARN, "The topology script gave no rack for %s within %s", self->host,
           vk_show_time(SCRIPT_TIMEOUT_MS).text);
    vk_process_kill(self->script);
}

static bool start_script(lookup *self, vk_error *err)
{
    vk_driver *driver = self->driver;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return vk_fail_errno(err, "cannot make a pipe");
    const char *argv[] = {vk_conf_text(&driver->app.given, VK_SET_TOPOLOGY_SCRIPT), self->host,
                          NULL};
    self->script =
        vk_process_start(&driver->engine.loop, &(vk_process_options){argv, .stdout_fd = ends[1]},
                         on_script_exit, self, err);
    close(ends[1]);
    if (!self->script) {
        close(ends[0]);
        return false;
    }
    self->output = ends[0];
    driver->racks.running++;
    uv_timer_start(&self->deadline, on_script_overdue, SCRIPT_TIMEOUT_MS, 0);
    return true;
}

static lookup *first_waiting(const vk_racks *racks)
{
    VK_LIST_EACH (each, &racks->lookups, lookup, link)
        if (!each->script) return each;
    return NULL;
}

static void start_scripts(vk_driver *driver)
{
    vk_racks *racks = &driver->racks;
    for (lookup *next; racks->running < SCRIPTS_AT_ONCE && (next = first_waiting(racks));) {
        vk_error err;
        if (start_script(next, &err)) continue;
        vk_log(VK_LOG_WARN, "No rack is known for %s: %s", next->host, err.message);
        conclude(next, "");
    }
    vk_stages_release_held(driver);
}

void vk_racks_resolve(vk_driver *driver, const char *host)
{
    char *key = host_key(host);
    bool known = vk_strmap_get(&driver->racks.by_host, key) != NULL;
    free(key);
    if (known || !vk_conf_text(&driver->app.given, VK_SET_TOPOLOGY_SCRIPT) ||
        driver->engine.stopping) {
        tell_rack(driver, host);
        return;
    }
    lookup *added = VK_NEW(lookup);
    *added = (lookup){.driver = driver, .host = vk_strdup(host), .deadline.data = added};
    uv_timer_init(&driver->engine.loop, &added->deadline);
    vk_list_append(&driver->racks.lookups, &added->link);
    start_scripts(driver);
}

bool vk_racks_are_resolved(const vk_racks *racks)
{
    return !racks->lookups.count;
}

void vk_racks_stop(vk_racks *racks)
{
    VK_LIST_EACH (each, &racks->lookups, lookup, link) {
        if (each->script)
            vk_process_kill(each->script);
        else
            close_lookup(each);
    }
}

void vk_racks_free(vk_racks *racks)
{
    VK_STRMAP_EACH (entry, &racks->by_host) free(entry->value);
    vk_strmap_free(&racks->by_host);
}
