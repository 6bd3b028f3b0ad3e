/* Strs. They are UTF-8, while Python counts in code points: the two agree only for ASCII. */
#pragma once

#include "eval/vm.h"

static inline size_t vk_character_size(uint8_t first)
{
    return first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

vk_datum vk_new_text(vk_vm *vm, vk_bytes utf8); /* Copies. */
vk_datum vk_text_length(vk_vm *vm, vk_datum text);
/* Code points `from` to `to` of a str, or bytes of a bytes. Both must be within it. */
vk_datum vk_characters(vk_vm *vm, vk_datum text, size_t from, size_t to);
/* The byte at which `part` first begins at or after byte `from`, or SIZE_MAX. */
size_t vk_search(vk_datum text, vk_datum part, size_t from);
vk_datum vk_count_text(vk_datum text, vk_datum part);
/* A tuple of texts of the separator's kind, as one. */
vk_datum vk_concatenate(vk_vm *vm, vk_datum separator, vk_datum parts);

/* The bytes that the character at `at` takes if Python calls it white space, or 0. */
size_t vk_space_size(const uint8_t *at);
