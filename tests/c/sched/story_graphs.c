/* The datasets of a story. */
#include "base/text/text.h"
#include "sched/story.h"

typedef struct node {
    vk_dataset shape;
    vk_dataset *parents[2];
    uint32_t starts[3];
} node;

static VK_VEC(node *) nodes;
static uint32_t shuffles;

static vk_dataset *add_node(vk_layout layout, uint32_t partitions, vk_dataset *first,
                            vk_dataset *second)
{
    node *made = VK_NEW(node);
    *made = (node){{(uint32_t)nodes.count, partitions, layout, (first != NULL) + (second != NULL),
                    made->parents, made->starts},
                   {first, second}};
    if (first) made->shape.determinism = first->determinism;
    VK_PUSH(&nodes, made);
    return &made->shape;
}

vk_dataset *source(uint32_t partitions)
{
    return add_node(VK_LAYOUT_SOURCE, partitions, NULL, NULL);
}

vk_dataset *source_at(const char *locations)
{
    vk_strings words = {0};
    vk_split(locations, ' ', &words);
    vk_dataset *dataset = source((uint32_t)words.count);
    dataset->locations = VK_NEW_ARRAY(vk_strings, words.count);
    for (size_t i = 0; i < words.count; i++)
        if (strcmp(words.items[i], "-") != 0) vk_split(words.items[i], ',', &dataset->locations[i]);
    vk_strings_free(&words);
    return dataset;
}

vk_dataset *mapped(vk_dataset *parent)
{
    return add_node(VK_LAYOUT_ALIGNED, parent->partitions, parent, NULL);
}

vk_dataset *zipped(vk_dataset *first, vk_dataset *second)
{
    return add_node(VK_LAYOUT_ALIGNED, first->partitions, first, second);
}

vk_dataset *united(vk_dataset *first, vk_dataset *second)
{
    vk_dataset *both =
        add_node(VK_LAYOUT_CONCAT, first->partitions + second->partitions, first, second);
    both->starts[1] = first->partitions;
    both->starts[2] = both->partitions;
    return both;
}

vk_dataset *shuffled(vk_dataset *parent, uint32_t partitions)
{
    vk_dataset *dataset = add_node(VK_LAYOUT_SHUFFLE, partitions, parent, NULL);
    dataset->shuffle_id = shuffles++;
    return dataset;
}

vk_dataset *persisted(vk_dataset *dataset)
{
    dataset->persisted = true;
    return dataset;
}

vk_dataset *barrier(vk_dataset *dataset)
{
    dataset->barrier = true;
    return dataset;
}

vk_dataset *indeterminate(vk_dataset *dataset)
{
    dataset->determinism = VK_INDETERMINATE;
    return dataset;
}

void story_free_datasets(void)
{
    VK_EACH (entry, &nodes) {
        vk_dataset *dataset = &(*entry)->shape;
        for (uint32_t p = 0; dataset->locations && p < dataset->partitions; p++)
            vk_strings_free(&dataset->locations[p]);
        free(dataset->locations);
        free(*entry);
    }
    VK_VEC_FREE(&nodes);
    shuffles = 0;
}
