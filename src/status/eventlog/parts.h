/* The files that make up a log: Spark's rolling folders, and Databricks'. */
#pragma once

#include "fs/fs.h"
#include "status/eventlog/notes.h"

/* Appends the files that make up a log, in order. False for a folder that is not a log. */
bool vk_log_files(const vk_conf *conf, const vk_file_info *log, vk_file_infos *files,
                  vk_error *err);

/* Notes a missing or compacted part, and fails for one that repeats. `before` is NULL for the
 * first. */
bool vk_log_check_part(vk_log_notes *notes, bool in_folder, const vk_file_info *before,
                       const vk_file_info *file, vk_error *err);
