/* Puts the files that cmake/products/ui.cmake lists in pages.def into the binary. */
#include "status/api/pages.h"

#pragma GCC visibility push(hidden)

#define VK_PAGE(number, address, file)                    \
    __asm__(".pushsection .rodata.vk_pages, \"a\"\n"      \
            "vk_page_" #number ": .incbin \"" file "\"\n" \
            "vk_page_end_" #number ":\n"                  \
            ".popsection");                               \
    extern const uint8_t vk_page_##number[], vk_page_end_##number[];
#include "pages.def"
#undef VK_PAGE

#define VK_PAGE(number, address, file) {address, vk_page_##number, vk_page_end_##number},
__attribute__((visibility("hidden"))) const vk_page vk_pages[] = {
#include "pages.def"
    {0},
};
