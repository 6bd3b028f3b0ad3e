#include "support/test.h"

#include "base/rng.h"
#include "data/sort.h"

static vk_bytes key_at(const uint8_t *keys, const vk_sort_item *item)
{
    return vk_read_bytes(&(vk_cursor){keys + item->handle, SIZE_MAX});
}

static int key_precedes(void *keys, const vk_sort_item *a, const vk_sort_item *b)
{
    return vk_bytes_compare(key_at(keys, a), key_at(keys, b)) < 0;
}

/* Few letters, zero among them, and shared prefixes: many ties at every depth. */
static void sorting_by_bytes_agrees_with_comparing(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        vk_rng rng = {seed};
        size_t count = vk_rng_below(&rng, 2000), prefix = vk_rng_below(&rng, 20);
        uint32_t letters = 1 + vk_rng_below(&rng, seed % 2 ? 3 : 255);
        vk_buf keys = {0};
        vk_sort_item *items = VK_NEW_ARRAY(vk_sort_item, count);
        for (size_t i = 0; i < count; i++) {
            uint8_t key[40] = {0};
            size_t size = vk_rng_below(&rng, sizeof key);
            for (size_t at = prefix; at < size; at++)
                key[at] = (uint8_t)vk_rng_below(&rng, letters);
            items[i].handle = keys.size;
            vk_buf_put_bytes(&keys, (vk_bytes){key, size});
        }
        vk_sort_item *compared = vk_memdup(items, count * sizeof *items);
        vk_sort_by_bytes(items, count, keys.data);
        assert_true(vk_sort_by_comparison(compared, count, key_precedes, keys.data));
        for (size_t i = 0; i < count; i++) assert_int_equal(items[i].handle, compared[i].handle);
        for (size_t i = 1; i < count; i++) {
            int order =
                vk_bytes_compare(key_at(keys.data, &items[i - 1]), key_at(keys.data, &items[i]));
            assert_true(order < 0 || (order == 0 && items[i - 1].handle < items[i].handle));
        }
        free(compared);
        free(items);
        vk_buf_free(&keys);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(sorting_by_bytes_agrees_with_comparing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
