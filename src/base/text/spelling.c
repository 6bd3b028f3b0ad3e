#include "base/text/spelling.h"

#include <ctype.h>
#include <string.h>

enum { SHORT_WORD = 5 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* True if `slips` insertions, deletions, changes or swaps of neighbours turn `a` into `b`. */
static bool within(const char *a, const char *b, size_t slips)
{
    for (; *a && same_letter(*a, *b); a++) b++;
    if (!*a || !*b) return strlen(a) + strlen(b) <= slips;
    if (slips-- == 0) return false;
    bool swapped = same_letter(a[0], b[1]) && same_letter(a[1], b[0]);
    return within(a + 1, b, slips) || within(a, b + 1, slips) || within(a + 1, b + 1, slips) ||
           (swapped && within(a + 2, b + 2, slips));
}

void vk_spelling_offer(vk_spelling *spelling, const char *known)
{
    size_t limit = strlen(known) > SHORT_WORD ? 2 : 1;
    for (size_t slips = 0; slips <= limit; slips++) {
        if (spelling->nearest && slips >= spelling->distance) return;
        if (!within(spelling->word, known, slips)) continue;
        spelling->nearest = known;
        spelling->distance = slips;
    }
}
