/* cmocka with the headers that it needs first, and helpers for every area. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* For calls that fill a `vk_error err` in scope. */
#define assert_ok(call)                                      \
    do {                                                     \
        if (!(call)) fail_msg("%s: %s", #call, err.message); \
    } while (0)

#define assert_contains(text, part)                                               \
    do {                                                                          \
        const char *whole_ = (text);                                              \
        if (!strstr(whole_, part)) fail_msg("\"%s\" lacks \"%s\"", whole_, part); \
    } while (0)

/* A set-up and tear-down pair: `*state` is the path of a new, empty folder. */
int test_folder_setup(void **state);
int test_folder_teardown(void **state);
#define test_with_folder(test) \
    cmocka_unit_test_setup_teardown(test, test_folder_setup, test_folder_teardown)
