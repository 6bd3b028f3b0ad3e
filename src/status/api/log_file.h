/* A process's log, a piece at a time. Any thread. */
#pragma once

#include "net/http_server.h"

/* Appends at most `limit` bytes from `offset`, or the last ones if it is negative. */
bool vk_log_file_read(const char *folder, const char *name, int64_t offset, int64_t limit,
                      vk_buf *out, vk_error *err);

/* Answers with the piece that logType, offset and byteLength name. The header Vonk-Log-Range says
 * which it was, as "START-END/SIZE". */
void vk_log_file_serve(const char *folder, vk_http_call *call);
