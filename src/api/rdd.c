/* RDD handles, the transformations that need no shuffle, and storage. */
#include "api/handles.h"

#include <math.h>

static vonk_rdd *add_handle(vonk_context *context, vk_node *node, vonk_error *error)
{
    vonk_rdd *rdd = VK_NEW(vonk_rdd);
    *rdd = (vonk_rdd){context, .error = error, .node = node};
    pthread_mutex_lock(&context->lock);
    vk_list_append(&context->rdds, &rdd->link);
    pthread_mutex_unlock(&context->lock);
    return rdd;
}

/* With no context to own a handle, NULL itself is passed on, and the action reports that. */
vonk_rdd *vk_rdd_failed(vonk_context *context, vonk_error *error)
{
    if (context) return add_handle(context, NULL, error);
    vonk_error_free(error);
    return NULL;
}

vonk_rdd *vk_rdd_make(vonk_context *context, const char *function, vk_node *node,
                      const vk_error *err)
{
    if (node && !node->call_site) node->call_site = vk_strdup(function);
    return add_handle(context, node, node ? NULL : vk_error_export(function, err));
}

void vonk_release(vonk_rdd *rdd)
{
    if (!rdd) return;
    pthread_mutex_lock(&rdd->context->lock);
    vk_list_remove(&rdd->context->rdds, &rdd->link);
    pthread_mutex_unlock(&rdd->context->lock);
    vk_node_release(rdd->node);
    vk_node_release(rdd->shuffle);
    vk_buf_free(&rdd->partitioner.function);
    vonk_error_free(rdd->error);
    free(rdd);
}

vonk_error *vk_rdd_error(const vonk_rdd *rdd, const char *function)
{
    return rdd ? vk_error_copy(rdd->error)
               : vk_error_null(function, "the RDD, or what it was made from,");
}

bool vk_rdds_refused(vonk_rdd *const *rdds, uint32_t count, const char *function, vonk_rdd **result)
{
    vonk_context *context = NULL;
    vonk_error *error = NULL;
    vk_error err;
    for (uint32_t i = 0; i < count; i++) {
        if (!context && rdds[i]) context = rdds[i]->context;
        if (!error) error = vk_rdd_error(rdds[i], function);
        if (!error && rdds[i]->context != context) {
            vk_fail(&err, VK_INVALID, "the RDDs belong to different contexts");
            error = vk_error_export(function, &err);
        }
    }
    if (error) *result = vk_rdd_failed(context, error);
    return error != NULL;
}

bool vk_check_partitions(uint32_t partitions, vk_error *err)
{
    return partitions <= VK_PARTITION_LIMIT ||
           vk_fail(err, VK_LIMIT, "%u partitions are too many; the limit is %d", partitions,
                   VK_PARTITION_LIMIT);
}

uint32_t vonk_partition_count(const vonk_rdd *rdd)
{
    return rdd && rdd->node ? rdd->node->shape.partitions : 0;
}

vk_node *vk_step_after(vk_node *parent, vk_step step, const vk_closure *closure, vk_error *err)
{
    vk_buf blob = {0};
    vk_node *node = NULL;
    if (parent && vk_closure_put(&blob, closure, false, err)) {
        node = vk_plan_chain(parent, (vk_bytes){&(uint8_t){(uint8_t)step}, 1}, vk_buf_bytes(&blob));
        node->name = vk_strdup(closure->function.name);
    }
    vk_node_release(parent);
    vk_buf_free(&blob);
    return node;
}

static vonk_rdd *add_step(const char *function, vonk_rdd *rdd, vk_step step, vk_closure closure)
{
    vonk_rdd *result;
    vk_error err;
    if (vk_rdds_refused(&rdd, 1, function, &result)) return result;
    result = vk_rdd_make(rdd->context, function,
                         vk_step_after(vk_node_hold(rdd->node), step, &closure, &err), &err);
    if (!closure.keeps_key) return result;
    result->partitioner.known = rdd->partitioner.known;
    vk_buf_put(&result->partitioner.function, rdd->partitioner.function.data,
               rdd->partitioner.function.size);
    return result;
}

vonk_rdd *vonk_map(vonk_rdd *rdd, vonk_fn map)
{
    return add_step(__func__, rdd, VK_STEP_MAP, (vk_closure){map, VK_FN_MAP});
}

vonk_rdd *vonk_map_values(vonk_rdd *rdd, vonk_fn map)
{
    return add_step(__func__, rdd, VK_STEP_MAP, (vk_closure){map, VK_FN_MAP, true});
}

vonk_rdd *vonk_flat_map(vonk_rdd *rdd, vonk_fn map)
{
    return add_step(__func__, rdd, VK_STEP_FLAT_MAP, (vk_closure){map, VK_FN_MAP});
}

vonk_rdd *vonk_filter(vonk_rdd *rdd, vonk_fn filter)
{
    return add_step(__func__, rdd, VK_STEP_FILTER, (vk_closure){filter, VK_FN_FILTER, true});
}

vonk_rdd *vonk_map_partitions(vonk_rdd *rdd, vonk_fn partition)
{
    return add_step(__func__, rdd, VK_STEP_PARTITION, (vk_closure){partition, VK_FN_PARTITION});
}

vonk_rdd *vonk_barrier_map_partitions(vonk_rdd *rdd, vonk_fn partition)
{
    vonk_rdd *result =
        add_step(__func__, rdd, VK_STEP_PARTITION, (vk_closure){partition, VK_FN_PARTITION});
    if (result && result->node) result->node->shape.barrier = true;
    return result;
}

vonk_rdd *vonk_swap(vonk_rdd *rdd)
{
    return add_step(__func__, rdd, VK_STEP_MAP, (vk_closure){VK_BUILTIN("swap"), VK_FN_MAP});
}

vonk_rdd *vonk_sample(vonk_rdd *rdd, bool with_replacement, double fraction, uint64_t seed)
{
    vk_error err;
    if (rdd && !(fraction >= 0 && isfinite(fraction) && (with_replacement || fraction <= 1))) {
        vk_fail(&err, VK_INVALID, "the fraction is %g; expected %s", fraction,
                with_replacement ? "0 or more" : "0 to 1");
        return vk_rdd_make(rdd->context, __func__, NULL, &err);
    }
    vk_sampling sampling = {seed, fraction, with_replacement};
    vonk_fn sample = vonk_fn_named("vonk.sample", VONK_BYTES_OF(sampling));
    return add_step(__func__, rdd, VK_STEP_FLAT_MAP, (vk_closure){sample, VK_FN_MAP, true});
}

vonk_rdd *vonk_union(vonk_rdd *first, vonk_rdd *second)
{
    vonk_rdd *result;
    vk_error err;
    if (vk_rdds_refused((vonk_rdd *[]){first, second}, 2, __func__, &result)) return result;
    return vk_rdd_make(first->context, __func__,
                       vk_plan_union((vk_node *[]){first->node, second->node}, 2, &err), &err);
}

vonk_rdd *vonk_coalesce(vonk_rdd *rdd, uint32_t partitions)
{
    vonk_rdd *result;
    if (vk_rdds_refused(&rdd, 1, __func__, &result)) return result;
    if (!partitions) partitions = vonk_default_parallelism(rdd->context);
    return vk_rdd_make(rdd->context, __func__, vk_plan_coalesce(rdd->node, partitions), NULL);
}

vonk_rdd *vonk_persist(vonk_rdd *rdd, vonk_storage storage, uint32_t replicas)
{
    vk_error err;
    if (!rdd || rdd->error) return rdd;
    if ((unsigned)storage > VONK_MEMORY_AND_DISK || replicas > UINT8_MAX) {
        vk_fail(&err, VK_INVALID, "there is no storage %d with %u replicas", (int)storage,
                replicas);
        return vk_rdd_make(rdd->context, __func__, NULL, &err);
    }
    vk_storage_level level = {storage == VONK_MEMORY || storage == VONK_MEMORY_AND_DISK,
                              storage >= VONK_DISK, (uint8_t)VK_MAX(replicas, 1U)};
    vk_driver_persist(rdd->context->driver, rdd->node, level);
    return rdd;
}

vonk_rdd *vonk_cache(vonk_rdd *rdd)
{
    return vonk_persist(rdd, VONK_MEMORY_AND_DISK, 1);
}

vonk_rdd *vonk_checkpoint(vonk_rdd *rdd, const char *folder)
{
    vk_error err;
    if (!rdd || rdd->error) return rdd;
    if (folder && !*folder) {
        vk_fail(&err, VK_INVALID, "the path is empty");
        return vk_rdd_make(rdd->context, __func__, NULL, &err);
    }
    char *own = folder ? vk_format("%s/%s", folder, rdd->context->checkpoints) : NULL;
    vk_driver_checkpoint(rdd->context->driver, rdd->node, own);
    free(own);
    return rdd;
}
