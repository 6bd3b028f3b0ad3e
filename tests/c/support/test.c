#include "support/test.h"

#include "base/io/file.h"

int test_folder_setup(void **state)
{
    const char *parent = getenv("TMPDIR");
    *state = vk_format("%s/vonk-test-XXXXXX", parent ? parent : "/tmp");
    return mkdtemp(*state) ? 0 : -1;
}

int test_folder_teardown(void **state)
{
    vk_error err;
    bool removed = vk_remove_tree(*state, &err);
    free(*state);
    return removed ? 0 : -1;
}
