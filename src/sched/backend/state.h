/* The data of backend.h. */
#pragma once

#include "sched/common.h"

struct allocation {
    bool started;             /* Targets are frozen until the first stage or idle timeout. */
    int64_t add_executors_ms; /* When they may next rise; VK_NEVER without a backlog. */
};
