#include "fs/files.h"

#include <unistd.h>

int enter_folder(void **state)
{
    return test_folder_setup(state) || chdir(*state);
}

int leave_folder(void **state)
{
    return chdir("/") || test_folder_teardown(state);
}

void put_file(const char *path, vk_bytes content)
{
    vk_error err;
    assert_ok(vk_fs_write(NULL, path, content, &err));
}

static bool print_partition(const vk_conf *conf, vk_bytes partition, bool keys, vk_buf *out,
                            vk_error *err)
{
    vk_input *input = vk_input_open(conf, partition, err);
    assert_non_null(input);
    vk_input_entry entry;
    vk_writable key, value;
    int found;
    while ((found = vk_input_next(input, &entry, err)) > 0 &&
           vk_input_decode(input, &entry, &key, &value, err)) {
        for (size_t i = 0; entry.ascii && i < entry.value.size; i++)
            if (entry.value.data[i] >= 0x80) fail_msg("an entry is wrongly said to be ASCII");
        if (keys) vk_writable_print(&key, out);
        if (keys) vk_buf_put_u8(out, '=');
        vk_writable_print(&value, out);
        vk_buf_put_u8(out, ',');
    }
    vk_buf_put_u8(out, '|');
    vk_input_close(input);
    return found == 0;
}

const char *read_input(const vk_conf *conf, vk_input_spec spec, bool keys)
{
    static vk_buf text;
    vk_error err = {0};
    vk_input_partitions partitions = {0};
    text.size = 0;
    bool ok = vk_input_plan(conf, &spec, &partitions, &err);
    VK_EACH (partition, &partitions)
        ok = ok && print_partition(conf, vk_buf_bytes(&partition->encoded), keys, &text, &err);
    vk_input_partitions_free(&partitions);
    assert_int_equal(ok, err.code == VK_OK);
    if (!ok) {
        text.size = 0;
        vk_buf_printf(&text, "error: %s", err.message);
    }
    return vk_buf_text(&text);
}

const char *names_in(const char *folder)
{
    static vk_buf text;
    vk_error err;
    vk_file_infos files = {0};
    text.size = 0;
    assert_ok(vk_fs_list(NULL, folder, &files, &err));
    VK_EACH (file, &files) vk_buf_printf(&text, text.size ? " %s" : "%s", vk_fs_name(file->path));
    vk_file_infos_free(&files);
    return vk_buf_text(&text);
}
