/* Executors, their exclusions, and the RDDs whose blocks they cache. */
#include "status/store/index.h"

vk_executor_record *vk_store_need_executor(vk_store *store, const char *id)
{
    if (!id) id = "";
    vk_executor_record *executor = vk_strmap_get(&store->index->executors, id);
    if (executor) return executor;
    executor = VK_NEW(vk_executor_record);
    executor->number = store->index->executor_count++;
    vk_store_set_text(store, &executor->id, id);
    vk_store_set_text(store, &executor->host, "");
    vk_strmap_put(&store->index->executors, id, executor);
    vk_list_append(&store->executors, &executor->link);
    return executor;
}

void vk_store_free_executor(vk_store *store, vk_executor_record *executor)
{
    vk_list_remove(&store->executors, &executor->link);
    vk_strmap_remove(&store->index->executors, executor->id);
    vk_store_set_text(store, &executor->id, NULL);
    vk_store_set_text(store, &executor->host, NULL);
    vk_store_set_text(store, &executor->storage_host, NULL);
    vk_store_set_text(store, &executor->remove_reason, NULL);
    vk_store_set_pairs(&executor->logs, (vk_pairs){0});
    vk_store_set_pairs(&executor->attributes, (vk_pairs){0});
    vk_store_set_pairs(&executor->resources, (vk_pairs){0});
    VK_VEC_FREE(&executor->excluded_stages);
    free(executor->peaks);
    free(executor);
}

void vk_store_release_executor(vk_store *store, vk_executor_record *executor)
{
    if (--executor->references == 0) vk_store_free_executor(store, executor);
}

static vk_executor_record *activate(vk_store *store, const char *id, int64_t time_ms)
{
    vk_executor_record *executor = vk_store_need_executor(store, id);
    if (!executor->listed) {
        executor->references++;
        executor->added_ms = time_ms;
    } else if (!executor->active) {
        vk_list_remove(&store->index->retired_executors, &executor->retired);
    }
    executor->listed = executor->active = true;
    executor->removed_ms = 0;
    vk_store_set_text(store, &executor->remove_reason, NULL);
    return executor;
}

static void remove_executor(vk_store *store, const vk_status_event *event)
{
    struct vk_store_index *index = store->index;
    const char *id = event->executor.id;
    vk_executor_record *executor = id ? vk_strmap_get(&index->executors, id) : NULL;
    if (!executor || !executor->active) return;
    executor->active = false;
    executor->removed_ms = event->time_ms;
    vk_store_set_text(store, &executor->remove_reason, event->executor.reason);
    vk_store_drop_blocks_of(store, executor);

    vk_list *retired = &index->retired_executors;
    vk_list_append(retired, &executor->retired);
    if (!vk_store_over(retired->count, index->retention.dead_executors)) return;
    vk_executor_record *oldest = VK_LIST_ITEM(retired->first, vk_executor_record, retired);
    vk_list_remove(retired, &oldest->retired);
    vk_store_count_forgotten_executor(store, oldest);
    oldest->listed = false;
    vk_store_release_executor(store, oldest);
}

void vk_store_executor_changed(vk_store *store, const vk_status_event *event)
{
    if (event->kind == VK_STATUS_EXECUTOR_REMOVED) {
        remove_executor(store, event);
        return;
    }
    const vk_status_executor *info = &event->executor;
    vk_executor_record *executor = activate(store, info->id, event->time_ms);
    bool is_storage = event->kind == VK_STATUS_STORAGE_ADDED;
    if (info->host && (!is_storage || !*executor->host))
        vk_store_set_text(store, &executor->host, info->host);
    if (is_storage) {
        vk_store_set_text(store, &executor->storage_host, info->host);
        executor->port = info->port;
        executor->max_memory = info->memory;
        executor->on_heap = info->on_heap;
        executor->off_heap = info->off_heap;
        return;
    }
    executor->cores = info->cores;
    executor->profile = info->profile;
    vk_store_set_pairs(&executor->logs, info->logs);
    vk_store_set_pairs(&executor->attributes, info->attributes);
    vk_store_set_pairs(&executor->resources, info->resources);
}

static void exclude(vk_store *store, vk_executor_record *executor, const vk_status_event *event)
{
    const vk_status_exclusion *exclusion = &event->exclusion;
    if (!exclusion->for_stage) {
        if (executor->excluded)
            executor->excluded_before_ms =
                vk_add_capped(executor->excluded_before_ms,
                              VK_MAX(event->time_ms - executor->excluded_since_ms, 0));
        executor->excluded_since_ms = event->time_ms;
        executor->excluded = !exclusion->lifted;
        return;
    }
    vk_stage_record *stage = vk_map_get(&store->index->attempts,
                                        vk_store_key(exclusion->stage, exclusion->stage_attempt));
    if (!stage) return;
    vk_store_share(stage, executor)->excluded = true;
    if (stage->status == VK_STAGE_STATUS_ACTIVE &&
        !vk_ids_hold(&executor->excluded_stages, stage->id))
        VK_PUSH(&executor->excluded_stages, stage->id);
}

void vk_store_exclusion(vk_store *store, const vk_status_event *event)
{
    const vk_status_exclusion *exclusion = &event->exclusion;
    if (exclusion->executor) {
        vk_executor_record *executor = vk_strmap_get(&store->index->executors, exclusion->executor);
        if (executor) exclude(store, executor, event);
        return;
    }
    VK_LIST_EACH (executor, &store->executors, vk_executor_record, link)
        if (executor->active && exclusion->host && strcmp(executor->host, exclusion->host) == 0 &&
            strcmp(executor->id, "driver") != 0)
            exclude(store, executor, event);
}

void vk_store_stage_peaks(vk_store *store, const vk_status_peaks *peaks)
{
    struct vk_store_index *index = store->index;
    vk_executor_record *executor =
        peaks->executor ? vk_strmap_get(&index->executors, peaks->executor) : NULL;
    if (!executor || !peaks->peaks) return;
    vk_peaks_raise(&executor->peaks, peaks->peaks);
    vk_stage_record *stage =
        vk_map_get(&index->attempts, vk_store_key(peaks->stage, peaks->stage_attempt));
    if (!stage) return;
    vk_peaks_raise(&stage->peaks, peaks->peaks);
    vk_peaks_raise(&vk_store_share(stage, executor)->peaks, peaks->peaks);
}

vk_rdd_record *vk_store_hold_rdd(vk_store *store, const vk_status_rdd *info)
{
    vk_rdd_record *rdd = vk_map_get(&store->rdds, (uint32_t)info->id);
    if (!rdd) {
        rdd = VK_NEW(vk_rdd_record);
        rdd->info.id = info->id;
        rdd->info.parents =
            (vk_ids){vk_memdup(info->parents.items, info->parents.count * sizeof(int32_t)),
                     info->parents.count};
        vk_store_set_text(store, &rdd->info.call_site, info->call_site);
        vk_store_set_text(store, &rdd->info.scope, info->scope);
        vk_map_put(&store->rdds, (uint32_t)info->id, rdd);
    }
    vk_store_set_text(store, &rdd->info.name, info->name ? info->name : "");
    if (!rdd->stored) rdd->info.level = info->level;
    rdd->info.partitions = info->partitions;
    rdd->info.barrier = info->barrier;
    rdd->info.determinism = info->determinism;
    rdd->references++;
    return rdd;
}

void vk_store_release_rdd(vk_store *store, vk_rdd_record *rdd)
{
    if (--rdd->references) return;
    vk_map_remove(&store->rdds, (uint32_t)rdd->info.id);
    vk_store_set_text(store, &rdd->info.name, NULL);
    vk_store_set_text(store, &rdd->info.call_site, NULL);
    vk_store_set_text(store, &rdd->info.scope, NULL);
    free((void *)rdd->info.parents.items);
    free(rdd);
}

static bool is_stored(vk_status_level level)
{
    return level.memory || level.disk;
}

void vk_store_persist(vk_rdd_record *rdd)
{
    if (rdd->stored || !is_stored(rdd->info.level)) return;
    rdd->stored = true;
    rdd->references++;
}

static void count_block(const vk_block_record *block, int64_t sign)
{
    vk_executor_record *executor = block->executor;
    executor->blocks += sign;
    executor->memory_used = vk_add_capped(executor->memory_used, sign * block->memory_bytes);
    executor->disk_used = vk_add_capped(executor->disk_used, sign * block->disk_bytes);
    if (block->level.off_heap)
        executor->off_heap_used =
            vk_add_capped(executor->off_heap_used, sign * block->memory_bytes);
}

static void free_block(vk_store *store, vk_block_record *block)
{
    if (!block) return;
    count_block(block, -1);
    vk_store_release_executor(store, block->executor);
    free(block);
}

void vk_store_unpersist(vk_store *store, int32_t id)
{
    vk_rdd_record *rdd = vk_map_get(&store->rdds, (uint32_t)id);
    if (!rdd || !rdd->stored) return;
    VK_MAP_EACH (slot, &rdd->blocks) free_block(store, slot->value);
    vk_map_free(&rdd->blocks);
    rdd->stored = false;
    vk_store_release_rdd(store, rdd);
}

void vk_store_block_updated(vk_store *store, const vk_status_block *block)
{
    vk_rdd_record *rdd = vk_map_get(&store->rdds, (uint32_t)block->rdd);
    vk_executor_record *executor =
        block->executor ? vk_strmap_get(&store->index->executors, block->executor) : NULL;
    if (!rdd || !rdd->stored || !executor || !executor->active) return;
    uint64_t key = vk_store_key(block->partition, executor->number);
    free_block(store, vk_map_remove(&rdd->blocks, key));
    if (!is_stored(block->level)) return;

    vk_block_record *kept = VK_NEW(vk_block_record);
    *kept = (vk_block_record){executor, block->partition, block->level,
                              block->level.memory ? block->memory_bytes : 0,
                              block->level.disk ? block->disk_bytes : 0};
    executor->references++;
    count_block(kept, 1);
    vk_map_put(&rdd->blocks, key, kept);
}

void vk_store_drop_blocks_of(vk_store *store, const vk_executor_record *executor)
{
    if (!executor->blocks) return;
    VK_VEC(uint64_t) keys = {0};
    VK_MAP_EACH (entry, &store->rdds) {
        vk_rdd_record *rdd = entry->value;
        keys.count = 0;
        VK_MAP_EACH (slot, &rdd->blocks)
            if (((vk_block_record *)slot->value)->executor == executor) VK_PUSH(&keys, slot->key);
        VK_EACH (key, &keys) free_block(store, vk_map_remove(&rdd->blocks, *key));
    }
    VK_VEC_FREE(&keys);
}
