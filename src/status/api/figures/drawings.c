/* What the pages draw: the timeline, and the graph of stages. */
#include "status/api/figures/figures.h"

/* Also maps each executor's number to its position in the list, plus one. */
static void put_executors(const vk_api_request *request, vk_map *positions)
{
    vk_json_writer *json = request->json;
    vk_json_begin_array(json, "executors");
    VK_LIST_EACH (executor, &request->store->executors, vk_executor_record, link) {
        if (!executor->cores && !executor->total_tasks) continue;
        vk_map_put(positions, (uint32_t)executor->number,
                   (void *)(uintptr_t)(positions->count + 1));
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, "id", executor->id);
        vk_json_put_text(json, "host", executor->host);
        vk_json_put_int(json, "cores", executor->cores);
        vk_json_put_int(json, "slots", vk_store_slots(request->store, executor));
        vk_json_put_int(json, "addedMs", executor->added_ms);
        vk_json_put_int(json, "removedMs", executor->removed_ms);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_task_columns(const vk_api_request *request, const vk_stage_list *stages,
                             const vk_map *positions)
{
    static const char *const names[] = {"id", "stage", "executor", "start", "duration", "state"};
    vk_buf columns[VK_COUNT(names)] = {0};
    vk_json_writer writers[VK_COUNT(names)];
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        writers[i] = (vk_json_writer){&columns[i]};
        vk_json_begin_array(&writers[i], NULL);
    }
    VK_EACH (stage, stages)
        VK_EACH (task, &(*stage)->task_rows) {
            const int64_t values[VK_COUNT(names)] = {
                task->id,
                stage - stages->items,
                (intptr_t)vk_map_get(positions, (uint32_t)task->executor->number) - 1,
                task->launched_ms - request->store->start_ms,
                vk_task_ms(*stage, task, request->app->now_ms),
                !task->ended                      ? 3
                : vk_ending_is_kill(task->ending) ? 2
                                                  : task->ending != VK_ENDING_SUCCESS,
            };
            for (size_t i = 0; i < VK_COUNT(names); i++)
                vk_json_put_int(&writers[i], NULL, values[i]);
        }
    vk_json_begin_object(request->json, "tasks");
    for (size_t i = 0; i < VK_COUNT(names); i++) {
        vk_json_end_array(&writers[i]);
        vk_json_put_raw(request->json, names[i], vk_buf_bytes(&columns[i]));
        vk_buf_free(&columns[i]);
    }
    vk_json_end_object(request->json);
}

static void begin_stage(vk_json_writer *json, const vk_stage_record *stage)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", stage->id);
    vk_json_put_int(json, "attempt", stage->attempt);
    vk_json_put_text(json, "name", stage->name);
    vk_json_put_text(json, "status", vk_stage_status_name(stage->status));
    vk_json_put_int(json, "submittedMs", stage->submitted_ms);
    vk_json_put_int(json, "completedMs", stage->completed_ms);
}

void vk_api_timeline(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    vk_stage_list stages = {0};
    if (!vk_figures_choose_stages(request, &stages)) return;
    vk_map positions = {0};
    int64_t dropped = 0;
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "startMs", request->store->start_ms);
    vk_json_put_int(json, "nowMs", request->app->now_ms);
    put_executors(request, &positions);
    vk_json_begin_array(json, "stages");
    VK_EACH (stage, &stages) {
        begin_stage(json, *stage);
        vk_json_end_object(json);
        dropped += (*stage)->dropped_rows;
    }
    vk_json_end_array(json);
    vk_json_put_int(json, "droppedTasks", dropped);
    put_task_columns(request, &stages, &positions);
    vk_json_end_object(json);
    vk_map_free(&positions);
    VK_VEC_FREE(&stages);
}

static void put_rdd(vk_json_writer *json, const vk_status_rdd *rdd)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", rdd->id);
    vk_json_put_text(json, "name", rdd->name);
    vk_json_put_text(json, "callSite", rdd->call_site);
    vk_json_put_text(json, "scope", rdd->scope);
    vk_ids_write(json, "parents", rdd->parents);
    vk_json_put_bool(json, "cached", rdd->level.memory || rdd->level.disk);
    vk_json_put_bool(json, "barrier", rdd->barrier);
    vk_json_end_object(json);
}

void vk_api_dag(const vk_api_request *request)
{
    vk_json_writer *json = request->json;
    vk_stage_list stages = {0};
    if (!vk_figures_choose_stages(request, &stages)) return;
    vk_json_begin_object(json, NULL);
    vk_json_begin_array(json, "stages");
    VK_EACH (item, &stages) {
        const vk_stage_record *stage = *item;
        begin_stage(json, stage);
        vk_json_put_int(json, "numTasks", stage->task_count);
        vk_json_put_int(json, "numCompleteTasks", stage->tasks.succeeded);
        vk_api_put_ids(json, "parents", stage->parents.items, stage->parents.count);
        vk_api_put_ids(json, "jobIds", stage->job_ids.items, stage->job_ids.count);
        vk_json_begin_array(json, "rdds");
        VK_EACH (rdd, &stage->rdds) put_rdd(json, &(*rdd)->info);
        vk_json_end_array(json);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_end_object(json);
    VK_VEC_FREE(&stages);
}
