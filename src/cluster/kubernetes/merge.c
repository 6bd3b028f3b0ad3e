#include "cluster/kubernetes/merge.h"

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
    (is_object ? vk_json_begin_object : vk_json_begin_array)(json, key);
    VK_JSON_EACH (item, under) vk_kube_merge(json, item->key, item, counterpart(over, item));
    VK_JSON_EACH (item, over)
        if (!counterpart(under, item)) vk_json_put_tree(json, item->key, item);
    (is_object ? vk_json_end_object : vk_json_end_array)(json);
}
