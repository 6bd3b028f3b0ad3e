/* Whatever parses is written as JSON that parses, and is then written the same again. */
#include "base/json.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_arena arena = {0};
    vk_buf first = {0}, second = {0};
    vk_error err;
    const vk_json *tree = vk_json_parse((vk_bytes){data, size}, &arena, &err);
    if (tree) {
        vk_json_put_tree(&(vk_json_writer){&first}, NULL, tree);
        tree = vk_json_parse(vk_buf_bytes(&first), &arena, &err);
        VK_ASSERT(tree);
        vk_json_put_tree(&(vk_json_writer){&second}, NULL, tree);
        VK_ASSERT(vk_bytes_equal(vk_buf_bytes(&first), vk_buf_bytes(&second)));
    }
    vk_buf_free(&first);
    vk_buf_free(&second);
    vk_arena_free(&arena);
    return 0;
}
