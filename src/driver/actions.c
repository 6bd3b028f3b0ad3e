#include "driver/context.h"

#include "driver/status/decisions.h"

static vk_peer *peer_of(const vk_executor_info *executor)
{
    return executor->user;
}

static void send_kill(const vk_action *action)
{
    const vk_task_info *task = action->kill.task;
    vk_peer_send(
        peer_of(task->executor),
        &(vk_message){VK_MSG_KILL, .kill = {task->id, action->kill.interrupt, action->text}});
}

static void answer_barrier(vk_driver *driver, const vk_action *action)
{
    vk_buf *messages = &driver->engine.encoded;
    messages->size = 0;
    for (uint32_t i = 0; i < action->answer.message_count; i++)
        vk_buf_put_bytes(messages, action->answer.messages[i]);
    vk_answer answer = {action->answer.task, action->text ? VK_JOB : VK_OK, action->text,
                        vk_buf_bytes(messages)};
    vk_peer_send(driver->peers.by_number.items[action->answer.executor],
                 &(vk_message){VK_MSG_ANSWER, .answer = answer});
}

static void dismiss(const vk_action *action)
{
    vk_peer *peer = peer_of(action->dismiss.executor);
    if (action->dismiss.decommission)
        vk_peer_decommission(peer);
    else
        vk_peer_dismiss(peer, action->text);
}

static void note_exclusion(vk_driver *driver, const vk_action *action)
{
    if (!action->exclusion.executor && !action->exclusion.attempt)
        vk_demand_exclude_host(driver, action->exclusion.host, action->kind == VK_ACTION_EXCLUDED);
}

static void carry_out(vk_driver *driver, const vk_action *action)
{
    switch (action->kind) {
    case VK_ACTION_RESULT:
        vk_job_deliver(action->end.task->attempt->job->user, action->end.position,
                       action->end.payload);
        break;
    case VK_ACTION_DISCARD_RESULTS: vk_job_discard_results(action->job->user); break;
    case VK_ACTION_TASK_ENDED: vk_task_results_keep_spill_points(action); break;
    case VK_ACTION_JOB_ENDED: vk_job_take_end(action->job_end.job->user, action); break;
    case VK_ACTION_STAGE_SUBMITTED: vk_stages_encode(driver, action->attempt); break;
    case VK_ACTION_STAGE_COMPLETED:
        vk_stages_complete(driver, action->attempt);
        vk_progress_clear(driver);
        break;
    case VK_ACTION_STAGE_RELEASED: vk_stages_release(driver, action->attempt->user); break;

    case VK_ACTION_LAUNCH: vk_stages_send_task(driver, action->task, false); break;
    case VK_ACTION_QUEUE: vk_stages_send_task(driver, action->task, true); break;
    case VK_ACTION_REVOKE:
        vk_peer_send(peer_of(action->task->executor),
                     &(vk_message){VK_MSG_REVOKE, .id = (uint64_t)action->task->id});
        break;
    case VK_ACTION_KILL: send_kill(action); break;
    case VK_ACTION_TASK_FETCHING: driver->task_results.wanted = action->task->id; break;
    case VK_ACTION_BARRIER_ANSWER: answer_barrier(driver, action); break;

    case VK_ACTION_EXECUTOR_ADDED: vk_peer_added(peer_of(action->executor)); break;
    case VK_ACTION_EXECUTOR_REFUSED: vk_peer_refuse(action->refused.user, action->text); break;
    case VK_ACTION_EXECUTOR_REMOVED:
        vk_peer_removed(peer_of(action->executor), action->text);
        break;
    case VK_ACTION_DISMISS_EXECUTOR: dismiss(action); break;
    case VK_ACTION_SET_TARGET:
        vk_demand_set_target(driver, action->target.profile->id,
                             (int32_t)VK_MIN(action->target.executors, (uint32_t)INT32_MAX));
        break;
    case VK_ACTION_PROFILE_MERGED: vk_demand_add_profile(driver, action->profile); break;
    case VK_ACTION_RESOLVE_RACK: vk_racks_resolve(driver, action->text); break;
    case VK_ACTION_DROP_CACHE:
        vk_peers_send(driver, &(vk_message){VK_MSG_DROP_DATASET, .id = action->id});
        break;
    case VK_ACTION_EXCLUDED:
    case VK_ACTION_UNEXCLUDED: note_exclusion(driver, action); break;
    case VK_ACTION_LOG: vk_decisions_log(driver, action); break;

    /* Only listeners care about these. */
    case VK_ACTION_JOB_STARTED:
    case VK_ACTION_TASK_STARTED:
    case VK_ACTION_TASK_SPECULATED:
    case VK_ACTION_UNSCHEDULABLE:
    case VK_ACTION_SCHEDULABLE_AGAIN: break;
    }
}

void vk_engine_step(vk_driver *driver, vk_event *event)
{
    event->now_ms = vk_engine_now(driver);
    vk_decisions_follow_level(driver);
    vk_sched_step(driver->sched, event);
    if (driver->actions.running) return;

    driver->actions.running = true;
    for (vk_action action; vk_sched_poll(driver->sched, &action);) {
        vk_accumulators_follow(driver, &action);
        vk_report_action(driver, &action);
        carry_out(driver, &action);
    }
    driver->actions.running = false;

    while (driver->actions.deferred.first) {
        vk_engine_call *call = VK_LIST_ITEM(driver->actions.deferred.first, vk_engine_call, link);
        vk_list_remove(&driver->actions.deferred, &call->link);
        call->run(driver, call);
    }
}

void vk_engine_tell(vk_driver *driver, vk_event_kind kind, uint32_t id)
{
    vk_engine_step(driver, &(vk_event){kind, .id = id});
}

void vk_engine_defer(vk_driver *driver, vk_engine_call *call)
{
    if (driver->actions.running)
        vk_list_append(&driver->actions.deferred, &call->link);
    else
        call->run(driver, call);
}
