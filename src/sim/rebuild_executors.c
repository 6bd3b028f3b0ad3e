/* The recorded cluster: its executors, their hosts, and when they came and went. */
#include "sched/config.h"
#include "sim/agenda.h"
#include "sim/rebuild.h"

#include "base/text/text.h"

enum { MOST_CORES = 4096, USUAL_START_MS = 5000, LONGEST_START_MS = 60000 };

typedef struct arrival {
    const vk_executor_record *record;
    int64_t ready_ms; /* Since 1970. */
} arrival;

typedef VK_VEC(arrival) arrivals;

static int by_readiness(const void *a, const void *b)
{
    const arrival *x = a, *y = b;
    if (x->ready_ms != y->ready_ms) return x->ready_ms < y->ready_ms ? -1 : 1;
    return x->record->number - y->record->number;
}

/* Keeps for each executor the attempt that was launched first there. Returns the stage's first. */
static const vk_task_record *note_first_launches(const vk_stage_record *stage, vk_map *firsts)
{
    const vk_task_record *first = NULL;
    VK_EACH (row, &stage->task_rows) {
        if (row->launched_ms <= 0 || !row->executor) continue;
        const vk_task_record *known = vk_map_get(firsts, (uint64_t)row->executor->number);
        if (!known || row->launched_ms < known->launched_ms)
            vk_map_put(firsts, (uint64_t)row->executor->number, row);
        if (!first || row->launched_ms < first->launched_ms) first = row;
    }
    return first;
}

/* An executor registers before it has loaded its plugins, and is offered tasks only after. That
 * shows where it sat idle while a stage that would run anywhere waited for its first slot. */
static void delay_until_ready(const vk_store *store, arrivals *all)
{
    vk_map firsts = {0};
    vk_sim_agenda submissions = {0};
    vk_sim_numbers openings_ms = {0};
    VK_LIST_EACH (stage, &store->stages, vk_stage_record, link) {
        const vk_task_record *first = note_first_launches(stage, &firsts);
        if (!first || first->locality != VK_PROCESS_LOCAL || stage->submitted_ms <= 0) continue;
        vk_sim_agenda_add(&submissions, stage->submitted_ms, 0, (uint32_t)openings_ms.count);
        VK_PUSH(&openings_ms, first->launched_ms);
    }
    int64_t waiting_until_ms = 0;
    VK_EACH (next, all) {
        while (submissions.heap.count && vk_sim_agenda_next(&submissions) <= next->ready_ms) {
            int64_t opening_ms = openings_ms.items[vk_sim_agenda_take(&submissions).subject];
            waiting_until_ms = VK_MAX(waiting_until_ms, opening_ms);
        }
        const vk_task_record *first = vk_map_get(&firsts, (uint64_t)next->record->number);
        int64_t idle_until_ms = first ? first->launched_ms : INT64_MAX;
        next->ready_ms = VK_MAX(next->ready_ms, VK_MIN(waiting_until_ms, idle_until_ms));
    }
    vk_map_free(&firsts);
    VK_VEC_FREE(&submissions.heap);
    VK_VEC_FREE(&openings_ms);
}

static arrivals find_arrivals(const vk_store *store)
{
    arrivals all = {0};
    VK_LIST_EACH (record, &store->executors, vk_executor_record, link)
        if (record->cores > 0) VK_PUSH(&all, (arrival){record, record->added_ms});
    VK_SORT(&all, by_readiness);
    if (store->profiles.count > 1) return all; /* An idle one may be of another profile. */
    delay_until_ready(store, &all);
    VK_SORT(&all, by_readiness);
    return all;
}

static uint32_t host_position(vk_sim_workload *workload, vk_strmap *hosts, const char *name)
{
    if (!vk_strmap_get(hosts, name)) {
        vk_strmap_put(hosts, name, vk_sim_position_value(workload->hosts.count));
        VK_PUSH(&workload->hosts, name);
    }
    return vk_sim_position(vk_strmap_get(hosts, name));
}

static void find_usual_size(vk_sim_workload *workload)
{
    vk_sim_agenda departures = {0};
    vk_sim_numbers cores = {0};
    VK_EACH (executor, &workload->executors) {
        while (vk_sim_agenda_next(&departures) <= executor->arrival_ms)
            vk_sim_agenda_take(&departures);
        vk_sim_agenda_add(&departures, executor->departure_ms, 0, 0);
        workload->peak_executors =
            VK_MAX(workload->peak_executors, (uint32_t)departures.heap.count);
        VK_PUSH(&cores, executor->cores);
    }
    workload->executor_cores = (uint32_t)vk_sim_quantile(&cores, 0.5);
    VK_VEC_FREE(&departures.heap);
    VK_VEC_FREE(&cores);
}

static uint32_t recorded_task_cpus(const vk_store *store)
{
    const char *text = vk_store_setting(store, "spark.task.cpus");
    int64_t cpus;
    return text && vk_parse_int(text, &cpus) ? (uint32_t)vk_sim_within(cpus, 1, MOST_CORES) : 1;
}

/* How long the first executor took. A driver asks for it once the cluster manager has accepted the
 * application, which is just before the driver registers its own block manager. */
static int64_t start_time(const vk_store *store, int64_t ready_ms)
{
    int64_t asked_ms = store->start_ms;
    VK_LIST_EACH (record, &store->executors, vk_executor_record, link)
        if (strcmp(record->id, "driver") == 0 && record->added_ms < ready_ms)
            asked_ms = VK_MAX(asked_ms, record->added_ms);
    bool is_timed = asked_ms > 0 && ready_ms > asked_ms;
    return is_timed ? VK_MIN(ready_ms - asked_ms, LONGEST_START_MS) : USUAL_START_MS;
}

bool vk_sim_rebuild_executors(vk_sim_rebuild *rebuild, vk_error *err)
{
    vk_sim_workload *workload = rebuild->workload;
    const vk_store *store = workload->store;
    arrivals records = find_arrivals(store);

    vk_strmap hosts = {0};
    VK_EACH (item, &records) {
        const vk_executor_record *record = item->record;
        int64_t ready = vk_sim_moment(workload, item->ready_ms);
        int64_t departure = vk_sim_moment(workload, record->removed_ms);
        if (record->removed_ms <= 0 || departure == workload->recorded_ms) departure = VK_SIM_NEVER;
        if (departure <= ready || (ready && ready == workload->recorded_ms)) continue;
        vk_map_put(&rebuild->executors, (uint64_t)record->number,
                   vk_sim_position_value(workload->executors.count));
        uint32_t host = host_position(workload, &hosts, record->host);
        uint32_t cores = (uint32_t)VK_MIN(record->cores, MOST_CORES);
        VK_PUSH(&workload->executors, (vk_sim_executor){host, cores, ready, departure, record->id});
    }

    workload->executor_start_ms = start_time(store, records.count ? records.items[0].ready_ms : 0);
    workload->task_cpus = recorded_task_cpus(store);
    find_usual_size(workload);

    vk_strmap_free(&hosts);
    VK_VEC_FREE(&records);
    return workload->executors.count ||
           vk_fail(err, VK_INVALID,
                   "the log cannot be simulated: it does not say which executors there were");
}
