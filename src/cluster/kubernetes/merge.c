#include "cluster/kubernetes/merge.h"

static bool is_named(const vk_json *value, const char *key)
{
    return value->key && strcmp(value->key, key) == 0;
}

/* The member of `parent` with the key of `item`, or the item of a list with its name. */
static const vk_json *counterpart(const vk_json *parent, const vk_json *item)
{
    if (item->key) return vk_json_get(parent, item->key);
    const char *name = vk_json_text(item, "name", NULL);
    VK_JSON_EACH (other, parent)
        if (name && strcmp(vk_json_text(other, "name", ""), name) == 0) return other;
    return NULL;
}

void vk_kube_merge(vk_json_writer *json, const char *key, const vk_json *under, const vk_json *over)
{
    bool mergeable = under && over && under->type == over->type && over->type >= VK_JSON_ARRAY &&
                     !(over->type == VK_JSON_ARRAY && vk_json_is(over->first, VK_JSON_TEXT));
    if (!mergeable) {
        vk_json_put_tree(json, key, over ? over : under);
        return;
    }
    bool is_object = over->type == VK_JSON_OBJECT;
    bool one_source = is_named(over, "env") || is_named(over, "volumes"); /* For each item. */
    const vk_json *first = vk_json_first(under);
    bool first_is_ours = !is_object && is_named(over, "containers") && first &&
                         !vk_json_get(first, "name") && over->first &&
                         !counterpart(under, over->first);
    (is_object ? vk_json_begin_object : vk_json_begin_array)(json, key);
    VK_JSON_EACH (item, under) {
        const vk_json *ours =
            first_is_ours && item == first ? over->first : counterpart(over, item);
        vk_kube_merge(json, item->key, ours && one_source ? NULL : item, ours);
    }
    VK_JSON_EACH (item, over)
        if (!counterpart(under, item) && !(first_is_ours && item == over->first))
            vk_json_put_tree(json, item->key, item);
    (is_object ? vk_json_end_object : vk_json_end_array)(json);
}
