/* Any event log gets an answer in valid JSON or a refusal, whatever is asked. The input's last line
 * is also read as the value of each option. */
#include "base/text/json.h"
#include "log_text.h"
#include "sim/study.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_options(const uint8_t *data, size_t size)
{
    static const char *const options[] = {"--executors", "--conf", "--sweep", "--deadline"};
    const uint8_t *line_end = size ? memrchr(data, '\n', size) : NULL;
    size_t skipped = line_end ? (size_t)(line_end + 1 - data) : 0;
    char *value = vk_strndup(size ? (const char *)data + skipped : "", size - skipped);
    vk_sim_question question = {0};
    vk_error err;
    for (size_t i = 0; i < VK_COUNT(options); i++)
        vk_sim_question_set(&question, options[i], value, &err);
    vk_sim_question_free(&question);
    free(value);
}

static void ask(const vk_store *store, const vk_log_notes *notes, size_t variety)
{
    vk_sim_question question = {variety % 3, .loses_executor = variety % 2, .loss_at_ms = 100};
    if (variety % 5 == 0) vk_conf_set(&question.conf, "spark.speculation", "true");
    if (variety % 7 == 0) vk_conf_set(&question.conf, "spark.dynamicAllocation.enabled", "true");
    if (variety % 11 == 0) question.deadline_ms = 2000;
    vk_sim_study study;
    vk_error err;
    if (vk_sim_study_make(&study, store, notes, &question, &err)) {
        vk_buf out = {0};
        vk_arena arena = {0};
        vk_sim_write_json(&study, true, &out);
        VK_ASSERT(vk_json_parse(vk_buf_bytes(&out), &arena, &err));
        vk_sim_write_text(&study, &out);
        vk_arena_free(&arena);
        vk_buf_free(&out);
    }
    vk_sim_study_free(&study);
    vk_sim_question_free(&question);
}

/* Days of virtual time would spend the fuzzer's on timers. */
static bool is_brief(const vk_store *store)
{
    vk_sim_workload workload;
    vk_error err;
    bool brief = !vk_sim_workload_build(&workload, store, &err) || workload.recorded_ms < 600000;
    vk_sim_workload_free(&workload);
    return brief;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_options(data, size);
    vk_store *store = vk_store_new((vk_retention){0});
    vk_log_notes notes = {0};
    if (read_log_text((vk_bytes){data, size}, store, &notes) && is_brief(store))
        ask(store, &notes, size);
    vk_log_notes_free(&notes);
    vk_store_free(store);
    return 0;
}
