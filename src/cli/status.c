/* `vonk status`: a standalone cluster's workers, applications and drivers, and why any waits. */
#include "cli/command.h"

#include "base/conf/advice.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "cluster/standalone/client.h"
#include "status/report/report.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHOWN_ENDED = 5 };

/* Names come from other users, and must not steer the terminal. */
static void print_text(const char *prefix, const char *text)
{
    if (!text) return;
    vk_buf safe = {0};
    vk_put_printable(&safe, text);
    printf("%s%s", prefix, vk_buf_text(&safe));
    vk_buf_free(&safe);
}

static vk_label memory(const vk_json *item, const char *key)
{
    return vk_show_size(vk_json_int(item, key, 0) * VK_MIB);
}

static void print_start(const vk_json *item)
{
    printf("  %s  %-9s", vk_json_text(item, "id", "?"), vk_json_text(item, "state", "?"));
}

static void print_usage(const vk_json *item)
{
    printf("%" PRId64 " of %" PRId64 " cores and %s of %s in use",
           vk_json_int(item, "coresused", 0), vk_json_int(item, "cores", 0),
           memory(item, "memoryused").text, memory(item, "memory").text);
}

static void print_worker(const vk_json *worker)
{
    print_start(worker);
    fputs("  ", stdout);
    print_usage(worker);
    VK_JSON_EACH (resource, vk_json_get(worker, "resources")) {
        const vk_json *used = vk_json_get(vk_json_get(worker, "resourcesused"), resource->key);
        printf(", %" PRId64 " of %" PRId64, vk_json_int(used, "amount", 0),
               vk_json_int(resource, "amount", 0));
        print_text(" ", resource->key);
    }
}

static void print_app(const vk_json *app)
{
    print_start(app);
    printf("  %" PRId64 " cores  %s", vk_json_int(app, "cores", 0),
           vk_show_time(vk_json_int(app, "duration", 0) / 1000 * 1000).text);
    print_text("  ", vk_json_text(app, "user", NULL));
    print_text("  ", vk_json_text(app, "name", NULL));
    print_text("  run by ", vk_json_text(app, "driverid", NULL));
    print_text("\n      waits: ", vk_json_text(app, "waiting", NULL));
    if (strcmp(vk_json_text(app, "state", ""), "FINISHED") != 0)
        print_text("\n      reason: ", vk_json_text(app, "reason", NULL));
}

static void print_driver(const vk_json *driver)
{
    print_start(driver);
    print_text("  ", vk_json_text(driver, "name", NULL));
    const char *worker = vk_json_text(driver, "worker", "None");
    if (strcmp(worker, "None") != 0) print_text("  on ", worker);
    int64_t restarts = vk_json_int(driver, "restarts", 0);
    if (restarts) printf("  restarted " VK_COUNTED_FORMAT, VK_COUNTED(restarts, "time"));
    print_text("\n      waits: ", vk_json_text(driver, "waiting", NULL));
    print_text("\n      reason: ", vk_json_text(driver, "error", NULL));
    print_text("\n      relaunched as: ", vk_json_text(driver, "relaunchedas", NULL));
}

static void print_section(const char *title, const vk_json *active, const vk_json *ended,
                          size_t shown_ended, void (*print)(const vk_json *item))
{
    printf("\n%s\n", title);
    size_t left = vk_json_count(ended);
    if (!vk_json_count(active) && !left) puts("  none");
    VK_JSON_EACH (item, active) {
        print(item);
        putchar('\n');
    }
    VK_JSON_EACH (item, ended) {
        if (left-- > shown_ended) continue;
        print(item);
        putchar('\n');
    }
    if (vk_json_count(ended) > shown_ended)
        printf("  and %zu that ended earlier (--all)\n", vk_json_count(ended) - shown_ended);
}

static void print_state(const vk_json *state, size_t shown_ended)
{
    printf("Master %s is %s, with ", vk_json_text(state, "url", "?"),
           vk_json_text(state, "status", "?"));
    print_usage(state);
    putchar('\n');
    print_section("Workers", vk_json_get(state, "workers"), NULL, 0, print_worker);
    print_section("Applications", vk_json_get(state, "activeapps"),
                  vk_json_get(state, "completedapps"), shown_ended, print_app);
    print_section("Drivers", vk_json_get(state, "activedrivers"),
                  vk_json_get(state, "completeddrivers"), shown_ended, print_driver);
}

static const char *choose_master(const vk_args *args, const vk_conf *conf)
{
    if (args->operands.count) return args->operands.items[0];
    const char *master = vk_conf_text(conf, VK_SET_MASTER);
    return vk_args_get(args, "--master") || vk_starts_with(master, "spark://")
               ? master
               : "spark://127.0.0.1:7077";
}

static int run(const vk_args *args, vk_error *err)
{
    vk_conf conf = {0};
    vk_buf text = {0};
    vk_arena arena = {0};
    const vk_json *state = NULL;
    if (vk_args_conf(args, &conf, err) && vk_conf_settle(&conf, VK_FOR_COMMAND, err) &&
        vk_standalone_state(&conf, choose_master(args, &conf), &text, err))
        state = vk_json_parse(vk_buf_bytes(&text), &arena, err);
    if (state && vk_args_get(args, "--json"))
        puts(vk_buf_text(&text));
    else if (state)
        print_state(state, vk_args_get(args, "--all") ? SIZE_MAX : SHOWN_ENDED);
    vk_arena_free(&arena);
    vk_buf_free(&text);
    vk_conf_free(&conf);
    return state ? 0 : VK_EXIT_FAILURE;
}

static const vk_option options[] = {
    {"--master", "URL", "The same as the operand.", .key = "spark.master"},
    {"--all", NULL, "Show all that have ended, not only the last few."},
    {"--json", NULL, "Print what the master gives at /json/."},
    VK_SETTINGS_OPTIONS,
    {0},
};

const vk_command vk_command_status = {
    .name = "status",
    .operands = "[spark://HOST:PORT]",
    .summary = "Show a standalone cluster's workers, applications and drivers.",
    .details = "Without a URL it asks spark.master, or else the master on this machine.",
    .options = options,
    .max_operands = 1,
    .run = run,
};
