/* The parts of messages that a master passes on or stores. Each starts with its own version,
 * because a stored one may outlive the release that wrote it. */
#include "cluster/standalone/protocol.h"

#include "base/text/text.h"

#include <limits.h>

enum { PLAN_VERSION = 1, NAME_LIMIT = 4096 };

static vk_cursor open_plan(vk_bytes bytes)
{
    vk_cursor in = vk_cursor_over(bytes);
    if (vk_read_u8(&in) != PLAN_VERSION) vk_cursor_fail(&in);
    return in;
}

static bool close_plan(const vk_cursor *in, const char *what, vk_error *err)
{
    return (!in->failed && !in->left) ||
           vk_fail(err, VK_CORRUPT, "%s is malformed, or from a later release", what);
}

void vk_executor_plan_encode(const vk_executor_plan *plan, vk_buf *out)
{
    vk_buf_put_u8(out, PLAN_VERSION);
    vk_buf_put_string(out, plan->driver_address);
    vk_buf_put(out, &plan->key, sizeof plan->key);
    vk_buf_put_u8(out, plan->uses_shuffle_service);
}

bool vk_executor_plan_decode(vk_bytes bytes, vk_executor_plan *plan, vk_error *err)
{
    vk_cursor in = open_plan(bytes);
    plan->driver_address = vk_read_string(&in);
    vk_read_into(&in, &plan->key, sizeof plan->key);
    plan->uses_shuffle_service = vk_read_u8(&in);
    return close_plan(&in, "the description of an executor", err);
}

static void encode_driver_plan(const vk_driver_plan *plan, vk_buf *out)
{
    vk_buf_put_u8(out, PLAN_VERSION);
    vk_buf_put_string(out, plan->program);
    vk_buf_put_u8(out, plan->uploaded);
    vk_buf_put_string(out, plan->proxy_user);
    vk_buf_put_varint(out, plan->arguments.count);
    VK_EACH (argument, &plan->arguments) vk_buf_put_string(out, *argument);
    vk_conf_encode(&plan->conf, out);
    vk_conf_encode(&plan->environment, out);
}

bool vk_driver_plan_decode(vk_bytes bytes, vk_driver_plan *plan, vk_error *err)
{
    vk_cursor in = open_plan(bytes);
    plan->program = vk_strdup(vk_read_string(&in));
    plan->uploaded = vk_read_u8(&in);
    plan->proxy_user = vk_strdup(vk_read_optional_string(&in));
    for (size_t left = vk_read_count(&in); left && !in.failed; left--)
        VK_PUSH(&plan->arguments, vk_strdup(vk_read_string(&in)));
    vk_conf_decode(&plan->conf, &in);
    vk_conf_decode(&plan->environment, &in);
    return close_plan(&in, "the description of a driver", err) &&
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
    encode_driver_plan(plan, encoded);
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

void vk_upload_piece_encode(const vk_upload_piece *piece, vk_buf *out)
{
    vk_buf_put_u8(out, PLAN_VERSION);
    vk_buf_put_string(out, piece->name);
    vk_buf_put_u8(out, piece->executable);
    vk_buf_put_varint(out, (uint64_t)piece->offset);
    vk_buf_put_u64(out, vk_hash_bytes(piece->data));
    vk_buf_put_bytes(out, piece->data);
}

bool vk_upload_piece_decode(vk_bytes bytes, vk_upload_piece *piece, vk_error *err)
{
    vk_cursor in = open_plan(bytes);
    piece->name = vk_read_string(&in);
    piece->executable = vk_read_u8(&in);
    piece->offset = (int64_t)vk_read_at_most(&in, INT32_MAX);
    uint64_t checksum = vk_read_u64(&in);
    piece->data = vk_read_bytes(&in);
    if (piece->data.size > VK_PIECE_BYTES || checksum != vk_hash_bytes(piece->data))
        vk_cursor_fail(&in);
    return close_plan(&in, "a piece of an uploaded file", err) &&
           vk_upload_name_check(piece->name, err);
}
