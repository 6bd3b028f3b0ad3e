#include "fs/archive.h"

#include "base/io/file.h"
#include "base/text/text.h"
#include "fs/magic.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { STEP = 128 << 10, TAR_BLOCK = 512, LONG_TEXT_LIMIT = 1 << 20 };

/* Members, whatever the format */

/* Opens the folder that holds `name`, creating the way there and following no link, and points
 * `*leaf` at the last part of `name`, which it cuts up. The leaf is "" for the root itself. */
static int open_parent(int root, char *name, const char **leaf, vk_error *err)
{
    int folder = fcntl(root, F_DUPFD_CLOEXEC, 0);
    bool leaves = *name == '/';
    *leaf = "";
    for (char *part; !leaves && folder >= 0 && (part = strsep(&name, "/"));) {
        leaves = strcmp(part, "..") == 0;
        if (leaves || !*part || strcmp(part, ".") == 0) continue;
        if (**leaf) {
            mkdirat(folder, *leaf, 0777);
            int next = openat(folder, *leaf, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            leaves = next < 0 && (errno == ELOOP || errno == ENOTDIR);
            if (next < 0) vk_fail_errno(err, "cannot create its folder");
            close(folder);
            folder = next;
        }
        *leaf = part;
    }
    if (!leaves) return folder;
    if (folder >= 0) close(folder);
    vk_fail(err, VK_INVALID, "it would leave the folder");
    return -1;
}

typedef struct member {
    const char *name;
    mode_t mode;        /* With its type. */
    const char *target; /* Of a symbolic link, or for a regular file the member that it repeats. */
} member;

static bool link_again(int root, const char *target, int folder, const char *leaf, vk_error *err)
{
    char *path = vk_strdup(target);
    const char *old_leaf;
    int old_folder = open_parent(root, path, &old_leaf, err);
    bool ok = old_folder >= 0 && (linkat(old_folder, old_leaf, folder, leaf, 0) == 0 ||
                                  vk_fail_errno(err, "cannot link it to %s", target));
    if (old_folder >= 0) close(old_folder);
    free(path);
    return ok;
}

/* Sets `*fd` to the new file if its contents are to be written, and otherwise to -1. */
static bool create(int root, const member *entry, int *fd, vk_error *err)
{
    *fd = -1;
    char *path = vk_strdup(entry->name);
    const char *leaf;
    int folder = open_parent(root, path, &leaf, err);
    bool ok = folder >= 0;
    if (ok && *leaf && !S_ISDIR(entry->mode)) unlinkat(folder, leaf, 0);
    if (!ok || !*leaf) {
        /* Nothing to make. */
    } else if (S_ISDIR(entry->mode)) {
        ok = mkdirat(folder, leaf, 0777) == 0 || errno == EEXIST ||
             vk_fail_errno(err, "cannot create it");
    } else if (S_ISLNK(entry->mode)) {
        ok = symlinkat(entry->target, folder, leaf) == 0 || vk_fail_errno(err, "cannot create it");
    } else if (entry->target) {
        ok = link_again(root, entry->target, folder, leaf, err);
    } else {
        *fd = openat(folder, leaf, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                     (entry->mode & 0777) | 0600);
        ok = *fd >= 0 || vk_fail_errno(err, "cannot create it");
    }
    if (folder >= 0) close(folder);
    free(path);
    return ok;
}

/* Bytes go to a file if `fd` is one, or else to `text` if that is given, or else nowhere. */
static bool emit(int fd, vk_buf *text, vk_bytes bytes, vk_error *err)
{
    if (fd >= 0) return vk_fd_write(fd, bytes, "it", err);
    if (!text) return true;
    vk_buf_put(text, bytes.data, bytes.size);
    return text->size <= LONG_TEXT_LIMIT || vk_fail(err, VK_LIMIT, "a name or a link is too long");
}

/* Tar */

typedef struct tar_header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type;
    char target[100], magic[8], user[32], group[32], major[8], minor[8], prefix[155], padding[12];
} tar_header;

_Static_assert(sizeof(tar_header) == TAR_BLOCK, "a tar header is one block");

typedef struct tar {
    vk_source *source;
    int root;
    vk_buf chunk;
    vk_buf name, target; /* Given by earlier headers, for the next member. */
    int64_t size;        /* The same; negative if not given. */
} tar;

static int64_t tar_number(const char *field, size_t size)
{
    bool binary = (uint8_t)field[0] == 0x80;
    uint64_t value = 0;
    for (size_t i = binary; i < size; i++) {
        if (binary)
            value = value << 8 | (uint8_t)field[i];
        else if (field[i] >= '0' && field[i] <= '7')
            value = value * 8 + (uint64_t)(field[i] - '0');
    }
    return (int64_t)(value & INT64_MAX / 2);
}

static bool is_sound(const tar_header *header)
{
    tar_header blanked = *header;
    memset(blanked.checksum, ' ', sizeof blanked.checksum);
    int64_t sum = 0;
    for (size_t i = 0; i < sizeof blanked; i++) sum += ((const uint8_t *)&blanked)[i];
    return sum == tar_number(header->checksum, sizeof header->checksum);
}

static bool read_contents(tar *self, int64_t size, int fd, vk_buf *text, vk_error *err)
{
    uint8_t *chunk = vk_buf_reserve(&self->chunk, STEP);
    for (int64_t left = (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK; left;) {
        int64_t step = VK_MIN(left, STEP), used = VK_MIN(step, size);
        ssize_t got = vk_source_fill(self->source, chunk, (size_t)step, err);
        if (got != step) return got >= 0 && vk_fail(err, VK_CORRUPT, "the archive is cut short");
        if (!emit(fd, text, (vk_bytes){chunk, (size_t)used}, err)) return false;
        left -= step;
        size -= used;
    }
    return true;
}

static void replace_text(vk_buf *buf, const char *text)
{
    buf->size = 0;
    vk_buf_puts(buf, text);
}

/* Records of the form "LENGTH key=value\n". */
static bool read_pax(tar *self, int64_t size, vk_error *err)
{
    vk_buf records = {0};
    bool ok = read_contents(self, size, -1, &records, err);
    char *at = (char *)vk_buf_text(&records), *end = at + records.size;
    while (ok && at < end) {
        char *key;
        long length = strtol(at, &key, 10);
        ok = (length > key - at + 1 && length <= end - at) ||
             vk_fail(err, VK_CORRUPT, "an extended header is malformed");
        if (!ok) break;
        at += length;
        at[-1] = '\0';
        if (vk_starts_with(key, " path=")) replace_text(&self->name, strchr(key, '=') + 1);
        if (vk_starts_with(key, " linkpath=")) replace_text(&self->target, strchr(key, '=') + 1);
        if (vk_starts_with(key, " size=")) vk_parse_int(strchr(key, '=') + 1, &self->size);
    }
    vk_buf_free(&records);
    return ok;
}

static bool take_tar_member(tar *self, const tar_header *header, int64_t size, vk_error *err)
{
    if (!self->name.size) {
        if (memcmp(header->magic, "ustar", sizeof "ustar") == 0 && header->prefix[0])
            vk_buf_printf(&self->name, "%.*s/", (int)sizeof header->prefix, header->prefix);
        vk_buf_printf(&self->name, "%.*s", (int)sizeof header->name, header->name);
    }
    if (!self->target.size)
        vk_buf_printf(&self->target, "%.*s", (int)sizeof header->target, header->target);
    member entry = {vk_buf_text(&self->name), tar_number(header->mode, sizeof header->mode) & 0777};
    entry.mode |= header->type == '5' ? S_IFDIR : header->type == '2' ? S_IFLNK : S_IFREG;
    if (header->type == '1' || header->type == '2') entry.target = vk_buf_text(&self->target);

    int fd = -1;
    bool ok = strchr("01257", header->type)
                  ? create(self->root, &entry, &fd, err)
                  : vk_fail(err, VK_UNSUPPORTED, "it is no file, folder or link");
    ok = ok &&
         read_contents(self, self->size >= 0 ? self->size & INT64_MAX / 2 : size, fd, NULL, err);
    if (fd >= 0) close(fd);
    if (!ok) return vk_error_wrap(err, "the member %s", entry.name);
    self->name.size = self->target.size = 0;
    self->size = -1;
    return true;
}

static bool take_tar_header(tar *self, const tar_header *header, vk_error *err)
{
    if (!is_sound(header))
        return vk_fail(err, VK_CORRUPT, "it is damaged, or is no zip or tar archive");
    int64_t size = tar_number(header->size, sizeof header->size);
    switch (header->type) {
    case 'L': return read_contents(self, size, -1, &self->name, err);
    case 'K': return read_contents(self, size, -1, &self->target, err);
    case 'x': return read_pax(self, size, err);
    case 'g': return read_contents(self, size, -1, NULL, err);
    default: return take_tar_member(self, header, size, err);
    }
}

static bool unpack_tar(vk_bytes archive, vk_codec codec, int root, vk_error *err)
{
    static const tar_header end_mark;
    tar self = {vk_codec_source(codec, vk_source_over(archive)), root, .size = -1};
    bool ok = true;
    for (tar_header header; ok;) {
        ssize_t got = vk_source_fill(self.source, &header, sizeof header, err);
        if (got == sizeof header && memcmp(&header, &end_mark, sizeof header) == 0) break;
        if (got == sizeof header)
            ok = take_tar_header(&self, &header, err);
        else
            ok = got >= 0 &&
                 vk_fail(err, VK_CORRUPT, "it is cut short, or is no zip or tar archive");
    }
    /* A codec's checksum comes at its very end. */
    for (ssize_t got = 1; ok && got;) {
        got = vk_source_fill(self.source, vk_buf_reserve(&self.chunk, STEP), STEP, err);
        ok = got >= 0;
    }
    vk_source_close(self.source);
    vk_buf_free(&self.chunk);
    vk_buf_free(&self.name);
    vk_buf_free(&self.target);
    return ok;
}

/* Zip */

enum { ZIP_END_SIZE = 22, ZIP64_LOCATOR_SIZE = 20, STORED = 0, DEFLATED = 8, MADE_ON_UNIX = 3 };

typedef struct zip_entry {
    uint32_t made_by, flags, method, crc, attributes;
    uint64_t packed_size, size, offset;
    vk_bytes name;
} zip_entry;

static uint32_t read_u16(vk_cursor *in)
{
    uint16_t value;
    vk_read_into(in, &value, sizeof value);
    return value;
}

/* A cursor just past the signature of the record at `offset`; a failed one if that is not there. */
static vk_cursor zip_record(vk_bytes archive, uint64_t offset, const char *signature)
{
    vk_cursor in = vk_cursor_over(archive);
    vk_read_raw(&in, offset);
    if (!vk_bytes_equal(vk_read_raw(&in, 4), vk_bytes_of(signature))) vk_cursor_fail(&in);
    return in;
}

static bool find_directory(vk_bytes archive, uint64_t *offset, uint64_t *count)
{
    size_t at = archive.size - VK_MIN(archive.size, (size_t)ZIP_END_SIZE);
    while (at && archive.size - at < ZIP_END_SIZE + UINT16_MAX &&
           zip_record(archive, at, "PK\5\6").failed)
        at--;
    vk_cursor end = zip_record(archive, at, "PK\5\6");
    vk_read_raw(&end, 6);
    *count = read_u16(&end);
    vk_read_u32(&end);
    *offset = vk_read_u32(&end);

    vk_cursor locator = zip_record(archive, at - ZIP64_LOCATOR_SIZE, "PK\6\7");
    if (end.failed || locator.failed) return !end.failed;
    vk_read_u32(&locator);
    end = zip_record(archive, vk_read_u64(&locator), "PK\6\6");
    vk_read_raw(&end, 28);
    *count = vk_read_u64(&end);
    vk_read_u64(&end);
    *offset = vk_read_u64(&end);
    return !end.failed;
}

static void read_wide_sizes(vk_cursor extras, zip_entry *entry)
{
    while (extras.left) {
        uint32_t kind = read_u16(&extras);
        vk_cursor field = vk_cursor_over(vk_read_raw(&extras, read_u16(&extras)));
        uint64_t *sizes[] = {&entry->size, &entry->packed_size, &entry->offset};
        for (size_t i = 0; kind == 1 && i < VK_COUNT(sizes); i++)
            if (*sizes[i] == UINT32_MAX) *sizes[i] = vk_read_u64(&field);
    }
}

static zip_entry read_entry(vk_cursor *in)
{
    zip_entry entry = {.made_by = read_u16(in) >> 8};
    read_u16(in);
    entry.flags = read_u16(in);
    entry.method = read_u16(in);
    vk_read_u32(in);
    entry.crc = vk_read_u32(in);
    entry.packed_size = vk_read_u32(in);
    entry.size = vk_read_u32(in);
    uint32_t name_size = read_u16(in), extras_size = read_u16(in), comment_size = read_u16(in);
    vk_read_u32(in);
    entry.attributes = vk_read_u32(in);
    entry.offset = vk_read_u32(in);
    entry.name = vk_read_raw(in, name_size);
    read_wide_sizes(vk_cursor_over(vk_read_raw(in, extras_size)), &entry);
    vk_read_raw(in, comment_size);
    return entry;
}

static bool inflate_entry(vk_bytes packed, const zip_entry *entry, int fd, vk_buf *text,
                          vk_error *err)
{
    z_stream stream = {.next_in = (Bytef *)packed.data};
    VK_ASSERT(inflateInit2(&stream, -MAX_WBITS) == Z_OK);
    uint8_t *chunk = vk_alloc(STEP);
    uLong crc = 0;
    bool ok = true;
    int state = Z_OK;
    while (ok && state == Z_OK && stream.total_out <= entry->size) {
        stream.avail_in = (uInt)VK_MIN(packed.size - stream.total_in, (size_t)INT_MAX);
        stream.next_out = chunk;
        stream.avail_out = STEP;
        state = inflate(&stream, Z_NO_FLUSH);
        crc = crc32_z(crc, chunk, STEP - stream.avail_out);
        ok = emit(fd, text, (vk_bytes){chunk, STEP - stream.avail_out}, err);
    }
    inflateEnd(&stream);
    free(chunk);
    return ok && ((state == Z_STREAM_END && crc == entry->crc) ||
                  vk_fail(err, VK_CORRUPT, "it is damaged"));
}

static bool extract(vk_bytes archive, const zip_entry *entry, int fd, vk_buf *text, vk_error *err)
{
    if (entry->flags & 1) return vk_fail(err, VK_UNSUPPORTED, "it is encrypted");
    vk_cursor in = zip_record(archive, entry->offset, "PK\3\4");
    vk_read_raw(&in, 22);
    uint32_t name_size = read_u16(&in), extras_size = read_u16(&in);
    vk_read_raw(&in, name_size + extras_size);
    vk_bytes packed = vk_read_raw(&in, entry->packed_size);
    if (in.failed) return vk_fail(err, VK_CORRUPT, "it is cut short");
    if (entry->method == DEFLATED) return inflate_entry(packed, entry, fd, text, err);
    if (entry->method != STORED)
        return vk_fail(err, VK_UNSUPPORTED, "its compression method, %u, is not deflate",
                       entry->method);
    if (crc32_z(0, packed.data, packed.size) != entry->crc)
        return vk_fail(err, VK_CORRUPT, "it is damaged");
    return emit(fd, text, packed, err);
}

static bool take_zip_entry(vk_bytes archive, const zip_entry *entry, int root, vk_error *err)
{
    char *name = vk_strndup((const char *)entry->name.data, entry->name.size);
    bool from_unix = entry->made_by == MADE_ON_UNIX;
    for (char *slash = name; !from_unix && (slash = strchr(slash, '\\'));) *slash = '/';
    member made = {name, from_unix && entry->attributes >> 16 ? entry->attributes >> 16 : 0666};
    if (vk_ends_with(name, "/")) made.mode = S_IFDIR;

    vk_buf target = {0};
    int fd = -1;
    bool ok = !S_ISLNK(made.mode) || extract(archive, entry, -1, &target, err);
    if (S_ISLNK(made.mode)) made.target = vk_buf_text(&target);
    ok = ok && create(root, &made, &fd, err) && (fd < 0 || extract(archive, entry, fd, NULL, err));
    if (fd >= 0) close(fd);
    if (!ok) vk_error_wrap(err, "the member %s", name);
    vk_buf_free(&target);
    free(name);
    return ok;
}

static bool unpack_zip(vk_bytes archive, int root, vk_error *err)
{
    uint64_t offset, count;
    if (!find_directory(archive, &offset, &count))
        return vk_fail(err, VK_CORRUPT, "the zip archive is cut short");
    for (; count; count--) {
        vk_cursor in = zip_record(archive, offset, "PK\1\2");
        zip_entry entry = read_entry(&in);
        if (in.failed) return vk_fail(err, VK_CORRUPT, "the zip archive's directory is damaged");
        if (!take_zip_entry(archive, &entry, root, err)) return false;
        offset = archive.size - in.left;
    }
    return true;
}

/* Either */

static bool unpack(vk_bytes archive, const char *folder, vk_error *err)
{
    vk_magic magic = vk_magic_of(archive);
    bool is_zip = magic.name && strcmp(magic.name, "zip") == 0;
    if (magic.name && !magic.codec && !is_zip)
        return vk_fail(err, VK_UNSUPPORTED,
                       "it is %s data; expected a zip, or a tar that is plain or under gzip, bzip2 "
                       "or zstd",
                       magic.name);
    if (!vk_make_folders(folder, 0777, err)) return false;
    int root = open(folder, O_DIRECTORY | O_CLOEXEC);
    if (root < 0) return vk_fail_errno(err, "cannot open %s", folder);
    bool ok = is_zip ? unpack_zip(archive, root, err) : unpack_tar(archive, magic.codec, root, err);
    close(root);
    return ok;
}

bool vk_archive_unpack(const char *archive, const char *folder, vk_error *err)
{
    int fd = open(archive, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return vk_fail_errno(err, "cannot open %s", archive);
    off_t size = lseek(fd, 0, SEEK_END);
    void *data = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (size == 0)
        vk_fail(err, VK_CORRUPT, "the archive is empty");
    else if (data == MAP_FAILED)
        vk_fail_errno(err, "cannot read %s", archive);
    close(fd);
    if (data == MAP_FAILED) return false;
    bool ok = unpack((vk_bytes){data, (size_t)size}, folder, err);
    munmap(data, (size_t)size);
    return ok;
}
