#include "sim/question.h"

#include "base/text/text.h"
#include "sim/run.h"

#include <ctype.h>

static bool parse_count(const char *text, int64_t most, uint32_t *out)
{
    int64_t count;
    if (!vk_parse_int(text, &count) || count < 1 || count > most) return false;
    *out = (uint32_t)count;
    return true;
}

static bool read_count(const char *name, const char *text, int most, uint32_t *out, vk_error *err)
{
    return parse_count(text, most, out) ||
           vk_fail(err, VK_INVALID, "%s is \"%s\"; expected a whole number from 1 to %d", name,
                   text, most);
}

/* Spark's times, with fractions and sums allowed: "90", "1.5m", "1h30m". */
static bool parse_duration(const char *text, int64_t *out)
{
    double total_ms = 0;
    const char *at = text + strspn(text, " ");
    if (!*at) return false;
    while (*at) {
        size_t digits = strspn(at, "0123456789."), size = digits + strspn(at + digits, " ");
        while (isalpha((unsigned char)at[size])) size++;
        char *number = vk_strndup(at, digits),
             *one = vk_format("1%s", at + digits + strspn(at + digits, " "));
        one[1 + size - digits - strspn(at + digits, " ")] = '\0';
        double count;
        int64_t unit_ms;
        bool known = vk_parse_real(number, &count) && vk_parse_time(one, 1000, &unit_ms);
        free(number);
        free(one);
        if (!known) return false;
        total_ms += count * (double)unit_ms;
        at += size + strspn(at + size, " ");
    }
    *out = (int64_t)VK_MIN(total_ms + 0.5, 1e15);
    return true;
}

static bool read_time(const char *name, const char *text, int64_t least_ms, int64_t *out,
                      vk_error *err)
{
    return (parse_duration(text, out) && *out >= least_ms) ||
           vk_fail(err, VK_INVALID, "%s is \"%s\"; expected a time%s such as 45s, 10m or 1.5h",
                   name, text, least_ms ? " above zero," : "");
}

/* "executors=FROM..TO", perhaps with ":STEP". */
static bool read_sweep(vk_sim_question *question, const char *name, const char *text, vk_error *err)
{
    char *from = vk_strdup(text + (vk_starts_with(text, "executors=") ? strlen("executors=") : 0));
    char *to = strstr(from, ".."), *step = to ? strchr(to, ':') : NULL;
    if (to) *to = '\0';
    if (step) *step = '\0';
    bool valid = to && parse_count(from, VK_SIM_MAX_EXECUTORS, &question->sweep_from) &&
                 parse_count(to + 2, VK_SIM_MAX_EXECUTORS, &question->sweep_to) &&
                 parse_count(step ? step + 1 : "1", VK_SIM_MAX_EXECUTORS, &question->sweep_step) &&
                 question->sweep_from <= question->sweep_to;
    free(from);
    if (!valid)
        return vk_fail(
            err, VK_INVALID,
            "%s is \"%s\"; expected rising numbers of executors up to %d, such as 1..50, "
            "or 10..500:10 for steps of 10",
            name, text, VK_SIM_MAX_EXECUTORS);
    if ((question->sweep_to - question->sweep_from) / question->sweep_step >= VK_SIM_MAX_SWEEP)
        return vk_fail(err, VK_LIMIT,
                       "%s may have %d points at most; add a step, as in 10..5000:10", name,
                       VK_SIM_MAX_SWEEP);
    return true;
}

static bool read_setting(vk_sim_question *question, const char *name, const char *text,
                         vk_error *err)
{
    const char *equals = strchr(text, '=');
    vk_bytes start =
        vk_trim((vk_bytes){(const uint8_t *)text, equals ? (size_t)(equals - text) : 0});
    if (!start.size)
        return vk_fail(err, VK_INVALID, "%s has \"%s\"; expected KEY=VALUE", name, text);
    char *key = vk_strndup((const char *)start.data, start.size);
    bool valid = true;
    if (strcmp(key, vk_settings[VK_SET_EXECUTOR_CORES].key) == 0) {
        uint32_t cores = 0;
        valid = read_count(key, equals + 1, VK_SIM_MAX_CORES, &cores, err);
        if (!question->executor_cores) question->executor_cores = cores;
    } else {
        vk_conf_set(&question->conf, key, equals + 1);
        valid = vk_conf_validate(&question->conf, err);
    }
    free(key);
    return valid;
}

static bool is_either(const char *name, const char *option, const char *parameter)
{
    return strcmp(name, option) == 0 || strcmp(name, parameter) == 0;
}

bool vk_sim_question_set(vk_sim_question *question, const char *name, const char *value,
                         vk_error *err)
{
    bool fixes_size = is_either(name, "--executors", "executors");
    if (fixes_size || strcmp(name, "size") == 0) {
        question->fixes_size = fixes_size;
        return read_count(name, value, VK_SIM_MAX_EXECUTORS, &question->executors, err);
    }
    if (is_either(name, "--executor-cores", "executorCores"))
        return read_count(name, value, VK_SIM_MAX_CORES, &question->executor_cores, err);
    if (is_either(name, "--conf", "conf")) return read_setting(question, name, value, err);
    if (is_either(name, "--sweep", "sweep")) return read_sweep(question, name, value, err);
    if (is_either(name, "--deadline", "deadline"))
        return read_time(name, value, 1, &question->deadline_ms, err);
    if (is_either(name, "--lose-executor-at", "loseExecutorAt")) {
        question->loses_executor = true;
        return read_time(name, value, 0, &question->loss_at_ms, err);
    }
    return true;
}

void vk_sim_question_free(vk_sim_question *question)
{
    vk_conf_free(&question->conf);
}
