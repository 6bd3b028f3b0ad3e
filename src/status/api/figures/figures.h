/* The routes under vonk/, which give the pages every figure and verdict so that they compute none.
 * This is what their files share. */
#pragma once

#include "status/api/parts.h"
#include "status/store/totals.h"

/* The stage attempts of ?job=N, ?query=N or ?stage=N[&attempt=N], or else all. False once it has
 * failed the call. */
bool vk_figures_choose_stages(const vk_api_request *request, vk_stage_list *stages);

/* Write the fields of a row into the object that is open. */
void vk_figures_put_stage(const vk_api_request *request, const vk_stage_record *stage);
void vk_figures_put_sums(vk_json_writer *json, const vk_stage_sums *sums);
/* What was running when its application ended is "UNFINISHED". */
void vk_figures_put_state(const vk_api_request *request, const char *state);
/* Nothing for a start of 0. An end of 0 has not come yet. */
void vk_figures_put_span(const vk_api_request *request, int64_t start_ms, int64_t end_ms);
void vk_figures_put_progress(vk_json_writer *json, vk_task_counts tasks, int64_t done,
                             int64_t total);
void vk_figures_put_traffic(vk_json_writer *json, const vk_usage *usage);
/* Nothing if there is no `error`. */
void vk_figures_put_failure(vk_json_writer *json, const char *error);
