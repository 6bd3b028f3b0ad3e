#include "net/key.h"

#include "base/io/file.h"
#include "base/text/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KEY_FILE_LIMIT = 4096 };

vk_key vk_key_random(void)
{
    vk_key key;
    ssize_t got;
    do got = getrandom(key.bytes, sizeof key.bytes, 0);
    while (got < 0 && errno == EINTR);
    VK_ASSERT(got == (ssize_t)sizeof key.bytes);
    return key;
}

vk_key_text vk_key_to_hex(const vk_key *key)
{
    vk_key_text hex = {0};
    for (size_t i = 0; i < VK_KEY_SIZE; i++) {
        hex.text[2 * i] = "0123456789abcdef"[key->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[key->bytes[i] & 15];
    }
    return hex;
}

static int hex_digit(uint8_t character)
{
    if (character >= '0' && character <= '9') return character - '0';
    character |= 0x20;
    return character >= 'a' && character <= 'f' ? character - 'a' + 10 : -1;
}

bool vk_key_from_hex(const char *text, vk_key *key, vk_error *err)
{
    if (vk_starts_with(text, "\xef\xbb\xbf")) text += 3;
    vk_bytes hex = vk_trim(vk_bytes_of(text));
    bool valid = hex.size == 2 * sizeof key->bytes;
    for (size_t i = 0; valid && i < VK_KEY_SIZE; i++) {
        int high = hex_digit(hex.data[2 * i]), low = hex_digit(hex.data[2 * i + 1]);
        valid = high >= 0 && low >= 0;
        if (valid) key->bytes[i] = (uint8_t)(high << 4 | low);
    }
    return valid || vk_fail(err, VK_INVALID, "a key is %d hexadecimal digits", 2 * VK_KEY_SIZE);
}

bool vk_key_equal(const vk_key *a, const vk_key *b)
{
    volatile uint8_t difference = 0;
    for (size_t i = 0; i < VK_KEY_SIZE; i++) difference |= a->bytes[i] ^ b->bytes[i];
    return difference == 0;
}

bool vk_key_load(const char *path, vk_key *key, vk_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) return vk_fail_errno(err, "cannot read the key file %s", path);
    if (status.st_mode & S_IRWXO)
        return vk_fail(err, VK_DENIED, "the key file %s is open to other users; run: chmod 600 %s",
                       path, path);

    vk_buf text = {0};
    bool ok = vk_file_read(path, KEY_FILE_LIMIT, &text, err) &&
              (vk_key_from_hex(vk_buf_text(&text), key, err) ||
               vk_error_wrap(err, "the key file %s is damaged", path));
    if (text.data) explicit_bzero(text.data, text.size);
    vk_buf_free(&text);
    return ok;
}

/* link() never replaces, so of several processes that race only the first one's key appears. */
static bool create_key_file(const char *path, vk_error *err)
{
    const char *slash = strrchr(path, '/');
    char *folder = slash && slash != path ? vk_strndup(path, (size_t)(slash - path)) : NULL;
    bool ok = !folder || vk_make_folders(folder, 0700, err);
    free(folder);
    if (!ok) return false;

    char *draft = vk_format("%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        ok = vk_fail_errno(err, "cannot make the key file %s", path);
    } else {
        vk_key key = vk_key_random();
        char line[sizeof(vk_key_text) + 1];
        snprintf(line, sizeof line, "%s\n", vk_key_to_hex(&key).text);
        ok = vk_fd_write(fd, vk_bytes_of(line), path, err);
        if (ok && (fsync(fd) != 0 || (link(draft, path) != 0 && errno != EEXIST)))
            ok = vk_fail_errno(err, "cannot make the key file %s", path);
        close(fd);
        unlink(draft);
    }
    free(draft);
    return ok;
}

bool vk_key_load_or_create(const char *path, vk_key *key, vk_error *err)
{
    if (access(path, F_OK) != 0 && errno == ENOENT && !create_key_file(path, err)) return false;
    return vk_key_load(path, key, err);
}
