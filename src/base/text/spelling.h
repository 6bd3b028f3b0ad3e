/* "Did you mean": finds the known word that is nearest to a mistyped one. Any thread. */
#pragma once

#include "base/core.h"

/* Start from `{.word = ...}`, and offer each known word. */
typedef struct vk_spelling {
    const char *word;
    const char *nearest; /* Borrowed; NULL while no word is near enough to suggest. */
    size_t distance;
} vk_spelling;

/* Letter case is ignored. Near enough is one slip, or two in a word of over five letters. */
void vk_spelling_offer(vk_spelling *spelling, const char *known);
