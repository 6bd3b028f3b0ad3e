/* Reads query parameters, and writes the values that several routes have in common. */
#include "status/api/parts.h"

#include "base/text/text.h"

#include <strings.h>
#include <time.h>

static bool refuse(vk_http_call *call, const char *name, const char *wanted, const char *given)
{
    vk_http_call_fail(call, 400, "bad value for parameter \"%s\": expected %s, got \"%s\"", name,
                      wanted, given);
    return false;
}

bool vk_api_query_int(vk_http_call *call, const char *name, int64_t *value)
{
    const char *text = vk_http_call_query(call, name);
    return !text || (vk_parse_int(text, value) && *value >= 0) ||
           refuse(call, name, "a whole number from 0", text);
}

bool vk_api_query_bool(vk_http_call *call, const char *name, bool *value)
{
    const char *text = vk_http_call_query(call, name);
    if (!text) return true;
    *value = strcasecmp(text, "true") == 0;
    return *value || strcasecmp(text, "false") == 0 || refuse(call, name, "true or false", text);
}

static unsigned bit_of(const char *choices, const char *text)
{
    for (unsigned bit = 1;; bit <<= 1) {
        size_t size = strcspn(choices, "|");
        if (size == strlen(text) && strncasecmp(choices, text, size) == 0) return bit;
        if (!choices[size]) return 0;
        choices += size + 1;
    }
}

bool vk_api_query_set(vk_http_call *call, const char *name, const char *choices, unsigned *value)
{
    *value = 0;
    const char *text;
    for (size_t nth = 0; (text = vk_http_call_query_nth(call, name, nth)); nth++) {
        unsigned bit = bit_of(choices, text);
        if (!bit) return refuse(call, name, choices, text);
        *value |= bit;
    }
    if (!*value) *value = ~0U;
    return true;
}

bool vk_api_query_quantiles(vk_http_call *call, vk_quantiles *quantiles)
{
    const char *text = vk_http_call_query(call, "quantiles");
    vk_strings pieces = {0};
    vk_split(text ? text : "", ',', &pieces);
    bool ok = pieces.count && pieces.count <= VK_COUNT(quantiles->points);
    for (size_t i = 0; ok && i < pieces.count; i++) {
        double *point = &quantiles->points[i];
        ok = vk_parse_real(pieces.items[i], point) && *point >= 0 && *point <= 1;
    }
    if (ok) quantiles->count = pieces.count;
    vk_strings_free(&pieces);
    return !text || ok || refuse(call, "quantiles", "up to 64 numbers from 0 to 1", text);
}

void vk_api_put_quantiles(vk_json_writer *json, const vk_quantiles *quantiles)
{
    vk_json_begin_array(json, "quantiles");
    for (size_t i = 0; i < quantiles->count; i++)
        vk_json_put_real(json, NULL, quantiles->points[i]);
    vk_json_end_array(json);
}

void vk_api_put_spread(vk_json_writer *json, const char *key, const vk_quantiles *quantiles,
                       int64_t *values, size_t count)
{
    vk_sort_amounts(values, count);
    vk_json_begin_array(json, key);
    for (size_t i = 0; i < quantiles->count; i++) {
        size_t rank = (size_t)(quantiles->points[i] * (double)count);
        vk_json_put_real(json, NULL, count ? (double)values[VK_MIN(rank, count - 1)] : 0);
    }
    vk_json_end_array(json);
}

void vk_api_put_date(vk_json_writer *json, const char *key, int64_t ms)
{
    if (!ms) return;
    int64_t part = (ms % 1000 + 1000) % 1000;
    struct tm date = {0};
    gmtime_r(&(time_t){(ms - part) / 1000}, &date);
    vk_json_put_format(json, key, "%04d-%02d-%02dT%02d:%02d:%02d.%03dGMT", date.tm_year + 1900,
                       date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec,
                       (int)part);
}

void vk_api_put_ids(vk_json_writer *json, const char *key, const int32_t *ids, size_t count)
{
    vk_ids_write(json, key, (vk_ids){ids, count});
}

void vk_api_put_tally(vk_json_writer *json, const char *key, const vk_tally *tally)
{
    vk_json_begin_object(json, key);
    VK_STRMAP_EACH (entry, tally) vk_json_put_int(json, entry->key, VK_TALLY_COUNT(entry));
    vk_json_end_object(json);
}

void vk_api_put_peaks(vk_json_writer *json, const char *key, const vk_peaks *peaks,
                      vk_task_counts tasks)
{
    if (!peaks && !tasks.succeeded && !tasks.failed && !tasks.killed) return;
    vk_json_begin_object(json, key);
    for (size_t i = 0; i < VK_PEAK_COUNT; i++)
        vk_json_put_int(json, vk_peak_names[i], peaks ? peaks->values[i] : 0);
    vk_json_end_object(json);
}

/* Logs that the driver itself serves are at whatever address the client reached it by. */
void vk_api_put_logs(const vk_api_request *request, const vk_executor_record *executor)
{
    bool is_served = request->app->log_folder && strcmp(executor->id, "driver") != 0;
    const char *host = is_served ? vk_http_call_header(request->call, "Host") : NULL;
    if (!host) {
        vk_pairs_write(request->json, "executorLogs", executor->logs);
        return;
    }
    vk_json_begin_object(request->json, "executorLogs");
    vk_json_put_format(request->json, "stderr", "http://%s/logPage/?executorId=%s&logType=stderr",
                       host, executor->id);
    vk_json_end_object(request->json);
}
