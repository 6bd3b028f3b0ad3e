/* The recorded cluster: its executors, their hosts, and when they came and went. */
#include "sim/agenda.h"
#include "sim/rebuild.h"

#include "base/text/text.h"

enum { MOST_CORES = 4096, USUAL_START_MS = 5000, LONGEST_START_MS = 60000 };

static int by_arrival(const void *a, const void *b)
{
    const vk_executor_record *x = *(vk_executor_record *const *)a;
    const vk_executor_record *y = *(vk_executor_record *const *)b;
    if (x->added_ms != y->added_ms) return x->added_ms < y->added_ms ? -1 : 1;
    return x->number - y->number;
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

bool vk_sim_rebuild_executors(vk_sim_rebuild *rebuild, vk_error *err)
{
    vk_sim_workload *workload = rebuild->workload;
    const vk_store *store = workload->store;
    VK_VEC(const vk_executor_record *) records = {0};
    VK_LIST_EACH (record, &store->executors, vk_executor_record, link)
        if (record->cores > 0) VK_PUSH(&records, record);
    VK_SORT(&records, by_arrival);

    vk_strmap hosts = {0};
    VK_EACH (item, &records) {
        const vk_executor_record *record = *item;
        int64_t arrival = vk_sim_moment(workload, record->added_ms);
        int64_t departure = vk_sim_moment(workload, record->removed_ms);
        if (record->removed_ms <= 0 || departure == workload->recorded_ms) departure = VK_SIM_NEVER;
        if (departure <= arrival || (arrival && arrival == workload->recorded_ms)) continue;
        vk_map_put(&rebuild->executors, (uint64_t)record->number,
                   vk_sim_position_value(workload->executors.count));
        uint32_t host = host_position(workload, &hosts, record->host);
        uint32_t cores = (uint32_t)VK_MIN(record->cores, MOST_CORES);
        VK_PUSH(&workload->executors,
                (vk_sim_executor){host, cores, arrival, departure, record->id});
    }

    /* The first executor was asked for as the application started. */
    int64_t first_ms = records.count ? records.items[0]->added_ms : 0;
    bool timed = store->start_ms > 0 && first_ms > store->start_ms;
    workload->executor_start_ms =
        timed ? VK_MIN(first_ms - store->start_ms, LONGEST_START_MS) : USUAL_START_MS;
    workload->task_cpus = recorded_task_cpus(store);
    find_usual_size(workload);

    vk_strmap_free(&hosts);
    VK_VEC_FREE(&records);
    return workload->executors.count ||
           vk_fail(err, VK_INVALID,
                   "the log cannot be simulated: it does not say which executors there were");
}
