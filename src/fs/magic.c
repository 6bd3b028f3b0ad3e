#include "fs/magic.h"

#define BYTES(literal) literal, sizeof(literal) - 1

/* A '?' stands for any byte. */
static const struct {
    const char *bytes;
    size_t size;
    vk_magic magic;
    size_t offset;
} known[] = {
    {BYTES("\x1f\x8b"), {"gzip", VK_CODEC_GZIP}},
    {BYTES("BZh?1AY&"), {"bzip2", VK_CODEC_BZIP2}},
    {BYTES("BZh?\x17rE8"), {"bzip2", VK_CODEC_BZIP2}},
    {BYTES("\x28\xb5\x2f\xfd"), {"zstd", VK_CODEC_ZSTD}},
    {BYTES("LZ4Block"), {"lz4", VK_CODEC_LZ4}},
    {BYTES("\x04\x22\x4d\x18"), {"lz4", VK_CODEC_LZ4}},
    {BYTES("\x82SNAPPY"), {"snappy", VK_CODEC_SNAPPY}},
    {BYTES("ZV\0"), {"lzf", VK_CODEC_LZF}},
    {BYTES("ZV\1"), {"lzf", VK_CODEC_LZF}},
    {BYTES("\3757zXZ"), {"xz"}},
    {BYTES("PK\3\4"), {"zip"}},
    {BYTES("PK\5\6"), {"zip"}},
    {BYTES("PAR1\x15"), {"Parquet"}},
    {BYTES("SEQ\6"), {"SequenceFile"}},
    {BYTES("\x89LZO"), {"LZO"}},
    {BYTES("7z\xbc\xaf"), {"7z"}},
    {BYTES("Obj\1"), {"Avro"}},
    {BYTES("ORC"), {"ORC"}},
    {BYTES("ARROW1\0"), {"Arrow"}},
    {BYTES("\x93NUMPY"), {"NumPy"}},
    {BYTES("\x89HDF\r\n"), {"HDF5"}},
    {BYTES("SQLite format 3\0"), {"SQLite"}},
    {BYTES("\xd0\xcf\x11\xe0"), {"Excel or Word"}},
    {BYTES("Rar!\x1a"), {"RAR"}},
    {BYTES("\x89PNG\r\n"), {"PNG"}},
    {BYTES("\xff\xd8\xff"), {"JPEG"}},
    {BYTES("ustar\0"), {"tar"}, 257},
    {BYTES("ustar  \0"), {"tar"}, 257},
};

vk_magic vk_magic_of(vk_bytes start)
{
    for (size_t i = 0; i < VK_COUNT(known); i++) {
        const uint8_t *wanted = (const uint8_t *)known[i].bytes;
        bool same = start.size >= known[i].offset + known[i].size;
        for (size_t at = 0; same && at < known[i].size; at++)
            same = wanted[at] == '?' || wanted[at] == start.data[known[i].offset + at];
        if (same) return known[i].magic;
    }
    return (vk_magic){0};
}
