#include "base/rng.h"
#include "base/text/utf8.h"

#include <setjmp.h>

#include <cmocka.h>

static void the_quick_look_never_passes_what_the_full_one_refuses(void **state)
{
    (void)state;
    static const char *const pieces[] = {"é", "я", "abc", "d", "\xc3", "\xa9", "\xc1\xa9", "日"};
    vk_rng rng = {1};
    int passed = 0;
    for (int round = 0; round < 20000; round++) {
        vk_buf text = {0};
        for (uint32_t left = 1 + vk_rng_below(&rng, 30); left; left--)
            vk_buf_puts(&text, pieces[vk_rng_below(&rng, vk_rng_below(&rng, 8) ? 4 : 8)]);
        vk_bytes exact = {vk_memdup(text.data, text.size), text.size};
        bool ascii, valid = vk_is_alphabetic_utf8(exact, &ascii);
        assert_int_equal(ascii, vk_ascii_prefix(exact) == exact.size);
        assert_true(!valid || vk_utf8_prefix(exact) == exact.size);
        passed += valid;
        free((void *)exact.data);
        vk_buf_free(&text);
    }
    assert_true(passed > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quick_look_never_passes_what_the_full_one_refuses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
