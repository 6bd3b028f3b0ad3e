/* What the API's own files share. A route answers `call`, or fails it with a message. */
#pragma once

#include "status/api/api.h"
#include "status/eventlog/event_json.h"

typedef struct vk_api_request {
    const vk_api_app *app;
    const vk_store *store;
    vk_http_call *call;
    vk_json_writer *json;
    int32_t ids[2]; /* The numbers in the path. */
} vk_api_request;

typedef void vk_api_route(const vk_api_request *request);

vk_api_route vk_api_jobs, vk_api_job;
vk_api_route vk_api_stages, vk_api_stage, vk_api_attempt, vk_api_task_list, vk_api_task_summary;
vk_api_route vk_api_executors, vk_api_all_executors, vk_api_rdds, vk_api_rdd, vk_api_environment;
vk_api_route vk_api_queries, vk_api_query, vk_api_prometheus;
vk_api_route vk_api_summary, vk_api_timeline, vk_api_dag, vk_api_scheduler, vk_api_report;
vk_api_route vk_api_job_rows, vk_api_stage_rows, vk_api_task_rows, vk_api_executor_rows,
    vk_api_query_rows;
vk_api_route vk_api_job_figures, vk_api_stage_figures, vk_api_attempt_figures, vk_api_query_figures;

typedef VK_VEC(const vk_stage_record *) vk_stage_list;

/* Query parameters. Each leaves `*value` alone if the parameter is absent, and fails the call and
 * returns false if it is malformed. */
bool vk_api_query_int(vk_http_call *call, const char *name, int64_t *value); /* Not negative. */
bool vk_api_query_bool(vk_http_call *call, const char *name, bool *value);
/* A bit for each of `choices` ("A|B|C") that is given, or all bits if none is. */
bool vk_api_query_set(vk_http_call *call, const char *name, const char *choices, unsigned *value);

void vk_api_put_date(vk_json_writer *json, const char *key, int64_t ms); /* Nothing for 0. */
void vk_api_put_ids(vk_json_writer *json, const char *key, const int32_t *ids, size_t count);
void vk_api_put_tally(vk_json_writer *json, const char *key, const vk_tally *tally);
/* Spark shows zeros once any task has ended, even if no reading was taken. */
void vk_api_put_peaks(vk_json_writer *json, const char *key, const vk_peaks *peaks,
                      vk_task_counts tasks);
void vk_api_put_logs(const vk_api_request *request, const vk_executor_record *executor);
void vk_api_put_address(vk_json_writer *json, const char *key, const vk_executor_record *executor);

/* These fail the call and return NULL if what the path names is unknown. */
const vk_job_record *vk_api_find_job(const vk_api_request *request);
const vk_stage_record *vk_api_find_stage(const vk_api_request *request); /* Its last attempt. */
const vk_stage_record *vk_api_find_attempt(const vk_api_request *request);
const vk_query_record *vk_api_find_query(const vk_api_request *request);

/* The tasks that "status", "sortBy", "offset" and "length" ask for. The caller frees `tasks`. */
typedef struct vk_task_page {
    const vk_stage_record *stage;
    VK_VEC(const vk_task_record *) tasks;
    size_t total; /* On all pages. */
} vk_task_page;

bool vk_api_find_tasks(const vk_api_request *request, vk_task_page *page);
const char *vk_api_task_state(const vk_task_record *task);

typedef struct vk_quantiles {
    double points[64];
    size_t count;
} vk_quantiles;

#define VK_TASK_STATES "RUNNING|KILLED|FAILED|SUCCESS|UNKNOWN"

bool vk_api_query_quantiles(vk_http_call *call, vk_quantiles *quantiles);
void vk_api_put_quantiles(vk_json_writer *json, const vk_quantiles *quantiles);
/* Sorts `values`. */
void vk_api_put_spread(vk_json_writer *json, const char *key, const vk_quantiles *quantiles,
                       int64_t *values, size_t count);
void vk_api_put_tasks(const vk_api_request *request, const vk_stage_record *stage, unsigned states);
/* False, with nothing written, if no task has succeeded. */
bool vk_api_put_task_summary(const vk_api_request *request, const char *key,
                             const vk_stage_record *stage, const vk_quantiles *quantiles);
