/* Jobs in the background, their properties, and cancelling. */
#include "api/handles.h"

struct vonk_job {
    vonk_context *context; /* NULL if it was given no RDD. */
    vk_link link;
    vonk_error *error; /* Either this or `job`. */
    vk_job *job;
    uint32_t *partitions;
    uint32_t reducers;
    vonk_result_handler *handler;
    void *user;
    vonk_records records; /* Reused for each result. */
};

static bool deliver(void *user, const vk_result *result, vk_error *err)
{
    vonk_job *self = user;
    if (!self->handler) return true;
    uint32_t partition = self->partitions ? self->partitions[result->position] : result->position;
    self->records.records.count = 0;
    if (!vk_records_append(&self->records, result->bytes, err)) return false;
    vk_callback callback = {self->context, .is_handler = true};
    vk_callback_enter(&callback);
    bool accepted = self->handler(self->user, partition, &self->records);
    vk_callback_leave(&callback);
    return accepted || vk_fail(err, VK_JOB, "the result handler refused partition %u", partition);
}

static void discard_nothing(void *user)
{
    (void)user;
}

static vonk_job *make_job(vonk_rdd *rdd, const char *function)
{
    vonk_job *self = VK_NEW(vonk_job);
    self->error = vk_rdd_error(rdd, function);
    if (!rdd) return self;
    self->context = rdd->context;
    pthread_mutex_lock(&self->context->lock);
    vk_list_append(&self->context->jobs, &self->link);
    pthread_mutex_unlock(&self->context->lock);
    return self;
}

static vonk_job *start(vonk_job *self, const char *function, vk_job_request *request)
{
    vk_error err;
    self->job = vk_start_job(self->context, function, request, &err);
    if (!self->job) self->error = vk_error_export(function, &err);
    return self;
}

vonk_job *vonk_submit(vonk_rdd *rdd, const uint32_t *partitions, uint32_t count,
                      vonk_result_handler *handler, void *user)
{
    vonk_job *self = make_job(rdd, __func__);
    if (self->error) return self;
    if (partitions) self->partitions = vk_memdup(partitions, count * sizeof *partitions);
    self->handler = handler;
    self->user = user;
    vk_job_kind kind = handler ? VK_JOB_COLLECT : VK_JOB_COUNT;
    return start(self, __func__,
                 &(vk_job_request){kind, rdd->node, partitions, count, .on_result = deliver,
                                   .on_discard = handler ? NULL : discard_nothing, .user = self});
}

vonk_job *vonk_submit_map_stage(vonk_rdd *rdd)
{
    vonk_job *self = make_job(rdd, __func__);
    if (self->error) return self;
    if (!rdd->shuffle) {
        vk_error err;
        vk_fail(&err, VK_INVALID, "the RDD is not the result of exactly one shuffle");
        self->error = vk_error_export(__func__, &err);
        return self;
    }
    self->reducers = rdd->shuffle->shape.partitions;
    return start(self, __func__, &(vk_job_request){VK_JOB_MAP_STAGE, rdd->shuffle});
}

int64_t vonk_job_id(const vonk_job *job)
{
    return job && job->job ? (int64_t)vk_job_id(job->job) : -1;
}

bool vonk_job_wait(vonk_job *job, int64_t timeout_ms)
{
    if (!job || !job->job || vk_context_is_forked(job->context)) return true;
    return vk_job_wait(job->job, VK_UNTIL_END, vk_in_handler() ? 0 : timeout_ms);
}

void vonk_job_cancel(vonk_job *job, const char *reason)
{
    if (job && job->job) vk_job_cancel(job->job, reason);
}

uint64_t vonk_job_shuffle_bytes(vonk_job *job, uint32_t partition)
{
    if (!job || !job->job || partition >= job->reducers) return 0;
    const uint64_t *bytes = vonk_job_wait(job, -1) ? vk_job_reducer_bytes(job->job) : NULL;
    return bytes ? bytes[partition] : 0;
}

vonk_error *vonk_job_finish(vonk_job *job)
{
    if (!job) return vk_error_null(__func__, "the job");
    if (job->job && vk_context_is_forked(job->context)) {
        vk_error err;
        vk_fail(&err, VK_INVALID, "a job cannot be used in a forked copy of its process");
        return vk_error_export(__func__, &err);
    }
    if (!vonk_job_wait(job, -1)) return vk_error_if_in_handler(__func__, "a job");
    vonk_error *error = job->job ? vk_error_of_job(job->job) : job->error;
    if (job->context) {
        pthread_mutex_lock(&job->context->lock);
        vk_list_remove(&job->context->jobs, &job->link);
        pthread_mutex_unlock(&job->context->lock);
    }
    vk_job_release(job->job);
    VK_VEC_FREE(&job->records.records);
    free(job->partitions);
    free(job);
    return error;
}

void vk_free_jobs(vonk_context *context)
{
    VK_LIST_EACH (job, &context->jobs, vonk_job, link) vonk_error_free(vonk_job_finish(job));
}

static vonk_error *set_property(const char *function, vonk_context *context, const char *key,
                                const char *value)
{
    vonk_error *error =
        key ? vk_context_error(context, function) : vk_error_null(function, "the key");
    if (!error) vk_conf_set(vk_thread_properties(context), key, value);
    return error;
}

vonk_error *vonk_set_property(vonk_context *context, const char *key, const char *value)
{
    return set_property(__func__, context, key, value);
}

vonk_error *vonk_set_pool(vonk_context *context, const char *pool)
{
    return set_property(__func__, context, VK_PROPERTY_POOL, pool);
}

vonk_error *vonk_set_group(vonk_context *context, const char *group, const char *description)
{
    vonk_error *error = set_property(__func__, context, VK_PROPERTY_GROUP, group);
    return error ? error : set_property(__func__, context, "spark.job.description", description);
}

vonk_error *vonk_set_tags(vonk_context *context, const char *tags)
{
    return set_property(__func__, context, VK_PROPERTY_TAGS, tags);
}

static void cancel(vonk_context *context, vk_cancel_scope scope, const char *name)
{
    if (context && context->driver && name)
        vk_driver_cancel(context->driver, &(vk_cancellation){scope, .name = name});
}

void vonk_cancel_group(vonk_context *context, const char *group)
{
    cancel(context, VK_CANCEL_GROUP, group);
}

void vonk_cancel_tag(vonk_context *context, const char *tag)
{
    cancel(context, VK_CANCEL_TAG, tag);
}

void vonk_cancel_all(vonk_context *context)
{
    cancel(context, VK_CANCEL_ALL, "");
}

bool vonk_kill_task(vonk_context *context, int64_t task_id)
{
    return context && context->driver && vk_driver_kill_task(context->driver, task_id, true, NULL);
}
