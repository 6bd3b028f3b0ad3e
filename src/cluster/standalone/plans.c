/* The parts of messages that a master passes on or stores. Each starts with its own version,
 * because a stored one may outlive the release that wrote it. */
#include "cluster/standalone/protocol.h"

#include "base/text/text.h"
#include "proto/coder.h"

#include <limits.h>

enum { PLAN_VERSION = 1, NAME_LIMIT = 4096 };

static void code_version(vk_coder *c)
{
    uint32_t version = PLAN_VERSION;
    VK_CODE(c, version);
    vk_code_require(c, version == PLAN_VERSION);
}

static bool check_done(const vk_coder *c, const char *what, vk_error *err)
{
    return vk_coder_is_done(c) ||
           vk_fail(err, VK_CORRUPT, "%s is malformed, or from a later release", what);
}

static void code_executor_plan(vk_coder *c, vk_executor_plan *plan)
{
    code_version(c);
    VK_CODE(c, plan->driver_address);
    vk_code_raw(c, &plan->key, sizeof plan->key);
    VK_CODE(c, plan->uses_shuffle_service);
}

void vk_executor_plan_encode(const vk_executor_plan *plan, vk_buf *out)
{
    code_executor_plan(&(vk_coder){out}, (vk_executor_plan *)plan);
}

bool vk_executor_plan_decode(vk_bytes bytes, vk_executor_plan *plan, vk_error *err)
{
    vk_coder c = vk_coder_reading(bytes, NULL);
    code_executor_plan(&c, plan);
    return check_done(&c, "the description of an executor", err);
}

/* `code` is vk_code_text or vk_code_optional_text. */
static void code_owned(vk_coder *c, char **owned, void (*code)(vk_coder *, const char **))
{
    const char *text = *owned;
    code(c, &text);
    if (!c->out) *owned = vk_strdup(text);
}

static void code_conf(vk_coder *c, vk_conf *conf)
{
    if (c->out)
        vk_conf_encode(conf, c->out);
    else
        vk_conf_decode(conf, &c->in);
}

static void code_driver_plan(vk_coder *c, vk_driver_plan *plan)
{
    code_version(c);
    code_owned(c, &plan->program, vk_code_text);
    VK_CODE(c, plan->uploaded);
    code_owned(c, &plan->proxy_user, vk_code_optional_text);
    size_t count = plan->arguments.count;
    VK_CODE_AT_MOST(c, count, c->in.left);
    while (plan->arguments.count < count) VK_PUSH(&plan->arguments, NULL);
    VK_EACH (argument, &plan->arguments) code_owned(c, argument, vk_code_text);
    code_conf(c, &plan->conf);
    code_conf(c, &plan->environment);
}

bool vk_driver_plan_decode(vk_bytes bytes, vk_driver_plan *plan, vk_error *err)
{
    vk_coder c = vk_coder_reading(bytes, NULL);
    code_driver_plan(&c, plan);
    return check_done(&c, "the description of a driver", err) &&
           (!plan->uploaded || vk_upload_name_check(plan->program, err)) &&
           vk_conf_validate(&plan->conf, err);
}

void vk_driver_plan_free(vk_driver_plan *plan)
{
    free(plan->program);
    free(plan->proxy_user);
    vk_strings_free(&plan->arguments);
    vk_conf_free(&plan->conf);
    vk_conf_free(&plan->environment);
    *plan = (vk_driver_plan){0};
}

static bool add_custom_needs(const vk_conf *conf, vk_amounts *need, vk_error *err)
{
    static const char prefix[] = "spark.driver.resource.", suffix[] = ".amount";
    VK_STRMAP_EACH (entry, &conf->entries) {
        if (!vk_starts_with(entry->key, prefix)) continue;
        const char *rest = entry->key + strlen(prefix);
        if (!vk_ends_with(rest, suffix)) continue;
        char *name = vk_strndup(rest, strlen(rest) - strlen(suffix));
        int64_t count;
        bool valid = vk_parse_int(entry->value, &count) && count >= 0 && count <= INT32_MAX;
        bool ok = valid ? vk_amounts_set(need, name, count, err)
                        : vk_fail(err, VK_INVALID, "%s must be a whole number", entry->key);
        free(name);
        if (!ok) return false;
    }
    return true;
}

bool vk_driver_plan_request(const vk_driver_plan *plan, vk_buf *encoded, vk_driver_request *request,
                            vk_error *err)
{
    const vk_conf *conf = &plan->conf;
    if (!vk_conf_validate(conf, err)) return false;
    VK_STRMAP_EACH (entry, &plan->environment.entries)
        if (!*entry->key || strchr(entry->key, '='))
            return vk_fail(err, VK_INVALID, "'%.100s' cannot name an environment variable",
                           entry->key);
    code_driver_plan(&(vk_coder){encoded}, (vk_driver_plan *)plan);
    if (encoded->size > VK_LAUNCH_LIMIT)
        return vk_fail(err, VK_LIMIT, "the settings and arguments take %s, over the limit of %s",
                       vk_show_size((int64_t)encoded->size).text,
                       vk_show_size(VK_LAUNCH_LIMIT).text);

    /* A URL may carry a password, so only its last part is for showing. */
    const char *slash = strrchr(plan->program, '/');
    const char *shown = strchr(plan->program, '?') ? "a URL" : slash ? slash + 1 : plan->program;
    *request = (vk_driver_request){
        .name = vk_conf_has(conf, VK_SET_APP_NAME) ? vk_conf_text(conf, VK_SET_APP_NAME) : shown,
        .program = shown,
        .need = {VK_MIN(vk_conf_int(conf, VK_SET_DRIVER_CORES), INT32_MAX),
                 VK_MIN(vk_conf_int(conf, VK_SET_DRIVER_MEMORY) / VK_MIB, INT32_MAX)},
        .supervised = vk_conf_bool(conf, VK_SET_SUPERVISE),
        .launch = vk_buf_bytes(encoded),
    };
    return add_custom_needs(conf, &request->need, err);
}

bool vk_upload_name_check(const char *name, vk_error *err)
{
    size_t first = strcspn(name, "/");
    if (first == 6 && (vk_starts_with(name, "stdout") || vk_starts_with(name, "stderr")))
        return vk_fail(err, VK_INVALID, "the name %.6s is taken by the driver's log", name);
    for (const char *part = name;; part++) {
        size_t size = strcspn(part, "/");
        if (size <= 2 && strspn(part, ".") == size)
            return vk_fail(err, VK_INVALID, "the file name '%.300s' would leave its folder", name);
        if (size > NAME_MAX || part - name > NAME_LIMIT)
            return vk_fail(err, VK_LIMIT, "the file name '%.300s' is too long", name);
        part += size;
        if (!*part) return true;
    }
}

static void code_piece(vk_coder *c, vk_upload_piece *piece)
{
    uint64_t checksum = c->out ? vk_hash_bytes(piece->data) : 0;
    code_version(c);
    VK_CODE(c, piece->name);
    VK_CODE(c, piece->executable);
    VK_CODE_AT_MOST(c, piece->offset, INT32_MAX);
    vk_code_raw(c, &checksum, sizeof checksum);
    VK_CODE(c, piece->data);
    vk_code_require(c, c->out || (piece->data.size <= VK_PIECE_BYTES &&
                                  checksum == vk_hash_bytes(piece->data)));
}

void vk_upload_piece_encode(const vk_upload_piece *piece, vk_buf *out)
{
    code_piece(&(vk_coder){out}, (vk_upload_piece *)piece);
}

bool vk_upload_piece_decode(vk_bytes bytes, vk_upload_piece *piece, vk_error *err)
{
    vk_coder c = vk_coder_reading(bytes, NULL);
    code_piece(&c, piece);
    return check_done(&c, "a piece of an uploaded file", err) &&
           vk_upload_name_check(piece->name, err);
}
