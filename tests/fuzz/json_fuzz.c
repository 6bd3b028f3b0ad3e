/* Whatever parses is written as JSON that parses, and is then written the same again.
 * A template that has seen the lines before gives each line the tree that the parser gives it. */
#include "status/eventlog/json_template.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare_template(vk_json_template *template, vk_bytes line, vk_arena *arena)
{
    vk_buf parsed = {0}, poured = {0};
    vk_error err;
    vk_json_put_tree(&(vk_json_writer){&parsed}, NULL, vk_json_parse(line, arena, &err));
    vk_json_put_tree(&(vk_json_writer){&poured}, NULL,
                     vk_json_template_parse(template, line, arena, &err));
    VK_ASSERT(vk_bytes_equal(vk_buf_bytes(&parsed), vk_buf_bytes(&poured)));
    vk_buf_free(&parsed);
    vk_buf_free(&poured);
}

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
    vk_json_template template = {0};
    for (size_t start = 0, end = 0; end < size; end++) {
        if (data[end] != '\n') continue;
        compare_template(&template, (vk_bytes){data + start, end - start}, &arena);
        start = end + 1;
    }
    vk_json_template_free(&template);
    vk_buf_free(&first);
    vk_buf_free(&second);
    vk_arena_free(&arena);
    return 0;
}
