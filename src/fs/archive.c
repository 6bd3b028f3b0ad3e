/* libarchive reads the formats. Its own way of writing members changes the process's umask and
 * working folder, which other threads would see, so they are written here. */
#include "fs/archive.h"

#include "base/io/file.h"
#include "base/os/dynlib.h"
#include "base/text/text.h"
#include "base/text/utf8.h"
#include "fs/fs.h"
#include "fs/magic.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define ARCHIVE_FUNCTIONS(X)                    \
    X(archive_read_new)                         \
    X(archive_read_free)                        \
    X(archive_read_support_filter_xz)           \
    X(archive_read_support_format_tar)          \
    X(archive_read_support_format_zip_seekable) \
    X(archive_read_open)                        \
    X(archive_read_open_filename)               \
    X(archive_read_next_header)                 \
    X(archive_read_header_position)             \
    X(archive_read_data)                        \
    X(archive_filter_bytes)                     \
    X(archive_format)                           \
    X(archive_error_string)                     \
    X(archive_entry_pathname)                   \
    X(archive_entry_mode)                       \
    X(archive_entry_symlink)                    \
    X(archive_entry_hardlink)
VK_DYNLIB(lib, "libarchive.so.13", ARCHIVE_FUNCTIONS);

enum { STEP = 128 << 10, MEMBER_COST = 4 << 10 /* What a member takes on disk at least. */ };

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

typedef struct reader {
    struct archive *archive;
    vk_source *unpacked; /* If a codec of ours is around it: libarchive checks no gzip's CRC. */
    vk_error failure;    /* Of `unpacked`. */
    locale_t locale;     /* The caller's. libarchive gives names in the locale's character set. */
    uint8_t input[STEP], output[STEP];
} reader;

static la_ssize_t read_unpacked(struct archive *archive, void *user, const void **bytes)
{
    (void)archive;
    reader *self = user;
    *bytes = self->input;
    return self->unpacked->read(self->unpacked, self->input, STEP, &self->failure);
}

static bool fail_reading(const reader *self, vk_error *err)
{
    const char *reason = lib.archive_error_string(self->archive);
    return vk_error_unless(!self->failure.code, &self->failure, err) &&
           vk_fail(err, VK_CORRUPT, "it is damaged, or is no zip or tar archive (%s)",
                   reason ? reason : "no reason given");
}

static bool find_codec(const char *path, vk_codec *codec, vk_error *err)
{
    uint8_t head[VK_MAGIC_SIZE];
    vk_source *source = vk_fs_open(NULL, path, 0, sizeof head, err);
    ssize_t got = source ? vk_source_fill(source, head, sizeof head, err) : -1;
    vk_source_close(source);
    *codec = vk_magic_of((vk_bytes){head, (size_t)VK_MAX(got, 0)}).codec;
    return got >= 0;
}

static void close_reader(reader *self)
{
    lib.archive_read_free(self->archive);
    vk_source_close(self->unpacked);
    uselocale(self->locale);
    free(self);
}

static reader *open_reader(const char *path, vk_error *err)
{
    vk_codec codec;
    if (!lib_load(err) || !find_codec(path, &codec, err)) return NULL;
    vk_source *packed = codec ? vk_fs_open(NULL, path, 0, VK_TO_END, err) : NULL;
    if (codec && !packed) return NULL;
    reader *self = VK_NEW(reader);
    self->unpacked = vk_codec_source(codec, packed);
    self->locale = uselocale(vk_utf8_locale());
    self->archive = lib.archive_read_new();
    VK_ASSERT(self->archive);
    lib.archive_read_support_filter_xz(self->archive);
    lib.archive_read_support_format_tar(self->archive);
    lib.archive_read_support_format_zip_seekable(self->archive);
    int status = codec ? lib.archive_read_open(self->archive, self, NULL, read_unpacked, NULL)
                       : lib.archive_read_open_filename(self->archive, path, STEP);
    if (status == ARCHIVE_OK) return self;
    fail_reading(self, err);
    close_reader(self);
    return NULL;
}

/* What an unpacking may do. */
typedef struct allowance {
    int64_t limit, used;
    bool links;
} allowance;

static bool spend(allowance *allowed, int64_t bytes, vk_error *err)
{
    allowed->used += bytes;
    return allowed->used <= allowed->limit ||
           vk_fail(err, VK_LIMIT, "the archive unpacks to more than %s",
                   vk_show_size(allowed->limit).text);
}

static bool copy_contents(reader *self, int fd, allowance *allowed, vk_error *err)
{
    for (la_ssize_t got; (got = lib.archive_read_data(self->archive, self->output, STEP));) {
        if (got < 0) return fail_reading(self, err);
        if (!spend(allowed, got, err) ||
            !vk_fd_write(fd, (vk_bytes){self->output, (size_t)got}, "it", err))
            return false;
    }
    return true;
}

static bool unpack_member(reader *self, struct archive_entry *header, int root, allowance *allowed,
                          vk_error *err)
{
    member entry = {lib.archive_entry_pathname(header), lib.archive_entry_mode(header)};
    entry.target =
        (S_ISLNK(entry.mode) ? lib.archive_entry_symlink : lib.archive_entry_hardlink)(header);
    if (!entry.name || (S_ISLNK(entry.mode) && !entry.target)) return fail_reading(self, err);
    if (entry.target && !allowed->links) return true;
    int fd = -1;
    bool ok = (entry.target || S_ISREG(entry.mode) || S_ISDIR(entry.mode) ||
               vk_fail(err, VK_UNSUPPORTED, "it is no file, folder or link")) &&
              spend(allowed, MEMBER_COST, err) && create(root, &entry, &fd, err) &&
              (fd < 0 || copy_contents(self, fd, allowed, err));
    if (fd >= 0) close(fd);
    return ok || vk_error_wrap(err, "the member %s", entry.name);
}

/* A tar that stops between two members lacks its end mark, and a codec's checksum comes last. */
static bool check_end(reader *self, allowance *allowed, vk_error *err)
{
    struct archive *archive = self->archive;
    if ((lib.archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        lib.archive_filter_bytes(archive, 0) == lib.archive_read_header_position(archive))
        return vk_fail(err, VK_CORRUPT, "the archive is cut short");
    for (ssize_t got = self->unpacked != NULL; got;) {
        got = self->unpacked->read(self->unpacked, self->input, STEP, err);
        if (got < 0 || !spend(allowed, got, err)) return false;
    }
    return true;
}

static bool unpack_members(reader *self, int root, allowance *allowed, vk_error *err)
{
    struct archive_entry *header;
    for (int status;
         (status = lib.archive_read_next_header(self->archive, &header)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return fail_reading(self, err);
        if (!unpack_member(self, header, root, allowed, err)) return false;
    }
    return check_end(self, allowed, err);
}

static bool unpack(const char *archive, const char *folder, allowance allowed, vk_error *err)
{
    reader *self = open_reader(archive, err);
    if (!self) return false;
    bool made = vk_make_folders(folder, 0777, err);
    int root = made ? open(folder, O_DIRECTORY | O_CLOEXEC) : -1;
    if (made && root < 0) vk_fail_errno(err, "cannot open %s", folder);
    bool ok = root >= 0 && unpack_members(self, root, &allowed, err);
    if (root >= 0) close(root);
    close_reader(self);
    return ok;
}

bool vk_archive_unpack(const char *archive, const char *folder, vk_error *err)
{
    return unpack(archive, folder, (allowance){INT64_MAX, .links = true}, err);
}

bool vk_archive_unpack_files(const char *archive, const char *folder, int64_t limit, vk_error *err)
{
    return unpack(archive, folder, (allowance){limit}, err);
}

bool vk_is_archive(const char *path)
{
    reader *self = open_reader(path, &(vk_error){0});
    if (self) close_reader(self);
    return self != NULL;
}
