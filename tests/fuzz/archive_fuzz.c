/* Zip and tar archives. Nothing may appear beside the folder that one is unpacked into. */
#include "base/io/file.h"
#include "fs/archive.h"

#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char parent[] = "/tmp/vonk-archive-XXXXXX";
    VK_ASSERT(mkdtemp(parent));
    char *archive = vk_format("%s/archive", parent), *folder = vk_format("%s/folder", parent);
    vk_error err;
    VK_ASSERT(vk_file_replace(archive, (vk_bytes){data, size}, 0600, &err));
    vk_archive_unpack(archive, folder, &err);
    VK_ASSERT(vk_remove_tree(folder, &err) && unlink(archive) == 0 && rmdir(parent) == 0);
    free(archive);
    free(folder);
    return 0;
}
