/* Regular expressions. PCRE2 runs those that the host can restate for it with the same meaning. */
#pragma once

#include "eval/vm.h"

/* A restated pattern need be right only for the code points below this. A text with another is
 * left to the host. */
enum { VK_REGEX_ALPHABET = 0x3000 };

typedef enum vk_anchoring { VK_ANYWHERE, VK_AT_START, VK_WHOLE_TEXT, VK_ANCHORINGS } vk_anchoring;

/* What a datum of VK_KIND_MATCH points to. */
typedef struct vk_match {
    const vk_regex *regex;
    vk_datum pattern, text; /* With `anchoring`, what the host needs to make its own match. */
    vk_anchoring anchoring;
    vk_vm *home;     /* The machine whose next run ends its life. */
    void *twin;      /* The host's. */
    size_t bounds[]; /* Where each group begins and ends, in bytes. */
} vk_match;

/* `names` has a str or None for each group, the whole match first. Both arguments are borrowed. */
vk_regex *vk_regex_new(vk_bytes source, vk_datum names);
void vk_regex_free(vk_regex *regex);

vk_datum vk_match_group(const vk_match *match, vk_datum number_or_name);
vk_datum vk_split_at_pattern(vk_vm *vm, vk_datum pattern, vk_datum text);
