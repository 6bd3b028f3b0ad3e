/* A job's life: submission, its end in the scheduler, then its output and checkpoints. */
#include "driver/context.h"

#include "base/log.h"
#include "base/os/work.h"

/* Making and releasing */

static vk_goal_kind goal_of(const vk_job_request *request)
{
    if (request->kind == VK_JOB_COLLECT) return VK_GOAL_COLLECT;
    if (request->kind != VK_JOB_SAVE) return VK_GOAL_COUNT;
    const vk_output_spec *output = request->output;
    if (output->format == VK_OUTPUT_PICKLES) return VK_GOAL_SAVE_PICKLES;
    return output->format == VK_OUTPUT_SEQUENCE || request->pairs ? VK_GOAL_SAVE_SEQUENCE
                                                                  : VK_GOAL_SAVE_TEXT;
}

static void run_begin(vk_driver *driver, vk_engine_call *call)
{
    (void)driver;
    vk_job_begin((vk_job *)call);
}

vk_job *vk_job_new(vk_driver *driver, const vk_job_request *request)
{
    vk_job *job = VK_NEW(vk_job);
    job->call.run = run_begin;
    job->driver = driver;
    job->references = 1;
    job->goal = (vk_goal){goal_of(request), request->limit};
    job->request = *request;
    job->request.node = vk_node_hold(request->node);
    job->request.output = NULL;
    if (request->partitions)
        job->request.partitions =
            vk_memdup(request->partitions, request->partition_count * sizeof(uint32_t));
    else
        job->request.partition_count = request->node->shape.partitions;
    if (request->properties) vk_conf_merge(&job->properties, request->properties);
    pthread_mutex_init(&job->lock, NULL);
    vk_cond_init(&job->changed);
    return job;
}

vk_job *vk_job_hold(vk_job *job)
{
    atomic_fetch_add_explicit(&job->references, 1, memory_order_relaxed);
    return job;
}

void vk_job_release(vk_job *job)
{
    if (!job || atomic_fetch_sub_explicit(&job->references, 1, memory_order_acq_rel) > 1) return;
    vk_node_release(job->request.node);
    vk_output_free(job->output);
    vk_results_free(job);
    free((void *)job->request.partitions);
    vk_conf_free(&job->properties);
    vk_conf_free(&job->output_conf);
    vk_buf_free(&job->receipts);
    vk_buf_free(&job->held_updates);
    VK_VEC_FREE(&job->marked);
    free(job->failure);
    free(job->reducer_bytes);
    pthread_mutex_destroy(&job->lock);
    pthread_cond_destroy(&job->changed);
    free(job);
}

/* Submission (DAG-1, DAG-2) */

static vk_job_spec spec_of(vk_job *job)
{
    const vk_job_request *request = &job->request;
    return (vk_job_spec){.id = job->id,
                         .dataset = &request->node->shape,
                         .map_stage = request->kind == VK_JOB_MAP_STAGE,
                         .partitions = request->partitions,
                         .partition_count = request->partition_count,
                         .properties = &job->properties,
                         .user = job,
                         .streams_results = request->on_result && !request->on_discard};
}

void vk_job_settings(const vk_job *job, vk_conf *out)
{
    vk_conf_merge(out, &job->driver->app.conf);
    VK_STRMAP_EACH (entry, &job->properties.entries)
        if (vk_starts_with(entry->key, VK_HADOOP_PREFIX))
            vk_conf_set(out, entry->key, entry->value);
}

static bool begin_output(vk_job *job, const vk_job_request *request, vk_error *err)
{
    vk_job_settings(job, &job->output_conf);
    if (request->output_conf) vk_conf_merge(&job->output_conf, request->output_conf);
    job->output = vk_output_begin(&job->output_conf, request->output, err);
    return job->output != NULL;
}

vk_job *vk_job_submit(vk_driver *driver, const vk_job_request *request, vk_error *err)
{
    if (!vk_engine_is_usable(driver, err)) return NULL;
    vk_job *job = vk_job_new(driver, request);
    vk_job_spec spec = spec_of(job);
    if (vk_job_check(&spec, err) &&
        (request->kind != VK_JOB_SAVE || begin_output(job, request, err))) {
        job->id = atomic_fetch_add(&driver->jobs.next_id, 1);
        if (vk_engine_post(driver, &vk_job_hold(job)->call)) return job;
        job->references--;
        vk_engine_is_usable(driver, err);
    }
    vk_job_release(job);
    return NULL;
}

static void log_lineage(const vk_job *job)
{
    vk_buf text = {0};
    vk_map seen = {0};
    VK_VEC(vk_node *) waiting = {0};
    for (vk_node *node = job->request.node; node; node = waiting.count ? VK_POP(&waiting) : NULL) {
        vk_buf_printf(&text, "\n  (%u) %s[%u] at %s", node->shape.partitions,
                      vk_report_node_name(node), node->shape.id,
                      node->call_site ? node->call_site : "an unknown place");
        for (uint32_t i = node->shape.parent_count; i-- > 0;)
            if (!vk_map_put(&seen, node->shape.parents[i]->id, node))
                VK_PUSH(&waiting, vk_node_parent(node, i));
    }
    vk_log(VK_LOG_INFO, "The lineage of job %u:%s", job->id, vk_buf_text(&text));
    VK_VEC_FREE(&waiting);
    vk_map_free(&seen);
    vk_buf_free(&text);
}

void vk_job_begin(vk_job *job)
{
    vk_driver *driver = job->driver;
    vk_list_append(&driver->jobs.active, &job->link);
    if (job->cancelled)
        vk_job_set_failure(job, VK_CANCELLED, "the job was cancelled before its checkpoint began");
    if (job->failure) {
        vk_job_advance(job);
        return;
    }
    job->scheduled = true;
    job->arrival = driver->jobs.next_arrival++;
    if (job->output) job->goal.output = vk_output_ticket(job->output);
    if (vk_log_enabled(VK_LOG_INFO) && vk_conf_bool(&driver->app.given, VK_SET_LOG_LINEAGE))
        log_lineage(job);
    vk_progress_watch(driver);
    vk_engine_step(driver, &(vk_event){VK_EVENT_JOB_SUBMITTED, .job = spec_of(job)});
}

/* Cancelling */

typedef struct cancel_call {
    vk_engine_call call;
    vk_cancellation what;
} cancel_call;

static void free_cancel(cancel_call *order)
{
    free((char *)order->what.name);
    free((char *)order->what.reason);
    free(order);
}

static void run_cancel(vk_driver *driver, vk_engine_call *call)
{
    vk_cancellation what = ((cancel_call *)call)->what;
    VK_LIST_EACH (job, &driver->jobs.active, vk_job, link) {
        bool named = what.scope == VK_CANCEL_JOB && job->id == what.id;
        if (!job->child || !(named || vk_cancel_covers(what.scope, what.name, &job->properties)))
            continue;
        if (named) what.id = job->child->id;
        job->child->cancelled = true;
    }
    vk_engine_step(driver, &(vk_event){VK_EVENT_CANCEL, .cancel = {what.scope, what.id, what.name,
                                                                   what.future_jobs, what.reason}});
    free_cancel((cancel_call *)call);
}

void vk_driver_cancel(vk_driver *driver, const vk_cancellation *what)
{
    cancel_call *order = VK_NEW(cancel_call);
    *order = (cancel_call){{.run = run_cancel}, *what};
    order->what.name = vk_strdup(what->name);
    order->what.reason = vk_strdup(what->reason);
    if (!vk_engine_post(driver, &order->call)) free_cancel(order);
}

void vk_job_cancel(vk_job *job, const char *reason)
{
    vk_driver_cancel(job->driver, &(vk_cancellation){VK_CANCEL_JOB, job->id, .reason = reason});
}

/* Results */

void vk_job_set_failure(vk_job *job, vk_code code, const char *message)
{
    if (job->failure) return;
    job->code = code;
    job->failure = vk_strdup(message);
}

static void hand_to_callback(vk_job *job, const vk_result *result)
{
    vk_error err;
    if (job->failure || job->request.on_result(job->request.user, result, &err)) return;
    vk_job_set_failure(job, err.code, err.message);
    vk_engine_step(job->driver, &(vk_event){VK_EVENT_CANCEL, .cancel = {VK_CANCEL_JOB, job->id,
                                                                        .reason = err.message}});
}

void vk_job_deliver(vk_job *job, uint32_t position, const vk_task_payload *payload)
{
    vk_bytes bytes = payload->mapped ? payload->mapped->bytes : payload->end->result;
    if (job->output) {
        vk_buf_put_bytes(&job->receipts, bytes);
    } else if (job->request.on_result) {
        hand_to_callback(job, &(vk_result){position, bytes});
    } else if (vk_results_put(job, position, bytes, payload->mapped) && !job->waking) {
        VK_PUSH(&job->driver->jobs.to_wake, vk_job_hold(job));
        job->waking = true;
    }
}

/* Parts whose receipts are dropped are never published, and go with those of failed attempts. */
void vk_job_discard_results(vk_job *job)
{
    job->receipts.size = job->held_updates.size = 0;
    if (job->request.on_discard) job->request.on_discard(job->request.user);
}

void vk_jobs_wake(vk_driver *driver)
{
    VK_EACH (each, &driver->jobs.to_wake) {
        vk_job *job = *each;
        job->waking = false;
        if (!job->ended) pthread_cond_broadcast(&job->changed);
        vk_job_release(job);
    }
    driver->jobs.to_wake.count = 0;
}

/* The end */

static void finish(vk_job *job)
{
    vk_driver *driver = job->driver;
    vk_list_remove(&driver->jobs.active, &job->link);
    if (job->parent) vk_checkpoint_conclude(job);
    vk_progress_clear(driver);
    if (job->request.on_end) job->request.on_end(job->request.user, job);
    vk_node_release(job->request.node);
    job->request.node = NULL;

    pthread_mutex_lock(&job->lock);
    job->ended = true;
    pthread_mutex_unlock(&job->lock);
    pthread_cond_broadcast(&job->changed);

    vk_job *parent = job->parent;
    vk_job_release(job);
    vk_checkpoint_release_lineages(driver);
    if (parent) vk_job_advance(parent);
}

static void settle_output(void *user)
{
    vk_job *job = user;
    for (vk_cursor in = vk_cursor_over(vk_buf_bytes(&job->receipts)); in.left;)
        vk_output_add(job->output, vk_read_bytes(&in));
    if (!job->failure && vk_output_commit(job->output, &job->work_error))
        job->work_error.code = VK_OK;
    vk_output_free(job->output);
}

static void on_output_settled(void *user)
{
    vk_job *job = user;
    job->output = NULL;
    job->busy = false;
    if (job->work_error.code)
        vk_job_set_failure(job, job->work_error.code, job->work_error.message);
    vk_job_advance(job);
}

void vk_job_advance(vk_job *job)
{
    if (job->scheduled || job->busy || job->child || job->ended) return;
    if (job->output) {
        if (job->failure && job->live_attempts) return; /* Its tasks could still write there. */
        job->busy = true;
        vk_work_start(&job->driver->engine.loop, settle_output, on_output_settled, job);
    } else if (!vk_checkpoint_next(job)) {
        finish(job);
    }
}

static void run_advance(vk_driver *driver, vk_engine_call *call)
{
    (void)driver;
    vk_job *job = (vk_job *)call;
    job->scheduled = false;
    vk_job_advance(job);
}

void vk_job_take_end(vk_job *job, const vk_action *action)
{
    vk_driver *driver = job->driver;
    if (action->job_end.code && driver->engine.failure)
        vk_job_set_failure(job, VK_JOB, driver->engine.failure);
    if (action->job_end.code) vk_job_set_failure(job, action->job_end.code, action->text);
    if (action->job_end.reducer_bytes)
        job->reducer_bytes = vk_memdup(action->job_end.reducer_bytes,
                                       job->request.node->shape.partitions * sizeof(uint64_t));
    job->input_version = action->job_end.input_version;
    /* The remaining actions may still point at its datasets. */
    job->call.run = run_advance;
    vk_engine_defer(driver, &job->call);
}

/* What callers read */

uint32_t vk_job_id(const vk_job *job)
{
    return job->id;
}

bool vk_job_succeeded(const vk_job *job, vk_error *err)
{
    return !job->failure || vk_fail(err, job->code, "%s", job->failure);
}

const char *vk_job_failure(const vk_job *job)
{
    return job->failure;
}

const uint64_t *vk_job_reducer_bytes(const vk_job *job)
{
    return job->reducer_bytes;
}

uint64_t vk_job_input_version(const vk_job *job)
{
    return job->input_version + 1;
}

bool vk_job_check_inputs(const vk_job *job, uint64_t *version, vk_error *err)
{
    if (!*version) *version = vk_job_input_version(job);
    return *version == vk_job_input_version(job) ||
           vk_fail(err, VK_JOB,
                   "a lost map output differed when recomputed, and the program has already seen "
                   "records that came from the earlier one. Going on would lose or repeat records. "
                   "Make the work before the shuffle deterministic, or checkpoint the RDD before "
                   "it, and iterate again");
}

void vk_jobs_free(vk_jobs *jobs)
{
    VK_VEC_FREE(&jobs->to_wake);
}
