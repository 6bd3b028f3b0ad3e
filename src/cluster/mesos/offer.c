#include "cluster/mesos/offer.h"

#include "base/conf/overhead.h"
#include "base/text/text.h"

#include <stdio.h>

enum { REFUSE_SECONDS = 5 };
static const double precision = 0.0005; /* Mesos counts in thousandths. */

typedef struct need {
    const char *name;
    double amount;
} need;

const vk_json *vk_mesos_offers_in(const vk_json *event)
{
    const vk_json *offers = vk_json_get(event, "offers");
    return vk_json_is(offers, VK_JSON_ARRAY) ? offers : vk_json_get(offers, "offers");
}

static size_t need_count(const vk_mesos_task *task)
{
    return 2 + task->shape->resource_count;
}

static need need_at(const vk_mesos_task *task, size_t index)
{
    if (index == 0) return (need){"cpus", task->shape->cores};
    if (index == 1) return (need){"mem", (double)task->memory_mib};
    const vk_resource_amount *extra = &task->shape->resources[index - 2];
    return (need){strcmp(extra->name, "gpu") == 0 ? "gpus" : extra->name, extra->amount};
}

static double amount_of(const vk_json *resource, const char *name)
{
    if (strcmp(vk_json_text(resource, "name", ""), name) != 0 || vk_json_get(resource, "revocable"))
        return 0;
    return vk_json_as_real(vk_json_path(resource, "scalar.value"), 0);
}

static double left_of(const vk_mesos_offer *offer, const vk_json *resource, size_t index,
                      const char *name)
{
    double amount = amount_of(resource, name);
    return amount > 0 && offer->taken ? amount - offer->taken[index] : amount;
}

static bool attribute_is(const vk_json *attribute, const char *value)
{
    double number;
    const vk_json *scalar = vk_json_path(attribute, "scalar.value");
    if (scalar)
        return vk_parse_real(value, &number) && vk_json_as_real(scalar, 0) <= number &&
               vk_json_as_real(scalar, 0) >= number;
    return strcmp(vk_json_as_text(vk_json_path(attribute, "text.value"), ""), value) == 0;
}

/* `constraint` is NAME, or NAME:VALUE,VALUE... of which any will do. */
static bool meets(const vk_json *offer, const char *constraint)
{
    size_t size = strcspn(constraint, ":");
    char *name = vk_strndup(constraint, size);
    vk_strings values = {0};
    bool met = false;
    if (constraint[size]) vk_split(constraint + size + 1, ',', &values);
    VK_JSON_EACH (attribute, vk_json_get(offer, "attributes")) {
        if (strcmp(vk_json_text(attribute, "name", ""), name) != 0) continue;
        met |= values.count == 0;
        VK_EACH (value, &values) met |= attribute_is(attribute, *value);
    }
    vk_strings_free(&values);
    free(name);
    return met;
}

static bool falls_short(const char *host, double left, need wanted, vk_error *why)
{
    return left + precision < wanted.amount &&
           !vk_fail(why, VK_LIMIT, "Mesos offers %g %s on %s, but %g are needed", left, wanted.name,
                    host, wanted.amount);
}

/* `agent` is an offer, or the description of an agent. */
static bool is_allowed(const vk_json *agent, const vk_conf *conf, const vk_mesos_task *task,
                       vk_error *why_not)
{
    const char *host = vk_json_text(agent, "hostname", "");
    if (vk_demand_excludes(task->shape, host))
        return vk_fail(why_not, VK_LIMIT, "Mesos offers %s, which is excluded", host);
    vk_strings constraints = {0};
    bool ok = true;
    if (vk_conf_has(conf, VK_SET_MESOS_CONSTRAINTS))
        vk_split(vk_conf_text(conf, VK_SET_MESOS_CONSTRAINTS), ';', &constraints);
    VK_EACH (constraint, &constraints)
        if (!meets(agent, *constraint))
            ok = vk_fail(why_not, VK_LIMIT, "Mesos offers %s, which lacks the attribute %s", host,
                         *constraint);
    vk_strings_free(&constraints);
    return ok;
}

bool vk_mesos_offer_suits(vk_mesos_offer *offer, const vk_conf *conf, const vk_mesos_task *task,
                          vk_error *why_not)
{
    for (size_t i = 0; i < need_count(task); i++) {
        need wanted = need_at(task, i);
        double left = 0;
        size_t index = 0;
        VK_JSON_EACH (resource, vk_json_get(offer->tree, "resources"))
            left += left_of(offer, resource, index++, wanted.name);
        if (falls_short(vk_json_text(offer->tree, "hostname", ""), left, wanted, why_not))
            return false;
    }
    return is_allowed(offer->tree, conf, task, why_not);
}

/* What one of an agent's lists has for `role`: unreserved, or reserved for it or a role above it.
 */
static double share_of(const vk_json *agent, const char *list, const char *name, const char *role)
{
    double sum = 0;
    VK_JSON_EACH (resource, vk_json_get(agent, list)) {
        const char *owner = vk_json_text(resource, "role", "*");
        VK_JSON_EACH (step, vk_json_get(resource, "reservations"))
            owner = vk_json_text(step, "role", owner);
        bool ours = vk_starts_with(role, owner) && strchr("/", role[strlen(owner)]);
        if (ours || strcmp(owner, "*") == 0) sum += amount_of(resource, name);
    }
    return sum;
}

typedef enum fit { NEVER, NOW, LATER, LATER_WITHOUT_DRIVER } fit;

static fit fit_on(const vk_json *agent, const vk_conf *conf, const vk_mesos_task *task,
                  vk_error *why_not)
{
    const vk_json *info = vk_json_get(agent, "agent_info");
    const char *role = vk_conf_text(conf, VK_SET_MESOS_ROLE);
    double driver[] = {(double)vk_conf_int(conf, VK_SET_DRIVER_CORES),
                       (double)vk_driver_total_mib(conf)};
    bool busy = false, tight = false;
    for (size_t i = 0; i < need_count(task); i++) {
        need wanted = need_at(task, i);
        double total = share_of(agent, "total_resources", wanted.name, role);
        if (falls_short(vk_json_text(info, "hostname", ""), total, wanted, why_not)) return NEVER;
        double spare = total + precision - wanted.amount;
        busy |= spare < share_of(agent, "allocated_resources", wanted.name, role) +
                            share_of(agent, "offered_resources", wanted.name, role);
        tight |= task->beside_driver && i < VK_COUNT(driver) && spare < driver[i];
    }
    if (!is_allowed(info, conf, task, why_not)) return NEVER;
    return !busy ? NOW : tight ? LATER_WITHOUT_DRIVER : LATER;
}

/* Room that is free and yet not offered is held back by something else, such as a quota. */
bool vk_mesos_is_full(const vk_json *agents, const vk_conf *conf, const vk_mesos_task *task,
                      vk_error *why)
{
    size_t counts[LATER_WITHOUT_DRIVER + 1] = {0};
    vk_error refusal = *why;
    VK_JSON_EACH (agent, agents)
        if (vk_json_bool(agent, "active", false)) counts[fit_on(agent, conf, task, &refusal)]++;
    size_t busy = counts[LATER] + counts[LATER_WITHOUT_DRIVER];
    if (!counts[NOW] && !busy) *why = refusal;
    if (counts[NOW] || (!counts[LATER] && busy < 2)) return false;
    vk_fail(why, VK_LIMIT, "every Mesos agent that could hold the task is busy (%zu of %zu)", busy,
            vk_json_count(agents));
    return true;
}

/* A share keeps the role and reservations of the resource that it is cut from. */
static void put_shares(vk_json_writer *json, vk_mesos_offer *offer, need wanted)
{
    size_t index = 0;
    VK_JSON_EACH (resource, vk_json_get(offer->tree, "resources")) {
        double share = VK_MIN(left_of(offer, resource, index, wanted.name), wanted.amount);
        index++;
        if (share < precision) continue;
        offer->taken[index - 1] += share;
        wanted.amount -= share;
        vk_json_begin_object(json, NULL);
        VK_JSON_EACH (field, resource)
            if (strcmp(field->key, "scalar") != 0) vk_json_put_tree(json, field->key, field);
        vk_json_begin_object(json, "scalar");
        vk_json_put_real(json, "value", share);
        vk_json_end_object(json);
        vk_json_end_object(json);
    }
}

static void put_command(vk_json_writer *json, const vk_mesos_task *task)
{
    vk_json_begin_object(json, "command");
    vk_json_put_bool(json, "shell", false);
    vk_json_put_text(json, "value", task->command->items[0]);
    vk_json_begin_array(json, "arguments");
    VK_EACH (word, task->command) vk_json_put_text(json, NULL, *word);
    vk_json_end_array(json);
    vk_json_begin_object(json, "environment");
    vk_json_begin_array(json, "variables");
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "name", task->variable);
    vk_json_put_text(json, "value", task->value);
    vk_json_end_object(json);
    vk_json_end_array(json);
    vk_json_end_object(json);
    vk_json_end_object(json);
}

void vk_mesos_offer_take(vk_mesos_offer *offer, const vk_mesos_task *task)
{
    if (!offer->taken)
        offer->taken = VK_NEW_ARRAY(double, vk_json_count(vk_json_get(offer->tree, "resources")));
    vk_json_writer json = {&offer->tasks, .after_value = offer->tasks.size > 0};
    vk_json_begin_object(&json, NULL);
    vk_json_put_text(&json, "name", task->name);
    vk_mesos_put_id(&json, "task_id", task->id);
    vk_mesos_put_id(&json, "agent_id", vk_mesos_id(offer->tree, "agent_id"));
    vk_json_begin_array(&json, "resources");
    for (size_t i = 0; i < need_count(task); i++) put_shares(&json, offer, need_at(task, i));
    vk_json_end_array(&json);
    put_command(&json, task);
    vk_json_end_object(&json);
}

bool vk_mesos_offer_answer(vk_mesos_offer *offer, vk_mesos *mesos, const vk_mesos_link *link,
                           vk_error *err)
{
    vk_buf details = {0};
    vk_buf_puts(&details, "{\"offer_ids\":[");
    vk_mesos_put_id(&(vk_json_writer){&details}, NULL, vk_mesos_id(offer->tree, "id"));
    vk_buf_printf(&details, "],\"filters\":{\"refuse_seconds\":%d}", REFUSE_SECONDS);
    if (offer->tasks.size)
        vk_buf_printf(&details,
                      ",\"operations\":[{\"type\":\"LAUNCH\",\"launch\":{\"task_infos\":[%s]}}]",
                      vk_buf_text(&offer->tasks));
    vk_buf_puts(&details, "}");
    bool ok = vk_mesos_call(mesos, link, offer->tasks.size ? "ACCEPT" : "DECLINE",
                            vk_buf_bytes(&details), err);
    vk_buf_free(&details);
    vk_buf_free(&offer->tasks);
    free(offer->taken);
    return ok;
}

vk_mesos_state vk_mesos_state_of(const vk_json *status)
{
    const char *name = vk_json_text(status, "state", ""),
               *code = vk_json_text(status, "reason", "");
    const char *message = vk_json_text(status, "message", "");
    bool starting = strcmp(name, "TASK_STAGING") == 0 || strcmp(name, "TASK_STARTING") == 0;
    bool running = strcmp(name, "TASK_RUNNING") == 0 || strcmp(name, "TASK_KILLING") == 0;
    vk_mesos_state state = {
        .phase = starting  ? VK_MESOS_STARTING
                 : running ? VK_MESOS_RUNNING
                           : VK_MESOS_ENDED,
        .succeeded = strcmp(name, "TASK_FINISHED") == 0,
    };
    state.failed =
        strcmp(name, "TASK_ERROR") == 0 || state.succeeded || strcmp(name, "TASK_FAILED") == 0;
    snprintf(state.reason, sizeof state.reason, "%s%s%s%s%s%s", name, *code ? " (" : "", code,
             *code ? ")" : "", *message ? ": " : "", message);
    return state;
}
