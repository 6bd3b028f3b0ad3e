/* A file that may still be written, as a source that can go on after its end. It holds no
 * descriptor or connection once it has reached the end. One thread at a time. */
#pragma once

#include "base/conf/conf.h"
#include "base/io/stream.h"

/* Borrows `conf`. */
vk_source *vk_growing_file_open(const vk_conf *conf, const char *path, int64_t offset,
                                vk_error *err);
/* Lets the next reads give what has been added. Fails if the bytes read last are no longer there.
 */
bool vk_growing_file_resume(vk_source *file, vk_error *err);
