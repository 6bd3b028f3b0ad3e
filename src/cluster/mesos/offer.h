/* Fitting tasks into one offer of Mesos, and reading what became of them. */
#pragma once

#include "cluster/backend.h"
#include "cluster/mesos/scheduler.h"

typedef struct vk_mesos_task {
    const char *id, *name;
    const vk_executor_demand *shape; /* For its cores, resources and excluded hosts. */
    int64_t memory_mib;
    bool beside_driver; /* Its driver is a task too, on some agent. */
    const vk_strings *command;
    const char *variable, *value; /* One for its environment. */
} vk_mesos_task;

/* The list of an OFFERS event. The protocol nests it one level deeper than its manual does. */
const vk_json *vk_mesos_offers_in(const vk_json *event);

/* Start from `{offer}`, which it borrows. */
typedef struct vk_mesos_offer {
    const vk_json *tree;
    double *taken; /* From each of its resources. */
    vk_buf tasks;
} vk_mesos_offer;

/* False, with the reason in `why_not`, if what is left of the offer does not suit the task. */
bool vk_mesos_offer_suits(vk_mesos_offer *offer, const vk_conf *conf, const vk_mesos_task *task,
                          vk_error *why_not);
void vk_mesos_offer_take(vk_mesos_offer *offer, const vk_mesos_task *task);
/* Launches the tasks that were taken, or declines if there are none, and frees the offer. */
bool vk_mesos_offer_answer(vk_mesos_offer *offer, vk_mesos *mesos, const vk_mesos_link *link,
                           vk_error *err);

/* A task that has no offer yet is checked against the agents this soon, and then this often. */
enum { VK_MESOS_FIRST_REVIEW_MS = 1000, VK_MESOS_REVIEW_MS = 10000 };

/* Whether only others' tasks keep this one from the `agents` of vk_mesos_agents. If so, or if no
 * agent could hold it, `why` says so; otherwise it is left alone. */
bool vk_mesos_is_full(const vk_json *agents, const vk_conf *conf, const vk_mesos_task *task,
                      vk_error *why);

typedef struct vk_mesos_state {
    enum { VK_MESOS_STARTING, VK_MESOS_RUNNING, VK_MESOS_ENDED } phase;
    bool failed; /* It ended by itself, and was not taken away. */
    bool succeeded;
    char reason[600]; /* "TASK_FAILED (REASON_...): the message" */
} vk_mesos_state;

vk_mesos_state vk_mesos_state_of(const vk_json *status);
