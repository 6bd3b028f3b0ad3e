/* Spark's REST submission protocol (REST-1 to REST-3). */
#include "cluster/standalone/master_server.h"

#include "base/text/text.h"
#include "cluster/standalone/rest.h"

enum { HTTP_UNKNOWN_VERSION = 468 };

typedef struct exchange {
    vk_master_server *server;
    vk_http_call *call;
    vk_json_writer json;
    const char *id; /* What follows the route's name. */
} exchange;

static void begin(exchange *x, int status, const char *action)
{
    x->call->status = status;
    vk_json_begin_object(&x->json, NULL);
    vk_json_put_text(&x->json, "action", action);
    vk_json_put_text(&x->json, "serverSparkVersion", VK_SPARK_VERSION);
}

static void fail(exchange *x, int status, const char *message)
{
    begin(x, status, "ErrorResponse");
    vk_json_put_text(&x->json, "message", message);
}

static void conclude(exchange *x, const char *action, const char *refusal, const char *otherwise)
{
    begin(x, 200, action);
    vk_json_put_bool(&x->json, "success", !refusal);
    vk_json_put_optional(&x->json, "message", refusal ? refusal : otherwise);
}

static const char *unless_alive(const exchange *x)
{
    switch (x->server->master->status) {
    case VK_MASTER_ALIVE: return NULL;
    case VK_MASTER_STANDBY: return "this master is STANDBY, not ALIVE";
    default: return "this master is RECOVERING, not ALIVE";
    }
}

static void submit(exchange *x, const vk_driver_request *request)
{
    const vk_master *master = x->server->master;
    const char *refusal = vk_master_server_step(
        x->server, (vk_master_event){VK_MASTER_SUBMIT_DRIVER, .driver = *request});
    const char *id = refusal ? NULL : x->server->outcome.id;
    vk_buf message = {0}, why = {0};
    if (id) {
        const vk_master_driver *driver = vk_strmap_get(&master->drivers, id);
        vk_buf_printf(&message, "Driver successfully submitted as %s", id);
        if (driver->state == VK_STATE_SUBMITTED && vk_master_explain_driver(master, driver, &why))
            vk_buf_printf(&message, ", but it waits: %s", vk_buf_text(&why));
    }
    conclude(x, "CreateSubmissionResponse", refusal, vk_buf_text(&message));
    vk_json_put_optional(&x->json, "submissionId", id);
    vk_buf_free(&message);
    vk_buf_free(&why);
}

static void create(exchange *x)
{
    vk_driver_plan plan = {0};
    vk_strings unknown = {0};
    vk_buf encoded = {0};
    vk_driver_request request;
    vk_error err;
    if (!vk_rest_read_request(x->call->body, &plan, &unknown, &err) ||
        !vk_driver_plan_request(&plan, &encoded, &request, &err)) {
        fail(x, 400, err.message);
    } else {
        submit(x, &request);
        if (unknown.count) {
            vk_json_begin_array(&x->json, "unknownFields");
            VK_EACH (name, &unknown) vk_json_put_text(&x->json, NULL, *name);
            vk_json_end_array(&x->json);
        }
    }
    vk_buf_free(&encoded);
    vk_strings_free(&unknown);
    vk_driver_plan_free(&plan);
}

static void status(exchange *x)
{
    const vk_master *master = x->server->master;
    const vk_master_driver *driver =
        unless_alive(x) ? NULL : vk_strmap_get(&master->drivers, x->id);
    begin(x, 200, "SubmissionStatusResponse");
    vk_json_put_text(&x->json, "submissionId", x->id);
    vk_json_put_bool(&x->json, "success", driver != NULL);
    if (!driver) {
        vk_json_put_optional(&x->json, "message", unless_alive(x));
        return;
    }
    vk_json_put_text(&x->json, "driverState", vk_run_state_name(driver->state));
    vk_json_put_optional(&x->json, "workerId", driver->worker_id);
    vk_json_put_optional(&x->json, "workerHostPort", driver->worker_address);
    vk_buf message = {0};
    if (driver->state == VK_STATE_SUBMITTED) vk_master_explain_driver(master, driver, &message);
    if (driver->error) vk_buf_puts(&message, driver->error);
    if (driver->successor) vk_buf_printf(&message, "; relaunched as %s", driver->successor);
    if (message.size) vk_json_put_bytes(&x->json, "message", vk_buf_bytes(&message));
    vk_buf_free(&message);
}

static void kill_one(exchange *x)
{
    char *message = vk_format("Kill request for %s submitted", x->id);
    conclude(x, "KillSubmissionResponse", vk_master_server_kill(x->server, x->id), message);
    vk_json_put_text(&x->json, "submissionId", x->id);
    free(message);
}

static void kill_all(exchange *x)
{
    const vk_master *master = x->server->master;
    const char *refusal = unless_alive(x);
    vk_strings ids = {0};
    VK_STRMAP_EACH (entry, &master->drivers)
        if (!vk_run_state_is_over(((vk_master_driver *)entry->value)->state))
            VK_PUSH(&ids, vk_strdup(entry->key));
    VK_EACH (id, &ids)
        if (!refusal) refusal = vk_master_server_kill(x->server, *id);
    conclude(x, "KillAllSubmissionResponse", refusal, "Kill request for all drivers submitted");
    vk_strings_free(&ids);
}

static void clear(exchange *x)
{
    conclude(x, "ClearResponse",
             vk_master_server_step(x->server, (vk_master_event){VK_MASTER_CLEAR}), "");
}

static void readyz(exchange *x)
{
    if (x->server->master->status == VK_MASTER_STANDBY)
        fail(x, 503, "this master is on STANDBY");
    else
        conclude(x, "ReadyzResponse", NULL, "");
}

static void route(exchange *x, const char *path)
{
    static const struct {
        const char *method, *name;
        bool takes_id;
        void (*serve)(exchange *x);
    } routes[] = {
        {"POST", "create", false, create}, {"GET", "status", true, status},
        {"POST", "kill", true, kill_one},  {"POST", "killall", false, kill_all},
        {"POST", "clear", false, clear},   {"GET", "readyz", false, readyz},
    };
    size_t size = strcspn(path, "/");
    const char *rest = path + size + (path[size] == '/');
    char *id = vk_strndup(rest, strcspn(rest, "/"));
    x->id = id;
    size_t at = 0;
    while (at < VK_COUNT(routes) &&
           (strlen(routes[at].name) != size || !vk_starts_with(path, routes[at].name)))
        at++;
    if (at == VK_COUNT(routes))
        fail(x, 400,
             "unknown route; use /v1/submissions/ with create, status/ID, kill/ID, killall, "
             "clear or readyz");
    else if (strcmp(routes[at].method, x->call->method) != 0)
        fail(x, 405,
             routes[at].method[0] == 'G' ? "this route takes GET" : "this route takes POST");
    else if (routes[at].takes_id && !*id)
        fail(x, 400, "the submission id is missing");
    else
        routes[at].serve(x);
    free(id);
}

void vk_master_server_rest(void *user, vk_http_call *call)
{
    exchange x = {user, call, {&call->reply}};
    const char *version = call->path + strspn(call->path, "/");
    size_t size = strcspn(version, "/");
    if (size && (size != 2 || !vk_starts_with(version, "v1"))) {
        fail(&x, HTTP_UNKNOWN_VERSION, "unknown protocol version; use /v1/submissions/");
        vk_json_put_text(&x.json, "highestProtocolVersion", "v1");
    } else {
        bool known = vk_starts_with(version, "v1/submissions/");
        route(&x, known ? version + strlen("v1/submissions/") : "");
    }
    vk_json_end_object(&x.json);
}
