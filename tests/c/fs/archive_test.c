/* Archives that are only data. tests/system has those that a job adds. */
#include "fs/archive.h"

#include "base/os/process.h"
#include "fs/files.h"

#include <unistd.h>

static void data_is_unpacked_without_links_and_within_a_limit(void **state)
{
    (void)state;
    static const uint8_t zeros[100000];
    vk_error err;
    vk_buf said = {0};
    put_file("in/log", (vk_bytes){zeros, sizeof zeros});
    assert_int_equal(symlink("log", "in/link"), 0);
    const char *const tar[] = {"tar", "czf", "packed", "in", NULL};
    assert_ok(vk_process_run(&(vk_process_options){tar}, 60000, &said, &err));
    vk_buf_free(&said);

    assert_true(vk_is_archive("packed"));
    put_file("text", LITERAL("{\"Event\": \"SparkListenerLogStart\"}\n"));
    assert_false(vk_is_archive("text"));
    assert_ok(vk_archive_unpack_files("packed", "whole", 2 * sizeof zeros, &err));
    assert_string_equal(names_in("whole/in"), "log");
    assert_false(vk_archive_unpack_files("packed", "part", sizeof zeros / 2, &err));
    assert_int_equal(err.code, VK_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(data_is_unpacked_without_links_and_within_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
