/* Writing and reading files in a test's own folder. */
#pragma once

#include "fs/fs.h"
#include "fs/input.h"
#include "support/test.h"

/* Makes a new folder the working one, so that tests can use relative paths. */
int enter_folder(void **state);
int leave_folder(void **state);
#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

#define LITERAL(text) ((vk_bytes){(const uint8_t *)(text), sizeof(text) - 1})

void put_file(const char *path, vk_bytes content);

/* All of an input as "a,b,|c,|": a comma after each value and a bar after each partition. With
 * `keys`, a value is "key=value", as Java prints them. A failure gives "error: MESSAGE".
 * The text lasts until the next call. */
const char *read_input(const vk_conf *conf, vk_input_spec spec, bool keys);

/* The names in a folder, as "a b c". The text lasts until the next call. */
const char *names_in(const char *folder);
