/* Why stages wait: vk_sched_waits in sched.h, and this. It reads every module and changes none. */
#pragma once

#include "sched/state.h"

/* The timer that repeats from the first task set until the first launch (REG-5). */
void vk_sched_warn_of_starvation(vk_sched *sched);
