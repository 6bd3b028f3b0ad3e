#include "cluster/standalone/rest.h"

#include "base/text/json.h"
#include "base/text/text.h"

/* The protocol has no field for --proxy-user; this variable is what the option sets. */
#define USER_VARIABLE "SPARK_USER"

/* Spark reads numbers and booleans as text too. NULL for anything else, or text with a zero. */
static char *scalar_text(const vk_json *value)
{
    if (value->type == VK_JSON_TEXT)
        return strlen(value->text) == value->size ? vk_strdup(value->text) : NULL;
    if (value->type == VK_JSON_NULL || value->type >= VK_JSON_ARRAY) return NULL;
    vk_buf text = {0};
    vk_json_put_tree(&(vk_json_writer){&text}, NULL, value);
    return vk_buf_take_text(&text);
}

static bool is_absent(const vk_json *value)
{
    return !value || value->type == VK_JSON_NULL;
}

static bool read_map(const vk_json *request, const char *field, vk_conf *out, vk_error *err)
{
    const vk_json *map = vk_json_get(request, field);
    if (!is_absent(map) && map->type != VK_JSON_OBJECT)
        return vk_fail(err, VK_INVALID, "%s must be an object", field);
    VK_JSON_EACH (member, map) {
        char *text = scalar_text(member);
        if (!text)
            return vk_fail(err, VK_INVALID, "%s.%.200s must be a string", field, member->key);
        vk_conf_set(out, member->key, text);
        free(text);
    }
    return true;
}

static bool read_arguments(const vk_json *list, vk_strings *out, vk_error *err)
{
    bool ok = is_absent(list) || list->type == VK_JSON_ARRAY;
    VK_JSON_EACH (item, list) {
        char *text = ok ? scalar_text(item) : NULL;
        ok = text != NULL;
        if (ok) VK_PUSH(out, text);
    }
    return ok || vk_fail(err, VK_INVALID, "appArgs must be an array of strings");
}

/* mainClass may be empty, since no program here has one. */
static bool check_required(const vk_json *request, vk_error *err)
{
    static const char *const texts[] = {"action", "clientSparkVersion", "appResource", "mainClass"};
    if (request->type != VK_JSON_OBJECT)
        return vk_fail(err, VK_INVALID, "the request must be an object");
    for (size_t i = 0; i < VK_COUNT(texts); i++)
        if (!vk_json_text(request, texts[i], NULL))
            return vk_fail(err, VK_INVALID, "%s is missing, or is not a string", texts[i]);
    if (strcmp(vk_json_text(request, "action", ""), "CreateSubmissionRequest") != 0)
        return vk_fail(err, VK_INVALID, "action must be CreateSubmissionRequest");
    return !is_absent(vk_json_get(request, "sparkProperties")) ||
           vk_fail(err, VK_INVALID, "sparkProperties is missing");
}

static void find_unknown(const vk_json *request, vk_strings *out)
{
    static const char *const known[] = {
        "action",  "clientSparkVersion",   "appResource",     "mainClass",
        "appArgs", "environmentVariables", "sparkProperties", "message"};
    VK_JSON_EACH (member, request) {
        size_t at = 0;
        while (at < VK_COUNT(known) && strcmp(known[at], member->key) != 0) at++;
        if (at == VK_COUNT(known)) VK_PUSH(out, vk_strdup(member->key));
    }
}

/* Spark's clients run Python by naming SparkSubmit as the class and the program as its first
 * argument, with an empty appResource. */
static bool choose_program(const vk_json *request, vk_driver_plan *plan, vk_error *err)
{
    const char *resource = vk_json_text(request, "appResource", "");
    bool wraps = vk_ends_with(vk_json_text(request, "mainClass", ""), ".deploy.SparkSubmit");
    if (wraps && plan->arguments.count &&
        (!*resource || strcmp(resource, plan->arguments.items[0]) == 0)) {
        plan->program = plan->arguments.items[0];
        VK_REMOVE(&plan->arguments, 0);
    } else {
        plan->program = vk_strdup(resource);
    }
    return *plan->program || vk_fail(err, VK_INVALID, "appResource is empty");
}

bool vk_rest_read_request(vk_bytes body, vk_driver_plan *plan, vk_strings *unknown_fields,
                          vk_error *err)
{
    vk_arena arena = {0};
    const vk_json *request = vk_json_parse(body, &arena, err);
    bool ok = request && check_required(request, err) &&
              read_map(request, "sparkProperties", &plan->conf, err) &&
              read_map(request, "environmentVariables", &plan->environment, err) &&
              read_arguments(vk_json_get(request, "appArgs"), &plan->arguments, err) &&
              choose_program(request, plan, err);
    if (ok) find_unknown(request, unknown_fields);
    vk_arena_free(&arena);
    return ok || vk_error_wrap(err, "Malformed request");
}

static void write_members(vk_json_writer *json, const vk_conf *map)
{
    VK_STRMAP_EACH (entry, &map->entries) vk_json_put_text(json, entry->key, entry->value);
}

void vk_rest_write_request(const vk_driver_plan *plan, vk_buf *out)
{
    vk_json_writer *json = &(vk_json_writer){out};
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "action", "CreateSubmissionRequest");
    vk_json_put_text(json, "clientSparkVersion", VK_SPARK_VERSION);
    vk_json_put_text(json, "appResource", plan->program);
    vk_json_put_text(json, "mainClass", "");
    vk_json_begin_array(json, "appArgs");
    VK_EACH (argument, &plan->arguments) vk_json_put_text(json, NULL, *argument);
    vk_json_end_array(json);
    vk_json_begin_object(json, "sparkProperties");
    write_members(json, &plan->conf);
    vk_json_end_object(json);
    vk_json_begin_object(json, "environmentVariables");
    write_members(json, &plan->environment);
    vk_json_put_optional(json, USER_VARIABLE, plan->proxy_user);
    vk_json_end_object(json);
    vk_json_end_object(json);
}
