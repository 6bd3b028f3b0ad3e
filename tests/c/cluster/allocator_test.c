/* The allocator's bookkeeping and its two threads, over a provider that follows a script. */
#include "cluster/allocator.h"
#include "support/test.h"

/* What the provider does with each launch, in turn: r runs it, f runs it and has it fail, p has it
 * preempted, q leaves it queued, s leaves it stuck, t refuses for now, and x refuses for good. The
 * last one repeats. */
static const char *script;

typedef struct driver {
    vk_backend_host host;
    vk_backend *backend;
    vk_conf conf;
    uv_loop_t loop;
    vk_buf told;
} driver;

static bool open_manager(vk_allocator *allocator, vk_error *err)
{
    (void)err;
    vk_allocator_ready(allocator);
    return true;
}

static bool launch(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)allocator;
    char step = *script;
    script += script[1] != '\0';
    instance->handle = vk_strndup(&step, 1);
    if (step != 't' && step != 'x') return true;
    free(instance->handle);
    instance->handle = NULL;
    return vk_fail(err, step == 't' ? VK_IO : VK_DENIED, "no");
}

static bool release(vk_allocator *allocator, vk_instance *instance, vk_error *err)
{
    (void)err;
    vk_allocator_ended(allocator, instance, true, "released");
    return true;
}

static void tick(vk_allocator *allocator)
{
    VK_LIST_EACH (instance, &allocator->instances, vk_instance, link) {
        const char *step = instance->handle ? instance->handle : "";
        if (*step == 'q')
            vk_allocator_pending(allocator, instance, VK_PENDING_QUEUED, instance->id);
        if (*step == 's') vk_allocator_pending(allocator, instance, VK_PENDING_REFUSED, "stuck");
        if (*step == 'r') vk_allocator_running(allocator, instance);
        if (*step == 'f' || *step == 'p')
            vk_allocator_ended(allocator, instance, *step == 'f', step);
    }
}

static void close_manager(vk_allocator *allocator)
{
    (void)allocator;
}

static void on_ready(vk_backend_host *host, const char *app_id, const char *attempt_id)
{
    (void)app_id, (void)attempt_id;
    vk_buf_puts(&((driver *)host)->told, "ready;");
}

static void on_failed(vk_backend_host *host, const vk_error *why)
{
    vk_buf_printf(&((driver *)host)->told, "failed %s;", why->message);
}

static void on_ended(vk_backend_host *host, const char *id, const char *reason, bool blame)
{
    vk_buf_printf(&((driver *)host)->told, "%s %s%s;", id, reason, blame ? "!" : "");
}

static void on_waiting(vk_backend_host *host, const char *reason)
{
    if (reason) vk_buf_printf(&((driver *)host)->told, "waiting %s;", reason);
}

static void on_stopped(vk_backend_host *host)
{
    vk_buf_puts(&((driver *)host)->told, "stopped;");
}

static void ask_for(driver *self, int32_t count)
{
    self->backend->demand(self->backend, &(vk_executor_demand){.count = count});
}

static void start(driver *self, const char *steps, int32_t count)
{
    static const vk_provider provider = {open_manager, launch, release, tick, close_manager};
    vk_error err;
    script = steps;
    uv_loop_init(&self->loop);
    self->host = (vk_backend_host){&self->loop,
                                   &self->conf,
                                   .ready = on_ready,
                                   .failed = on_failed,
                                   .executor_ended = on_ended,
                                   .waiting = on_waiting,
                                   .stopped = on_stopped};
    assert_ok(self->backend = vk_allocator_start(&self->host, &provider, &err));
    ask_for(self, count);
}

static void await(driver *self, const char *news)
{
    while (!strstr(vk_buf_text(&self->told), news)) uv_run(&self->loop, UV_RUN_ONCE);
}

static void finish(driver *self, const char *everything)
{
    self->backend->stop(self->backend, true);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&self->loop), 0);
    assert_string_equal(vk_buf_text(&self->told), everything);
    vk_buf_free(&self->told);
    vk_conf_free(&self->conf);
}

static void failures_are_replaced_up_to_the_limit_and_preemption_is_free(void **state)
{
    (void)state;
    driver self = {0};
    vk_conf_set(&self.conf, "spark.executor.maxNumFailures", "1");
    start(&self, "fppf", 1);
    await(&self, "failed");
    finish(&self, "ready;1 f!;2 p;3 p;4 f!;failed 2 executors have failed, which is more than "
                  "spark.executor.maxNumFailures allows; the last: f;stopped;");
}

static void a_lower_demand_gives_up_only_those_that_wait(void **state)
{
    (void)state;
    driver self = {0};
    start(&self, "rq", 2);
    await(&self, "waiting 2");
    ask_for(&self, 0);
    await(&self, "2 released");
    assert_null(strstr(vk_buf_text(&self.told), "1 released"));
    self.backend->kill(self.backend, "1");
    await(&self, "1 released");
    finish(&self, "ready;waiting 2;2 released;1 released;stopped;");
}

static void a_firm_refusal_fails_at_once(void **state)
{
    (void)state;
    driver self = {0};
    start(&self, "x", 1);
    await(&self, "failed");
    finish(&self, "ready;waiting no;failed no executor can start: no;stopped;");
}

static void no_refusal_fails_while_another_executor_is_queued(void **state)
{
    (void)state;
    driver self = {0};
    start(&self, "qx", 2);
    await(&self, "waiting no");
    ask_for(&self, 1);
    await(&self, "waiting 1");
    finish(&self, "ready;waiting no;waiting 1;stopped;");
}

static void a_firm_refusal_waits_for_an_executor_that_may_yet_start(void **state)
{
    (void)state;
    driver self = {0};
    vk_conf_set(&self.conf, "vonk.cluster.refusalTimeout", "10ms");
    start(&self, "sx", 2);
    await(&self, "failed");
    finish(&self, "ready;waiting no;failed no executor could start within 10 ms "
                  "(vonk.cluster.refusalTimeout): no;stopped;");
}

static void a_passing_refusal_fails_at_the_deadline(void **state)
{
    (void)state;
    driver self = {0};
    vk_conf_set(&self.conf, "vonk.cluster.refusalTimeout", "10ms");
    start(&self, "t", 1);
    await(&self, "failed");
    finish(&self, "ready;waiting no;failed no executor could start within 10 ms "
                  "(vonk.cluster.refusalTimeout): no;stopped;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failures_are_replaced_up_to_the_limit_and_preemption_is_free),
        cmocka_unit_test(a_lower_demand_gives_up_only_those_that_wait),
        cmocka_unit_test(a_firm_refusal_fails_at_once),
        cmocka_unit_test(no_refusal_fails_while_another_executor_is_queued),
        cmocka_unit_test(a_firm_refusal_waits_for_an_executor_that_may_yet_start),
        cmocka_unit_test(a_passing_refusal_fails_at_the_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
