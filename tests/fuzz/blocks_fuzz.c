/* Blocks, map indexes and programs. The input is also wrapped in a sound header, since a fuzzer
 * would never get past the checksum. */
#include "base/io/file.h"
#include "data/map_output.h"
#include "plan/program.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_records(vk_bytes blocks)
{
    vk_block_reader reader = {vk_cursor_over(blocks)};
    vk_record record;
    vk_error err;
    while (vk_block_reader_next(&reader, &record, &err) > 0)
        vk_hash_bytes(vk_value_bytes(record.value));
    vk_block_reader_free(&reader);
}

static void read_index(vk_bytes file)
{
    int fd = memfd_create("index", 0);
    vk_map_index index;
    vk_error err;
    VK_ASSERT(vk_fd_write(fd, file, "index", &err));
    if (vk_map_index_load(fd, "index", &index, &err)) {
        for (uint32_t i = 0; i < index.count; i++)
            VK_ASSERT(index.extents[i].offset + index.extents[i].size <= (int64_t)file.size);
        vk_map_index_free(&index);
    }
    close(fd);
}

static void read_program(vk_bytes bytes)
{
    vk_error err;
    vk_program *program = vk_program_decode(bytes, &err);
    const vk_dataset *last = program ? &program->last->shape : NULL;
    if (last && last->partitions && vk_dataset_input_count(last, last->partitions - 1)) {
        vk_partition_ref input = vk_dataset_input(last, last->partitions - 1, 0);
        VK_ASSERT(input.partition < input.dataset->partitions);
    }
    vk_program_free(program);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_bytes input = {data, size};
    read_records(input);
    read_index(input);
    read_program(input);

    vk_buf wrapped = {0};
    size_t start = vk_block_begin(&wrapped);
    vk_buf_put(&wrapped, data, size);
    for (int format = VK_BLOCK_COMPRESSED; size && format >= VK_BLOCK_PLAIN; format--) {
        vk_block_seal_as(&wrapped, start, (vk_block_format)format);
        read_records(vk_buf_bytes(&wrapped));
    }
    vk_buf_put_u64(&wrapped, 0);
    read_index(vk_buf_bytes(&wrapped));
    vk_buf_free(&wrapped);
    return 0;
}
