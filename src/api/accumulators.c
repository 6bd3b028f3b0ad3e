/* Accumulators, in the driver. */
#include "api/handles.h"

#include "base/text/json.h"

#include <math.h>

vonk_accumulator vonk_accumulator_create_named(vonk_context *context, const char *name)
{
    if (!context) return (vonk_accumulator){0};
    pthread_mutex_lock(&context->accumulators_lock);
    VK_PUSH(&context->accumulators, (vk_accumulator){.name = vk_strdup(name)});
    vonk_accumulator accumulator = {context->accumulators.count};
    pthread_mutex_unlock(&context->accumulators_lock);
    return accumulator;
}

vonk_accumulator vonk_accumulator_create(vonk_context *context)
{
    return vonk_accumulator_create_named(context, NULL);
}

/* Listeners see one number: the two sums together. */
static const char *show(vk_sums sums, vk_arena *arena)
{
    vk_buf text = {0};
    double both = sums.real + (double)(int64_t)sums.whole;
    if (sums.real == 0)
        vk_json_put_int(&(vk_json_writer){&text}, NULL, (int64_t)sums.whole);
    else if (isfinite(both))
        vk_json_put_real(&(vk_json_writer){&text}, NULL, both);
    else
        vk_buf_printf(&text, "%g", both);
    const char *kept = vk_arena_text(arena, (const char *)text.data, text.size);
    vk_buf_free(&text);
    return kept;
}

void vk_merge_updates(void *user, vk_bytes updates, vk_named_updates *named)
{
    vonk_context *context = user;
    pthread_mutex_lock(&context->accumulators_lock);
    for (vk_cursor in = vk_cursor_over(updates); in.left;) {
        uint64_t id = vk_read_varint(&in);
        vk_sums amount;
        vk_read_into(&in, &amount, sizeof amount);
        if (id - 1 >= context->accumulators.count) continue;
        vk_accumulator *target = &context->accumulators.items[id - 1];
        vk_sums total = target->total;
        vk_sums_add(&total, amount);
        if (!named->held) target->total = total;
        if (target->name)
            VK_PUSH(&named->list,
                    (vk_status_accumulator){(int64_t)id, target->name, show(amount, &named->texts),
                                            show(total, &named->texts)});
    }
    pthread_mutex_unlock(&context->accumulators_lock);
}

static vk_sums total_of(vonk_context *context, vonk_accumulator accumulator)
{
    vk_sums total = {0};
    if (!context) return total;
    pthread_mutex_lock(&context->accumulators_lock);
    if (accumulator.id - 1 < context->accumulators.count)
        total = context->accumulators.items[accumulator.id - 1].total;
    pthread_mutex_unlock(&context->accumulators_lock);
    return total;
}

int64_t vonk_accumulator_i64(vonk_context *context, vonk_accumulator accumulator)
{
    return (int64_t)total_of(context, accumulator).whole;
}

double vonk_accumulator_f64(vonk_context *context, vonk_accumulator accumulator)
{
    return total_of(context, accumulator).real;
}
