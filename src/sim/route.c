#include "sim/route.h"

#include "sim/study.h"

static const char *const parameters[] = {"executors",      "size",  "executorCores",
                                         "conf",           "sweep", "deadline",
                                         "loseExecutorAt", "pools", NULL};

static bool read_question(const vk_http_call *call, vk_sim_question *question, vk_error *err)
{
    question->pools = vk_http_call_query(call, "pools");
    for (const char *const *name = parameters; *name; name++) {
        const char *value;
        for (size_t nth = 0; (value = vk_http_call_query_nth(call, *name, nth)); nth++)
            if (!vk_sim_question_set(question, *name, value, err)) return false;
    }
    return true;
}

bool vk_sim_route(const vk_api_app *app, const char *route, vk_http_call *call)
{
    if (strcmp(route, "vonk/whatif") != 0) return false;
    if (!vk_http_call_check_query(call, parameters)) return true;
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
