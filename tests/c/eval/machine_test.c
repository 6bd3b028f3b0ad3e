/* The register machine by itself. tests/python/test_compiler.py holds it to Python's answers. */
#include "base/rng.h"
#include "eval/builtins.h"
#include "eval/compare.h"
#include "eval/decimal.h"
#include "eval/plain_host.h"
#include "eval/sequences.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

static vk_datum run(vk_vm *vm, uint16_t *code, size_t size, vk_datum *registers, size_t count)
{
    vk_routine routine = {.registers = registers, .register_count = count};
    assert_true(vk_routine_set_code(&routine, code, size));
    vk_vm_reset(vm);
    return vk_run(vm, &routine, registers, &(size_t){0});
}

#define RUN(vm, registers, ...)                                                          \
    run(vm, (uint16_t[]){__VA_ARGS__}, VK_COUNT(((uint16_t[]){__VA_ARGS__})), registers, \
        VK_COUNT(registers))

static void a_loop_sums_the_fields_of_a_line(void **state)
{
    (void)state;
    enum { LINE, COMMA, SPLIT, INT, NO_NAMES, TOTAL, FIELDS, FIELD };
    vk_datum registers[] = {plain_text("1,-20,300,4000,50000,600000"),
                            plain_text(","),
                            {VK_KIND_METHOD, 0, VK_BUILTIN_split},
                            {VK_KIND_BUILTIN, 0, VK_BUILTIN_int},
                            vk_none(),
                            vk_int(0),
                            vk_doubt(),
                            vk_doubt()};
    vk_vm vm = {&plain_host, .fuel = 100};
    // clang-format off
    vk_datum total = RUN(&vm, registers,
        VK_DO_CALL, FIELDS, SPLIT, NO_NAMES, 2, LINE, COMMA,
        VK_DO_ITERATE, FIELDS, FIELDS,
        /* 10 */ VK_DO_NEXT, FIELD, FIELDS, 26,
        VK_DO_CALL, FIELD, INT, NO_NAMES, 1, FIELD,
        VK_DO_ADD, TOTAL, TOTAL, FIELD,
        VK_DO_JUMP, 10,
        /* 26 */ VK_DO_RETURN, TOTAL);
    // clang-format on
    assert_int_equal(total.kind, VK_KIND_INT);
    assert_int_equal(total.integer, 654281);
    vk_vm_free(&vm);
}

static void a_pattern_finds_its_groups_and_leaves_far_code_points_alone(void **state)
{
    (void)state;
    vk_vm vm = {&plain_host, .fuel = 100};
    vk_datum arguments[] = {plain_pattern(), plain_text("ab=12 é")};
    vk_arguments call = {arguments, 2};
    vk_datum match = vk_builtin_match(&vm, &call);
    assert_int_equal(vk_equal(&vm, vk_item(&vm, match, plain_text("key")), plain_text("ab")), 1);
    assert_int_equal(vk_item(&vm, match, vk_int(3)).kind, VK_DOUBT);
    assert_int_equal(vk_builtin_fullmatch(&vm, &call).kind, VK_KIND_NONE);
    /* The first match, and an empty one before, between and after the two other characters. */
    assert_int_equal(vk_length(&vm, vk_builtin_findall(&vm, &call)).integer, 4);
    arguments[1] = plain_text("ab=12 日");
    assert_int_equal(vk_builtin_match(&vm, &call).kind, VK_DOUBT);
    vk_vm_free(&vm);
}

static void an_overflow_is_a_doubt_that_says_where(void **state)
{
    (void)state;
    vk_datum registers[] = {vk_int(INT64_MAX / 3)};
    vk_vm vm = {&plain_host};
    vk_datum sum = RUN(&vm, registers, VK_DO_ADD, 0, 0, 0, VK_DO_ADD, 0, 0, 0, VK_DO_RETURN, 0);
    assert_int_equal(sum.kind, VK_DOUBT);
    assert_int_equal(vm.doubt.at, 4);
    vk_vm_free(&vm);
}

static void a_run_that_keeps_growing_stops_at_the_memory_limit(void **state)
{
    (void)state;
    vk_datum registers[] = {plain_text("twice")};
    vk_vm vm = {&plain_host, .fuel = 1000};
    assert_int_equal(RUN(&vm, registers, VK_DO_ADD, 0, 0, 0, VK_DO_JUMP, 0).kind, VK_DOUBT);
    assert_in_range(vm.arena.held, VK_RUN_MEMORY_LIMIT / 4, VK_RUN_MEMORY_LIMIT + 4 * VK_MIB);
    vk_vm_reset(&vm);
    assert_int_equal(vm.arena.held, 0);
    vk_vm_free(&vm);
}

static void a_list_of_an_earlier_run_cannot_be_changed(void **state)
{
    (void)state;
    vk_vm earlier = {&plain_host}, vm = {&plain_host};
    vk_datum list = vk_new_box(&earlier, VK_KIND_LIST, 4), registers[] = {list, vk_int(1)};
    assert_int_equal(RUN(&vm, registers, VK_DO_APPEND, 0, 1, VK_DO_RETURN, 0).kind, VK_DOUBT);
    assert_int_equal(list.box->count, 0);
    vk_vm_free(&earlier);
    vk_vm_free(&vm);
}

static void unsound_code_is_refused(void **state)
{
    (void)state;
    uint16_t cases[][4] = {
        {VK_DO_CHECK, 0, VK_DO_RETURN, 2}, /* No such register. */
        {VK_DO_CHECK, 0, VK_DO_JUMP, 1},   /* Into an instruction. */
        {VK_DO_CHECK, 0, VK_DO_CHECK, 0},  /* Past the end. */
        {VK_DO_TUPLE, 0, 2, 0},            /* A list that is cut short. */
        {VK_INSTRUCTION_COUNT, 0, VK_DO_RETURN, 0},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++)
        assert_false(vk_routine_set_code(&(vk_routine){.register_count = 2}, cases[i], 4));
}

static void decimals_agree_with_the_c_library(void **state)
{
    (void)state;
    vk_rng rng = {7};
    vk_buf ours = {0};
    for (int i = 0; i < 20000; i++) {
        char text[64];
        int places = (int)vk_rng_below(&rng, 7);
        /* Eighths make exact ties. */
        double number = ((double)vk_rng_below(&rng, 2000000000) - 1e9) / (i % 2 ? 8 : 9973);
        snprintf(text, sizeof text, "%.*f", places, number);
        ours.size = 0;
        assert_true(vk_print_fixed(&ours, number, places));
        assert_string_equal(vk_buf_text(&ours), text);

        double rounded = strtod(text, NULL);
        assert_true(vk_float_of_digits(vk_bytes_of(text)).real == rounded);
        assert_true(vk_round_to_places(number, places).real == rounded);
        ours.size = 0;
        assert_true(vk_print_shortest(&ours, rounded));
        assert_true(strtod(vk_buf_text(&ours), NULL) == rounded && ours.size <= strlen(text) + 2);
    }
    vk_buf_free(&ours);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_sums_the_fields_of_a_line),
        cmocka_unit_test(a_pattern_finds_its_groups_and_leaves_far_code_points_alone),
        cmocka_unit_test(an_overflow_is_a_doubt_that_says_where),
        cmocka_unit_test(a_run_that_keeps_growing_stops_at_the_memory_limit),
        cmocka_unit_test(a_list_of_an_earlier_run_cannot_be_changed),
        cmocka_unit_test(unsound_code_is_refused),
        cmocka_unit_test(decimals_agree_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
