/* The transformations that bring equal keys together. */
#include "api/handles.h"

/* Where an operation wants its keys. */
typedef struct target {
    uint32_t partitions;
    vk_bytes function; /* Empty for the hash. */
} target;

/* The partitioning of the largest input that has one, or else a hash as wide as the widest. */
static target choose_target(vonk_rdd *const *rdds, uint32_t count, uint32_t partitions)
{
    const vonk_rdd *model = NULL;
    uint32_t widest = 1;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t width = vonk_partition_count(rdds[i]);
        widest = VK_MAX(widest, width);
        bool fits = rdds[i]->partitioner.known && (!partitions || width == partitions);
        if (fits && width > vonk_partition_count(model)) model = rdds[i];
    }
    if (model)
        return (target){vonk_partition_count(model), vk_buf_bytes(&model->partitioner.function)};
    vonk_context *context = rdds[0]->context;
    if (vonk_setting(context, "spark.default.parallelism"))
        widest = vonk_default_parallelism(context);
    return (target){partitions ? partitions : widest};
}

static bool is_in_place(const vonk_rdd *rdd, target to)
{
    return rdd->partitioner.known && vonk_partition_count(rdd) == to.partitions &&
           vk_bytes_equal(vk_buf_bytes(&rdd->partitioner.function), to.function);
}

static vk_node *shuffle(vk_node *node, target to)
{
    vk_placement placement = to.function.size ? VK_PLACE_FUNCTION : VK_PLACE_HASH;
    return vk_plan_shuffle(node, &(vk_partitioning){to.partitions, placement, to.function});
}

/* Takes both nodes. */
static vonk_rdd *placed_rdd(vonk_context *context, const char *function, vk_node *node,
                            vk_node *shuffled, const target *where, const vk_error *err)
{
    vonk_rdd *result = vk_rdd_make(context, function, node, err);
    result->shuffle = shuffled;
    result->partitioner.known = where != NULL;
    if (where)
        vk_buf_put(&result->partitioner.function, where->function.data, where->function.size);
    return result;
}

bool vk_shuffle_refused(vonk_rdd *const *rdds, uint32_t count, uint32_t partitions,
                        const char *function, vonk_rdd **result)
{
    vk_error err;
    if (vk_rdds_refused(rdds, count, function, result)) return true;
    if (vk_check_partitions(partitions, &err)) return false;
    *result = vk_rdd_make(rdds[0]->context, function, NULL, &err);
    return true;
}

vonk_rdd *vonk_repartition(vonk_rdd *rdd, uint32_t partitions)
{
    vonk_rdd *result;
    if (vk_shuffle_refused(&rdd, 1, partitions, __func__, &result)) return result;
    if (!partitions) partitions = vonk_default_parallelism(rdd->context);
    vk_node *node = vk_plan_shuffle(rdd->node, &(vk_partitioning){partitions, VK_PLACE_EVENLY});
    return placed_rdd(rdd->context, __func__, node, vk_node_hold(node), NULL, NULL);
}

vonk_rdd *vonk_partition_by(vonk_rdd *rdd, vonk_fn place, uint32_t partitions)
{
    vonk_rdd *result;
    if (vk_shuffle_refused(&rdd, 1, partitions, __func__, &result)) return result;
    vk_buf blob = {0};
    vk_error err;
    bool ok = !place.name || vk_closure_put(&blob, &(vk_closure){place, VK_FN_PLACE}, false, &err);
    target to = {choose_target(&rdd, 1, partitions).partitions, vk_buf_bytes(&blob)};
    vk_node *node = NULL, *shuffled = NULL;
    if (ok && is_in_place(rdd, to))
        node = vk_plan_merge(&rdd->node, 1);
    else if (ok)
        node = vk_node_hold(shuffled = shuffle(rdd->node, to));
    result = placed_rdd(rdd->context, __func__, node, shuffled, &to, &err);
    vk_buf_free(&blob);
    return result;
}

typedef struct combiner {
    vk_closure seed, add, merge;
} combiner;

/* Takes `parent`, which may be NULL after a failure. */
static vk_node *combine(vk_node *parent, const combiner *functions, bool partial, vk_error *err)
{
    vk_buf blob = {0};
    bool ok = parent && vk_closure_put(&blob, &functions->seed, true, err) &&
              vk_closure_put(&blob, &functions->add, false, err) &&
              vk_closure_put(&blob, &functions->merge, false, err);
    vk_node *node = ok ? vk_plan_combine(parent, vk_buf_bytes(&blob), partial) : NULL;
    vk_node_release(parent);
    vk_buf_free(&blob);
    return node;
}

/* Takes `parent` likewise. `*shuffled` gets a reference of its own. */
static vk_node *combine_across(vk_node *parent, const combiner *functions, target to,
                               vk_node **shuffled, vk_error *err)
{
    vk_node *partial = combine(parent, functions, true, err);
    if (!partial) return NULL;
    *shuffled = shuffle(partial, to);
    vk_node_release(partial);
    return combine(vk_node_hold(*shuffled),
                   &(combiner){.add = functions->merge, .merge = functions->merge}, false, err);
}

static vonk_rdd *combine_by_key(const char *function, vonk_rdd *rdd, const combiner *functions,
                                uint32_t partitions)
{
    vonk_rdd *result;
    vk_error err;
    if (vk_shuffle_refused(&rdd, 1, partitions, function, &result)) return result;
    target to = choose_target(&rdd, 1, partitions);
    vk_node *parent = vk_node_hold(rdd->node), *shuffled = NULL;
    vk_node *node = is_in_place(rdd, to) ? combine(parent, functions, false, &err)
                                         : combine_across(parent, functions, to, &shuffled, &err);
    return placed_rdd(rdd->context, function, node, shuffled, &to, &err);
}

static combiner reducer(vonk_fn reduce)
{
    return (combiner){.add = {reduce, VK_FN_REDUCE}, .merge = {reduce, VK_FN_REDUCE}};
}

vonk_rdd *vonk_reduce_by_key(vonk_rdd *rdd, vonk_fn reduce, uint32_t partitions)
{
    combiner functions = reducer(reduce);
    return combine_by_key(__func__, rdd, &functions, partitions);
}

vonk_rdd *vonk_aggregate_by_key(vonk_rdd *rdd, vonk_bytes zero, vonk_fn add, vonk_fn merge,
                                uint32_t partitions)
{
    combiner functions = {
        {add, VK_FN_REDUCE, .zero = zero}, {add, VK_FN_REDUCE}, {merge, VK_FN_REDUCE}};
    return combine_by_key(__func__, rdd, &functions, partitions);
}

static vk_node *map_with(vk_node *parent, vonk_fn builtin, vk_error *err)
{
    return vk_step_after(parent, VK_STEP_MAP, &(vk_closure){builtin, VK_FN_MAP}, err);
}

vonk_rdd *vonk_distinct(vonk_rdd *rdd, uint32_t partitions)
{
    vonk_rdd *result;
    vk_error err;
    if (vk_shuffle_refused(&rdd, 1, partitions, __func__, &result)) return result;
    combiner functions = reducer(VK_BUILTIN("keep_first"));
    target to = {choose_target(&rdd, 1, partitions).partitions};
    vk_node *shuffled = NULL,
            *node = map_with(vk_node_hold(rdd->node), VK_BUILTIN("record_to_key"), &err);
    node = map_with(combine_across(node, &functions, to, &shuffled, &err),
                    VK_BUILTIN("key_to_record"), &err);
    return placed_rdd(rdd->context, __func__, node, shuffled, NULL, &err);
}

/* The partitions' totals meet in one more task, so that no user's code runs in the driver. */
vonk_error *vonk_reduce(vonk_rdd *rdd, vonk_fn reduce, vonk_records **out)
{
    if (!out) return vk_error_null(__func__, "out");
    *out = NULL;
    vonk_error *error = vk_rdd_error(rdd, __func__);
    if (error) return error;
    vk_error err;
    combiner functions = reducer(reduce);
    vk_node *shuffled = NULL,
            *node = map_with(vk_node_hold(rdd->node), VK_BUILTIN("drop_key"), &err);
    node = combine_across(node, &functions, (target){1}, &shuffled, &err);
    error =
        node ? vk_collect_node(rdd->context, __func__, node, out) : vk_error_export(__func__, &err);
    vk_node_release(node);
    vk_node_release(shuffled);
    return error;
}

/* With `group`, its step follows the grouping. */
static vonk_rdd *group_rdds(const char *function, vonk_rdd *const *rdds, uint32_t count,
                            vk_grouping grouping, const vonk_fn *group, bool keeps_keys,
                            uint32_t partitions)
{
    vonk_rdd *result;
    vk_error err;
    if (vk_shuffle_refused(rdds, count, partitions, function, &result)) return result;
    target to = choose_target(rdds, count, partitions);
    vk_node **sides = VK_NEW_ARRAY(vk_node *, count);
    for (uint32_t i = 0; i < count; i++)
        sides[i] =
            is_in_place(rdds[i], to) ? vk_node_hold(rdds[i]->node) : shuffle(rdds[i]->node, to);
    vk_node *node = vk_plan_group(sides, count, grouping);
    vk_node *shuffled = count == 1 && sides[0] != rdds[0]->node ? vk_node_hold(sides[0]) : NULL;
    for (uint32_t i = 0; i < count; i++) vk_node_release(sides[i]);
    free(sides);
    if (group)
        node = vk_step_after(node, VK_STEP_FLAT_MAP, &(vk_closure){*group, VK_FN_GROUP}, &err);
    return placed_rdd(rdds[0]->context, function, node, shuffled, keeps_keys ? &to : NULL, &err);
}

vonk_rdd *vonk_group_by_key(vonk_rdd *rdd, vonk_fn group, uint32_t partitions)
{
    vonk_fn chosen = group.name ? group : VK_BUILTIN("list_values");
    return group_rdds(__func__, &rdd, 1, VK_GROUP_VALUES, &chosen, !group.name, partitions);
}

vonk_rdd *vonk_cogroup(vonk_rdd *const *rdds, uint32_t count, vonk_fn group, uint32_t partitions)
{
    vonk_fn chosen = group.name ? group : VK_BUILTIN("list_sides");
    return rdds && count
               ? group_rdds(__func__, rdds, count, VK_GROUP_SIDES, &chosen, !group.name, partitions)
               : NULL;
}

vonk_rdd *vonk_join(vonk_rdd *left, vonk_rdd *right, vonk_join_kind kind, uint32_t partitions)
{
    static const vk_grouping groupings[] = {VK_JOIN_INNER, VK_JOIN_LEFT, VK_JOIN_RIGHT,
                                            VK_JOIN_FULL, VK_JOIN_SUBTRACT};
    vk_error err;
    if ((unsigned)kind < VK_COUNT(groupings))
        return group_rdds(__func__, (vonk_rdd *[]){left, right}, 2, groupings[kind], NULL, true,
                          partitions);
    vk_fail(&err, VK_INVALID, "there is no kind of join %d", (int)kind);
    return vk_rdd_failed(left ? left->context : NULL, vk_error_export(__func__, &err));
}
