/* Which files a job's input names. */
#pragma once

#include "fs/fs.h"
#include "fs/input.h"

/* Fills the empty `out`, in the order of `spec->paths`. `hadoop` has been through vk_hadoop_conf.
 */
bool vk_input_files(const vk_conf *hadoop, const vk_input_spec *spec, vk_file_infos *out,
                    vk_error *err);
