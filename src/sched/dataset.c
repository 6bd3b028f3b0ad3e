#include "sched/dataset.h"

uint32_t vk_dataset_input_count(const vk_dataset *dataset, uint32_t partition)
{
    switch (dataset->layout) {
    case VK_LAYOUT_ALIGNED:
    case VK_LAYOUT_CROSS: return dataset->parent_count;
    case VK_LAYOUT_CONCAT: return 1;
    case VK_LAYOUT_GROUPED: return dataset->starts[partition + 1] - dataset->starts[partition];
    case VK_LAYOUT_SOURCE:
    case VK_LAYOUT_SHUFFLE: break;
    }
    return 0;
}

static vk_partition_ref concat_input(const vk_dataset *dataset, uint32_t partition)
{
    uint32_t low = 0, high = dataset->parent_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(dataset->starts[middle] <= partition ? &low : &high) = middle;
    }
    return (vk_partition_ref){dataset->parents[low], partition - dataset->starts[low]};
}

vk_partition_ref vk_dataset_input(const vk_dataset *dataset, uint32_t partition, uint32_t index)
{
    if (dataset->layout == VK_LAYOUT_CONCAT) return concat_input(dataset, partition);
    if (dataset->layout == VK_LAYOUT_GROUPED)
        return (vk_partition_ref){dataset->parents[0], dataset->starts[partition] + index};
    if (dataset->layout == VK_LAYOUT_CROSS) {
        uint32_t width = dataset->parents[1]->partitions;
        partition = index == 0 ? partition / width : partition % width;
    }
    return (vk_partition_ref){dataset->parents[index], partition};
}
