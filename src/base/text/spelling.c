#include "base/text/spelling.h"

#include <ctype.h>
#include <string.h>

enum { SHORT_WORD = 5 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* True if `edits` insertions, deletions, changes or swaps of neighbours turn `a` into `b`. */
static bool within(const char *a, const char *b, size_t edits)
{
    for (; *a && same_letter(*a, *b); a++) b++;
    if (!*a || !*b) return strlen(a) + strlen(b) <= edits;
    if (edits-- == 0) return false;
    bool swapped = same_letter(a[0], b[1]) && same_letter(a[1], b[0]);
    return within(a + 1, b, edits) || within(a, b + 1, edits) || within(a + 1, b + 1, edits) ||
           (swapped && within(a + 2, b + 2, edits));
}

void vk_spelling_offer(vk_spelling *spelling, const char *known)
{
    size_t limit = strlen(known) > SHORT_WORD ? 2 : 1;
    for (size_t edits = 0; edits <= limit; edits++) {
        if (spelling->nearest && edits >= spelling->distance) return;
        if (!within(spelling->word, known, edits)) continue;
        spelling->nearest = known;
        spelling->distance = edits;
    }
}
