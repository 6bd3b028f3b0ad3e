/* The store's life, its lookups, and what it keeps about the application as a whole. */
#include "status/store/index.h"

#include "base/text/json.h"
#include "base/text/text.h"

/* Stage names, call sites and errors repeat thousands of times, so records share them. */
typedef struct shared_text {
    struct shared_text *same_hash;
    uint64_t hash;
    int64_t references;
    char text[];
} shared_text;

static const char *hold_text(vk_map *texts, const char *text)
{
    vk_bytes bytes = vk_bytes_of(text);
    uint64_t hash = vk_hash_bytes(bytes);
    shared_text *found = vk_map_get(texts, hash);
    while (found && strcmp(found->text, text) != 0) found = found->same_hash;
    if (!found) {
        found = vk_alloc(sizeof *found + bytes.size + 1);
        *found = (shared_text){.hash = hash};
        memcpy(found->text, text, bytes.size + 1);
        found->same_hash = vk_map_put(texts, hash, found);
    }
    found->references++;
    return found->text;
}

static void release_text(vk_map *texts, const char *text)
{
    shared_text *gone = VK_CONTAINER(text, shared_text, text);
    if (--gone->references) return;
    shared_text *first = vk_map_remove(texts, gone->hash), **link = &first;
    while (*link != gone) link = &(*link)->same_hash;
    *link = gone->same_hash;
    if (first) vk_map_put(texts, first->hash, first);
    free(gone);
}

void vk_store_set_text(vk_store *store, const char **field, const char *text)
{
    const char *before = *field;
    if (before && text && strcmp(before, text) == 0) return;
    *field = text ? hold_text(&store->index->texts, text) : NULL;
    if (before) release_text(&store->index->texts, before);
}

/* The pairs and their texts share one allocation. */
void vk_store_set_pairs(vk_pairs *field, vk_pairs pairs)
{
    free((void *)field->items);
    *field = (vk_pairs){0};
    if (!pairs.count) return;
    size_t size = pairs.count * sizeof(vk_pair);
    for (size_t i = 0; i < pairs.count; i++)
        size += strlen(pairs.items[i].key) + strlen(pairs.items[i].value) + 2;
    vk_pair *items = vk_alloc(size);
    char *at = (char *)(items + pairs.count);
    for (size_t i = 0; i < pairs.count; i++) {
        items[i].key = at;
        items[i].value = at = stpcpy(at, pairs.items[i].key) + 1;
        at = stpcpy(at, pairs.items[i].value) + 1;
    }
    *field = (vk_pairs){items, pairs.count};
}

void vk_store_set_ids(vk_id_vec *field, vk_ids ids)
{
    field->count = 0;
    for (size_t i = 0; i < ids.count; i++) VK_PUSH(field, ids.items[i]);
}

bool vk_ids_hold(const vk_id_vec *ids, int32_t id)
{
    VK_EACH (item, ids)
        if (*item == id) return true;
    return false;
}

void vk_ids_remove(vk_id_vec *ids, int32_t id)
{
    for (size_t i = 0; i < ids->count; i++)
        if (ids->items[i] == id) {
            VK_REMOVE(ids, i);
            return;
        }
}

void vk_accumulators_write(vk_status_accumulators list, vk_buf *out)
{
    vk_json_writer json = {out};
    vk_json_begin_array(&json, NULL);
    for (const vk_status_accumulator *item = list.items; item < list.items + list.count; item++) {
        vk_json_begin_object(&json, NULL);
        vk_json_put_int(&json, "id", item->id);
        vk_json_put_optional(&json, "name", item->name);
        vk_json_put_optional(&json, "update", item->update);
        vk_json_put_optional(&json, "value", item->value);
        vk_json_end_object(&json);
    }
    vk_json_end_array(&json);
}

vk_retention vk_retention_of(const vk_conf *conf)
{
    return (vk_retention){
        .jobs = vk_conf_int(conf, VK_SET_RETAINED_JOBS),
        .stages = vk_conf_int(conf, VK_SET_RETAINED_STAGES),
        .tasks_per_stage = vk_conf_int(conf, VK_SET_RETAINED_TASKS),
        .tasks = vk_conf_int(conf, VK_SET_RETAINED_TASKS_IN_ALL),
        .dead_executors = vk_conf_int(conf, VK_SET_RETAINED_DEAD_EXECUTORS),
    };
}

vk_store *vk_store_new(vk_retention retention)
{
    vk_store *store = VK_NEW(vk_store);
    store->index = VK_NEW(struct vk_store_index);
    store->index->retention = retention;
    vk_store_set_text(store, &store->version, "");
    return store;
}

static void describe_app(vk_store *store, const vk_status_app *app)
{
    vk_store_set_text(store, &store->id, app->id);
    vk_store_set_text(store, &store->attempt, app->attempt);
    vk_store_set_text(store, &store->name, app->name);
    vk_store_set_text(store, &store->user, app->user);
}

void vk_store_free(vk_store *store)
{
    if (!store) return;
    struct vk_store_index *index = store->index;
    VK_LIST_EACH (job, &store->jobs, vk_job_record, link) vk_store_drop_job(store, job);
    while (store->stages.last) /* The last attempt of a stage is the quickest to unlink. */
        vk_store_drop_stage(store, VK_LIST_ITEM(store->stages.last, vk_stage_record, link));
    vk_id_vec stored = {0};
    VK_MAP_EACH (slot, &store->rdds) VK_PUSH(&stored, ((vk_rdd_record *)slot->value)->info.id);
    VK_EACH (id, &stored) vk_store_unpersist(store, *id);
    VK_VEC_FREE(&stored);
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        vk_store_free_executor(store, executor);
    for (size_t i = 0; i < VK_SECTION_COUNT; i++) free((void *)store->environment[i].items);
    vk_store_free_queries(store);
    VK_STRMAP_EACH (entry, &store->forgotten_by_pool) free(entry->value);
    vk_strmap_free(&store->forgotten_by_pool);
    describe_app(store, &(vk_status_app){0});
    vk_store_set_text(store, &store->version, NULL);
    VK_ASSERT(index->texts.count == 0 && store->rdds.count == 0);

    VK_VEC_FREE(&store->profiles);
    vk_map *maps[] = {&store->rdds,     &index->texts,        &index->jobs,        &index->stages,
                      &index->attempts, &index->wanting_jobs, &index->running_rows};
    for (size_t i = 0; i < VK_COUNT(maps); i++) vk_map_free(maps[i]);
    vk_strmap_free(&index->executors);
    vk_arena_free(&index->profiles);
    free(index);
    free(store);
}

static void app_start(vk_store *store, const vk_status_event *event)
{
    describe_app(store, &event->app);
    store->start_ms = event->time_ms;
    vk_executor_record *driver = vk_strmap_get(&store->index->executors, "driver");
    if (!driver || !event->app.driver_logs.count) return;
    vk_store_set_pairs(&driver->logs, event->app.driver_logs);
    vk_store_set_pairs(&driver->attributes, event->app.driver_attributes);
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const vk_pair *)a)->key, ((const vk_pair *)b)->key);
}

static void set_environment(vk_store *store, const vk_pairs *sections)
{
    for (size_t i = 0; i < VK_SECTION_COUNT; i++) {
        vk_pairs *kept = &store->environment[i];
        vk_store_set_pairs(kept, sections[i]);
        if (kept->count) qsort((void *)kept->items, kept->count, sizeof(vk_pair), by_key);
    }
}

static void add_profile(vk_store *store, vk_status_event event)
{
    vk_status_event_keep(&event, &store->index->profiles);
    VK_PUSH(&store->profiles, event.profile);
}

static int64_t time_of(const vk_status_event *event)
{
    if (event->kind == VK_STATUS_TASK_START || event->kind == VK_STATUS_TASK_END)
        return VK_MAX(event->task.launched_ms, event->task.finished_ms);
    if (event->kind == VK_STATUS_STAGE_SUBMITTED || event->kind == VK_STATUS_STAGE_COMPLETED)
        return VK_MAX(event->stage.submitted_ms, event->stage.completed_ms);
    return event->time_ms;
}

void vk_store_apply(void *user, const vk_status_event *event)
{
    vk_store *store = user;
    store->latest_ms = VK_MAX(store->latest_ms, time_of(event));
    switch (event->kind) {
    case VK_STATUS_LOG_START:
        if (event->app.version) vk_store_set_text(store, &store->version, event->app.version);
        break;
    case VK_STATUS_APP_START: app_start(store, event); break;
    case VK_STATUS_APP_END:
        store->completed = true;
        store->end_ms = event->time_ms;
        store->exit_code = event->app.exit_code;
        break;
    case VK_STATUS_ENVIRONMENT: set_environment(store, event->environment); break;
    case VK_STATUS_PROFILE_ADDED: add_profile(store, *event); break;
    case VK_STATUS_JOB_START: vk_store_job_start(store, event); break;
    case VK_STATUS_JOB_END: vk_store_job_end(store, event); break;
    case VK_STATUS_STAGE_SUBMITTED: vk_store_stage_submitted(store, event); break;
    case VK_STATUS_STAGE_COMPLETED: vk_store_stage_completed(store, &event->stage); break;
    case VK_STATUS_TASK_START: vk_store_task_start(store, &event->task); break;
    case VK_STATUS_TASK_END: vk_store_task_end(store, &event->task); break;
    case VK_STATUS_EXECUTOR_ADDED:
    case VK_STATUS_EXECUTOR_REMOVED:
    case VK_STATUS_STORAGE_ADDED: vk_store_executor_changed(store, event); break;
    case VK_STATUS_STORAGE_REMOVED: break; /* The executor's removal says the same. */
    case VK_STATUS_EXCLUSION: vk_store_exclusion(store, event); break;
    case VK_STATUS_BLOCK_UPDATED: vk_store_block_updated(store, &event->block); break;
    case VK_STATUS_UNPERSIST: vk_store_unpersist(store, event->block.rdd); break;
    case VK_STATUS_STAGE_PEAKS: vk_store_stage_peaks(store, &event->peaks); break;
    case VK_STATUS_QUERY_START:
    case VK_STATUS_QUERY_REPLANNED:
    case VK_STATUS_QUERY_END: vk_store_query_changed(store, event); break;
    }
}

const vk_job_record *vk_store_job(const vk_store *store, int32_t id)
{
    return vk_map_get(&store->index->jobs, (uint32_t)id);
}

const vk_stage_record *vk_store_stage(const vk_store *store, int32_t id)
{
    return vk_map_get(&store->index->stages, (uint32_t)id);
}

const vk_stage_record *vk_store_attempt(const vk_store *store, int32_t id, int32_t attempt)
{
    return vk_map_get(&store->index->attempts, vk_store_key(id, attempt));
}

const char *vk_store_setting(const vk_store *store, const char *key)
{
    vk_pairs settings = store->environment[VK_SECTION_SPARK];
    if (!settings.count) return NULL;
    const vk_pair *found =
        bsearch(&(vk_pair){key}, settings.items, settings.count, sizeof *found, by_key);
    return found ? found->value : NULL;
}

int32_t vk_store_slots(const vk_store *store, const vk_executor_record *executor)
{
    const char *setting = vk_store_setting(store, "spark.task.cpus");
    double cpus = 1;
    if (setting && !vk_parse_real(setting, &cpus)) cpus = 1;
    VK_EACH (profile, &store->profiles) {
        if (profile->id != executor->profile) continue;
        for (size_t i = 0; i < profile->request_count; i++) {
            const vk_status_request *request = &profile->requests[i];
            if (request->per_task && strcmp(request->name, "cpus") == 0) cpus = request->amount;
        }
    }
    return cpus >= 1 ? (int32_t)(executor->cores / cpus) : executor->cores;
}

const char *vk_job_status_name(vk_job_status status)
{
    return (const char *[]){"RUNNING", "SUCCEEDED", "FAILED", "UNKNOWN"}[status];
}

const char *vk_stage_status_name(vk_stage_status status)
{
    return (const char *[]){"ACTIVE", "COMPLETE", "FAILED", "PENDING", "SKIPPED"}[status];
}
