/* Finds the line ends in a window of text, with the widest vectors that the processor has. */
#pragma once

#include "base/core.h"

enum {
    VK_SCAN_WINDOW = 4096,
    VK_SCAN_STRIDE = 64, /* A scanner reads, and writes marks, up to this far past the end. */
};

/* Writes the position of every LF and CR among `size` bytes, at most a window, to `marks`, and
 * returns how many. `*ascii` is set only if every byte is ASCII. */
typedef size_t vk_line_scanner(const uint8_t *text, size_t size, uint16_t *marks, bool *ascii);

/* Those that this processor can run, the fastest first; NULL past the last. */
vk_line_scanner *vk_line_scanner_at(size_t rank);
