/* `vonk report`: where an application's time went. */
#include "cli/command.h"

#include "base/conf/advice.h"
#include "base/io/file.h"
#include "status/report/report.h"

#include <unistd.h>

static bool print_report(const vk_store *store, const vk_log_notes *notes, bool as_json,
                         vk_error *err)
{
    vk_report report = vk_report_make(store, notes, store->latest_ms);
    vk_buf text = {0};
    (as_json ? vk_report_write_json : vk_report_write_text)(&report, &text);
    bool ok = vk_fd_write(STDOUT_FILENO, vk_buf_bytes(&text), "standard output", err);
    vk_buf_free(&text);
    vk_report_free(&report);
    return ok;
}

static int run(const vk_args *args, vk_error *err)
{
    vk_conf conf = {0};
    vk_log_notes notes = {0};
    bool settled = vk_args_conf(args, &conf, err) && vk_conf_settle(&conf, VK_FOR_COMMAND, err);
    vk_store *store = settled ? vk_log_load(&conf, args->operands.items[0], &notes, err) : NULL;
    bool ok = store && print_report(store, &notes, vk_args_get(args, "--json"), err);
    vk_store_free(store);
    vk_log_notes_free(&notes);
    vk_conf_free(&conf);
    return ok ? 0 : VK_EXIT_FAILURE;
}

const vk_command vk_command_report = {
    .name = "report",
    .operands = "LOG",
    .summary = "Say where the time went in one event log of Spark's or Vonk's.",
    .details = "LOG is a file, plain or compressed, the folder of a rolling log, or a zip or tar.",
    .options = (const vk_option[]){{"--json", NULL, "Write JSON, with every finding."},
                                   VK_SETTINGS_OPTIONS,
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
