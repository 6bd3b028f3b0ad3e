#include "sim/route.h"

#include "sim/study.h"

static bool read_question(const vk_http_call *call, vk_sim_question *question, vk_error *err)
{
    static const char *const parameters[][2] = {
        {"executors", "--executors"}, {"executorCores", "--executor-cores"},
        {"conf", "--conf"},           {"sweep", "--sweep"},
        {"deadline", "--deadline"},   {"loseExecutorAt", "--lose-executor-at"},
    };
    question->pools = vk_http_call_query(call, "pools");
    for (size_t i = 0; i < VK_COUNT(parameters); i++) {
        const char *value;
        for (size_t nth = 0; (value = vk_http_call_query_nth(call, parameters[i][0], nth)); nth++)
            if (!vk_sim_question_set(question, parameters[i][1], value, err)) return false;
    }
    return true;
}

bool vk_sim_route(const vk_api_app *app, const char *route, vk_http_call *call)
{
    if (strcmp(route, "vonk/whatif") != 0) return false;
    vk_sim_question question = {0};
    vk_sim_study study = {0};
    vk_error err;
    if (read_question(call, &question, &err) &&
        vk_sim_study_make(&study, app->store, app->notes, &question, &err)) {
        call->status = 200;
        vk_sim_write_json(&study, true, &call->reply);
    } else {
        vk_http_call_fail(call, 400, "%s", err.message);
    }
    vk_sim_study_free(&study);
    vk_sim_question_free(&question);
    return true;
}
