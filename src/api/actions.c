/* The actions that wait for their job. */
#include "api/handles.h"

enum { TAKE_GROWTH = 4 };

vk_job *vk_start_job(vonk_context *context, const char *function, vk_job_request *request,
                     vk_error *err)
{
    vk_conf *properties = vk_thread_properties(context);
    vk_conf_set(properties, VK_PROPERTY_CALL_SITE, function);
    request->properties = properties;
    if (!request->partitions) request->partition_count = request->node->shape.partitions;
    return vk_job_submit(context->driver, request, err);
}

static vonk_error *finish_job(vk_job *job)
{
    vk_job_wait(job, VK_UNTIL_END, -1);
    return vk_error_of_job(job);
}

/* `input_version` may be NULL. */
static vonk_error *run_job(vonk_context *context, const char *function, vk_job_request *request,
                           uint64_t *input_version)
{
    vonk_error *error = vk_error_if_in_handler(function, "a job");
    if (error) return error;
    vk_error err;
    vk_job *job = vk_start_job(context, function, request, &err);
    error = job ? finish_job(job) : vk_error_export(function, &err);
    if (!error && input_version) *input_version = vk_job_input_version(job);
    vk_job_release(job);
    return error;
}

static bool add_count(void *total, const vk_result *result, vk_error *err)
{
    (void)err;
    vk_cursor in = vk_cursor_over(result->bytes);
    *(uint64_t *)total += vk_read_varint(&in);
    return true;
}

static void discard_count(void *total)
{
    *(uint64_t *)total = 0;
}

vonk_error *vonk_count(vonk_rdd *rdd, uint64_t *out)
{
    if (!out) return vk_error_null(__func__, "out");
    uint64_t total = 0;
    vonk_error *error = vk_rdd_error(rdd, __func__);
    if (!error)
        error = run_job(rdd->context, __func__,
                        &(vk_job_request){VK_JOB_COUNT, rdd->node, .on_result = add_count,
                                          .on_discard = discard_count, .user = &total},
                        NULL);
    *out = error ? 0 : total;
    return error;
}

typedef struct gathering {
    vonk_records *records;
    uint32_t count;
    vk_bytes *results; /* By position, in the records' arena. */
} gathering;

static bool keep_result(void *user, const vk_result *result, vk_error *err)
{
    (void)err;
    gathering *self = user;
    const char *copy =
        vk_arena_text(&self->records->bytes, (const char *)result->bytes.data, result->bytes.size);
    self->results[result->position] = (vk_bytes){(const uint8_t *)copy, result->bytes.size};
    return true;
}

static void discard_results(void *user)
{
    gathering *self = user;
    memset(self->results, 0, self->count * sizeof *self->results);
}

/* Appends the records of `count` partitions from `first`, at most `limit` of each unless 0. */
static vonk_error *gather(vonk_context *context, const char *function, vk_node *node,
                          uint32_t first, uint32_t count, uint64_t limit, vonk_records *records,
                          uint64_t *input_version)
{
    uint32_t *partitions = VK_NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) partitions[i] = first + i;
    gathering results = {records, count, VK_NEW_ARRAY(vk_bytes, count)};
    vk_job_request request = {VK_JOB_COLLECT,
                              node,
                              partitions,
                              count,
                              .limit = limit,
                              .on_result = keep_result,
                              .on_discard = discard_results,
                              .user = &results};
    vonk_error *error = run_job(context, function, &request, input_version);
    vk_error err;
    for (uint32_t i = 0; !error && i < count; i++)
        if (!vk_records_append(records, results.results[i], &err))
            error = vk_error_export(function, &err);
    free(results.results);
    free(partitions);
    return error;
}

static vonk_error *hand_over(vonk_records *records, vonk_error *error, vonk_records **out)
{
    if (error) vonk_records_free(records);
    *out = error ? NULL : records;
    return error;
}

vonk_error *vk_collect_node(vonk_context *context, const char *function, vk_node *node,
                            vonk_records **out)
{
    vonk_records *records = VK_NEW(vonk_records);
    return hand_over(
        records, gather(context, function, node, 0, node->shape.partitions, 0, records, NULL), out);
}

vonk_error *vonk_collect(vonk_rdd *rdd, vonk_records **out)
{
    if (!out) return vk_error_null(__func__, "out");
    vonk_error *error = vk_rdd_error(rdd, __func__);
    return error ? hand_over(NULL, error, out)
                 : vk_collect_node(rdd->context, __func__, rdd->node, out);
}

vonk_error *vonk_take(vonk_rdd *rdd, size_t count, vonk_records **out)
{
    if (!out) return vk_error_null(__func__, "out");
    vonk_error *error = vk_rdd_error(rdd, __func__);
    vonk_records *records = VK_NEW(vonk_records);
    uint32_t partitions = vonk_partition_count(rdd);
    uint32_t done = 0, batch = 1;
    uint64_t version = 0;
    while (!error && done < partitions && records->records.count < count) {
        uint64_t earlier = version;
        batch = VK_MIN(batch, partitions - done);
        error = gather(rdd->context, __func__, rdd->node, done, batch,
                       count - records->records.count, records, &version);
        if (done && version != earlier) { /* Nobody has seen the records of the old shuffle. */
            records->records.count = done = 0;
        } else {
            done += batch;
            batch *= TAKE_GROWTH;
        }
    }
    records->records.count = VK_MIN(records->records.count, count);
    return hand_over(records, error, out);
}

static vk_job *start_partition(vonk_rdd *rdd, uint32_t partition, vonk_error **error)
{
    if (*error || partition == vonk_partition_count(rdd)) return NULL;
    vk_error err;
    vk_job *job = vk_start_job(rdd->context, "vonk_iterate",
                               &(vk_job_request){VK_JOB_COLLECT, rdd->node, &partition, 1}, &err);
    if (!job) *error = vk_error_export("vonk_iterate", &err);
    return job;
}

/* True to go on. */
static bool visit_result(vk_job *job, vonk_visitor *visit, void *user, vonk_error **error)
{
    vk_result result;
    vonk_records records = {0};
    vk_error err;
    if (!*error && vk_job_take(job, &result) && !vk_records_append(&records, result.bytes, &err))
        *error = vk_error_export("vonk_iterate", &err);
    bool wanted = !*error;
    for (size_t i = 0; wanted && i < records.records.count; i++)
        wanted = visit(user, records.records.items[i]);
    VK_VEC_FREE(&records.records);
    return wanted;
}

/* The next partition is computed while this one is visited. */
vonk_error *vonk_iterate(vonk_rdd *rdd, vonk_visitor *visit, void *user)
{
    vonk_error *error =
        visit ? vk_rdd_error(rdd, __func__) : vk_error_null(__func__, "the visitor");
    if (!error) error = vk_error_if_in_handler(__func__, "a job");
    vk_job *job = start_partition(rdd, 0, &error);
    bool wanted = true;
    uint64_t version = 0;
    for (uint32_t partition = 1; job && wanted; partition++) {
        vk_error err;
        error = finish_job(job);
        if (!error && !vk_job_check_inputs(job, &version, &err))
            error = vk_error_export(__func__, &err);
        vk_job *next = start_partition(rdd, partition, &error);
        vk_callback callback = {rdd->context};
        vk_callback_enter(&callback);
        wanted = visit_result(job, visit, user, &error);
        vk_callback_leave(&callback);
        vk_job_release(job);
        job = next;
    }
    if (job) vk_job_cancel(job, "the visitor stopped");
    vk_job_release(job);
    return error;
}

static vonk_error *save(const char *function, vonk_rdd *rdd, const vk_output_spec *output)
{
    vonk_error *error =
        output->path ? vk_rdd_error(rdd, function) : vk_error_null(function, "the path");
    return error ? error
                 : run_job(rdd->context, function,
                           &(vk_job_request){VK_JOB_SAVE, rdd->node, .output = output}, NULL);
}

vonk_error *vonk_save_text(vonk_rdd *rdd, const char *path, const char *codec)
{
    return save(__func__, rdd, &(vk_output_spec){VK_OUTPUT_TEXT, path, codec});
}

vonk_error *vonk_save_sequence_file(vonk_rdd *rdd, const char *path, const char *codec)
{
    vk_output_spec output = {VK_OUTPUT_SEQUENCE, path, codec, .key_kind = VK_WRITABLE_BYTES,
                             .value_kind = VK_WRITABLE_BYTES};
    return save(__func__, rdd, &output);
}
