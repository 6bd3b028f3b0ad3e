/* The first byte picks a format and a codec, and the second where a split starts. The rest is a
 * file, which reads or fails cleanly; and a path, which qualifies or fails cleanly. */
#include "base/io/file.h"
#include "fs/fs.h"
#include "fs/input/reader.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *folder;

static void remove_folder(void)
{
    vk_error err;
    vk_remove_tree(folder, &err);
}

static void read_split(const vk_input_layout *layout, const vk_file_split *split)
{
    vk_error err;
    vk_buf partition = {0}, printed = {0};
    vk_layout_encode(layout, &partition);
    vk_file_split_encode(split, &partition);
    vk_input *input = vk_input_open(NULL, vk_buf_bytes(&partition), &err);
    VK_ASSERT(input);
    vk_input_entry entry;
    vk_writable key, value;
    for (int i = 0; i < 100 && vk_input_next(input, &entry, &err) > 0; i++)
        if (vk_input_decode(input, &entry, &key, &value, &err) && entry.value.size < 10000)
            vk_writable_print(&value, &printed);
    vk_input_close(input);
    vk_buf_free(&partition);
    vk_buf_free(&printed);
}

static void qualify_twice(vk_bytes text)
{
    vk_error err;
    char *typed = vk_strndup((const char *)text.data, text.size);
    char *once = vk_fs_qualify(NULL, typed, &err);
    char *twice = once ? vk_fs_qualify(NULL, once, &err) : NULL;
    VK_ASSERT(!once || (twice && strcmp(once, twice) == 0));
    free(typed);
    free(once);
    free(twice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2) return 0;
    if (!folder) {
        folder = vk_format("%s/vonk-fuzz-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
        VK_ASSERT(mkdtemp(folder) && atexit(remove_folder) == 0);
    }
    vk_error err;
    vk_bytes content = {data + 2, size - 2};
    vk_input_layout layout = {.format = (data[0] & 0xf) % VK_INPUT_FORMAT_COUNT,
                              .delimiter = vk_bytes_of(data[0] & 0x10 ? "aba" : ""),
                              .record_length = 3};
    char *path = vk_format("%s/in%s", folder, data[0] & 0x20 ? ".bz2" : "");
    VK_ASSERT(vk_fs_write(NULL, path, content, &err));
    int64_t end = (int64_t)content.size, cut = VK_MIN(data[1], end);
    read_split(&layout, &(vk_file_split){path, 0, cut, end});
    read_split(&layout, &(vk_file_split){path, cut, end, end});
    unlink(path);
    free(path);
    qualify_twice(content);
    return 0;
}
