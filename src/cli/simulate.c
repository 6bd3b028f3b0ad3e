/* `vonk simulate`: what a recorded application would do under other settings. */
#include "base/conf/properties.h"
#include "base/text/text.h"
#include "cli/command.h"
#include "fs/fs.h"
#include "sim/study.h"
#include "status/report/report.h"

#include <stdio.h>

/* Warnings go to standard error, so that they are seen even when the answer is piped. */
static void print(const vk_sim_study *study, bool as_json)
{
    vk_buf out = {0};
    VK_EACH (warning, &study->warnings) {
        vk_buf_puts(&out, "warning: ");
        vk_put_printable(&out, *warning);
        vk_buf_put_u8(&out, '\n');
    }
    fputs(vk_buf_text(&out), stderr);

    out.size = 0;
    if (as_json) {
        vk_sim_write_json(study, false, &out);
        vk_buf_put_u8(&out, '\n');
    } else {
        vk_sim_write_text(study, &out);
    }
    fputs(vk_buf_text(&out), stdout);
    vk_buf_free(&out);
}

/* Of spark-defaults.conf, only the way to a remote log is wanted: the rest is as recorded. */
static vk_store *load(const char *path, const vk_conf *given, vk_log_notes *notes, vk_error *err)
{
    vk_conf defaults = {0}, conf = {0};
    bool ok = vk_fs_local_path(path) || vk_properties_load_defaults(&defaults, err);
    VK_STRMAP_EACH (entry, &defaults.entries)
        if (vk_fs_reads_setting(entry->key)) vk_conf_set(&conf, entry->key, entry->value);
    vk_conf_merge(&conf, given);
    vk_store *store = ok ? vk_log_load(&conf, path, notes, err) : NULL;
    vk_conf_free(&conf);
    vk_conf_free(&defaults);
    return store;
}

static bool answer(const char *path, const vk_sim_question *question, bool as_json, vk_error *err)
{
    vk_log_notes notes = {0};
    vk_sim_study study = {0};
    vk_store *store = load(path, &question->conf, &notes, err);
    bool answered = store && (vk_sim_study_make(&study, store, &notes, question, err) ||
                              vk_error_wrap(err, "%s", path));
    if (answered) print(&study, as_json);
    vk_sim_study_free(&study);
    vk_store_free(store);
    vk_log_notes_free(&notes);
    return answered;
}

static void print_line(vk_bytes line)
{
    fwrite(line.data, 1, line.size, stdout);
}

static bool read_filter(const vk_args *args, const char *option, bool *given, uint32_t *id,
                        vk_error *err)
{
    const char *text = vk_args_get(args, option);
    int64_t number = 0;
    *given = text != NULL;
    if (text && (!vk_parse_int(text, &number) || number < 0 || number > INT32_MAX))
        return vk_fail(err, VK_INVALID, "%s is \"%s\"; expected an id, such as 0", option, text);
    *id = (uint32_t)number;
    return true;
}

/* Each of the options that refine a trace also asks for one. */
static bool read_trace(const vk_args *args, vk_sim_trace *trace, vk_error *err)
{
    if (!read_filter(args, "--job", &trace->by_job, &trace->job, err) ||
        !read_filter(args, "--stage", &trace->by_stage, &trace->stage, err))
        return false;
    trace->with_offers = vk_args_get(args, "--offers");
    if (vk_args_get(args, "--trace") || trace->by_job || trace->by_stage || trace->with_offers)
        trace->write = print_line;
    return !trace->write || !vk_args_get(args, "--json") ||
           vk_fail(err, VK_INVALID, "a trace is text, so it cannot go with --json");
}

static int run(const vk_args *args, vk_error *err)
{
    vk_sim_question question = {.may_read_files = true};
    int status = read_trace(args, &question.trace, err) ? 0 : VK_EXIT_USAGE;
    VK_EACH (given, &args->options)
        if (!status && !vk_sim_question_set(&question, given->option->name, given->value, err))
            status = VK_EXIT_USAGE;
    if (!status && !answer(args->operands.items[0], &question, vk_args_get(args, "--json"), err))
        status = VK_EXIT_FAILURE;
    vk_sim_question_free(&question);
    return status;
}

const vk_command vk_command_simulate = {
    .name = "simulate",
    .operands = "LOG",
    .summary = "Predict how a recorded application would run under other settings.",
    .details =
        "LOG is an event log of Spark's or Vonk's. It is first replayed as recorded, which shows\n"
        "the model's error. What you do not change stays as recorded.",
    .options =
        (const vk_option[]){
            {"--executors", "N", "Run on this many executors.", "--num-executors"},
            {"--executor-cores", "C", "Give each executor this many cores."},
            {"--conf", "KEY=VALUE", "Change a scheduler setting. May be repeated.", "-c"},
            {"--sweep", "executors=FROM..TO", "Compare time and cost over these sizes."},
            {"--deadline", "TIME", "Find the cheapest size that ends within this, such as 10m."},
            {"--lose-executor-at", "TIME",
             "Lose the busiest executor this long after the first job began."},
            {"--trace", NULL, "First print each decision of the scheduler, with its reason."},
            {"--job", "ID", "Trace only this job."},
            {"--stage", "ID", "Trace only this stage."},
            {"--offers", NULL, "Also trace offers, refusals and the order of pools."},
            {"--json", NULL, "Write JSON."},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
