/* Vonk's C API: resilient distributed datasets for C11 and C++17. docs/c-api.md is the guide.
 *
 * Unless a declaration says otherwise:
 *   - Arguments are borrowed for the call, and what must last is copied.
 *   - Driver functions may be called on any thread, at the same time. Functions that take a
 *     vonk_call belong to the function that was given it, on its thread, until it returns.
 *   - A function that returns `vonk_error *` gives NULL for success. The caller owns an error.
 *   - A function that returns `vonk_rdd *` does not fail. It gives an RDD that carries the error,
 *     also for a NULL argument, and the action at the end of the pipeline reports it.
 *   - `partitions` may be 0 for the default. */
#ifndef VONK_VONK_H
#define VONK_VONK_H

#include <vonk/bytes.h>
#include <vonk/context.h>
#include <vonk/function.h>
#include <vonk/job.h>
#include <vonk/rdd.h>

#endif
