/* Any bytes give a tree or an error. */
#include "base/text/xml.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const vk_xml *element, int depth)
{
    VK_ASSERT(depth < VK_XML_MAX_DEPTH && strstr(element->text, element->trimmed));
    for (const vk_xml *child = element->children; child; child = child->next)
        check(child, depth + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_error err;
    vk_xml *root = vk_xml_parse((vk_bytes){data, size}, "input", &err);
    if (root) check(root, 0);
    vk_xml_free(root);
    return 0;
}
