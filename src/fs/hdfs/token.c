/* A file of credentials is "HDTS", a version, and tokens that each have an alias and four fields.
 * Version 0 is made of Writables, and version 1 is a protocol buffer. WebHDFS takes the fields as
 * Writables in URL-safe base 64. */
#include "fs/hdfs/token.h"

#include "base/io/file.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "fs/environment.h"
#include "fs/writable.h"

#include <strings.h>

enum { MAX_FILE_BYTES = 16 << 20 };
enum { IDENTIFIER, PASSWORD, KIND, SERVICE, FIELD_COUNT };

static void add_token(const vk_bytes fields[FIELD_COUNT], vk_conf *tokens)
{
    if (!fields[KIND].size || !memmem(fields[KIND].data, fields[KIND].size, "HDFS", 4)) return;
    vk_buf joined = {0}, spelt = {0}, service = {0};
    for (size_t i = 0; i < FIELD_COUNT; i++) {
        vk_buf_put_vint(&joined, (int64_t)fields[i].size);
        vk_buf_put(&joined, fields[i].data, fields[i].size);
    }
    vk_base64_encode(vk_buf_bytes(&joined), &spelt);
    while (spelt.data[spelt.size - 1] == '=') spelt.size--;
    for (uint8_t *at = spelt.data; at < spelt.data + spelt.size; at++)
        if (*at == '+' || *at == '/') *at = *at == '+' ? '-' : '_';
    vk_buf_put(&service, fields[SERVICE].data, fields[SERVICE].size);
    vk_conf_set(tokens, vk_buf_text(&service), vk_buf_text(&spelt));
    vk_buf_free(&joined);
    vk_buf_free(&spelt);
    vk_buf_free(&service);
}

static vk_bytes read_writable(vk_cursor *in)
{
    return vk_read_raw(in, (size_t)vk_read_vint(in));
}

static void read_writables(vk_cursor *in, vk_conf *tokens)
{
    for (int64_t left = vk_read_vint(in); left > 0 && !in->failed; left--) {
        vk_bytes fields[FIELD_COUNT];
        read_writable(in);
        for (size_t i = 0; i < FIELD_COUNT; i++) fields[i] = read_writable(in);
        if (!in->failed) add_token(fields, tokens);
    }
}

/* Moves on to a message's next field of that number. All of these messages' fields have a length.
 */
static vk_bytes read_field(vk_cursor *message, uint64_t number)
{
    while (message->left) {
        uint64_t tag = vk_read_varint(message);
        vk_bytes value = vk_read_bytes(message);
        if (tag >> 3 == number) return value;
    }
    return (vk_bytes){0};
}

static vk_bytes field_of(vk_bytes message, uint64_t number)
{
    vk_cursor in = vk_cursor_over(message);
    return read_field(&in, number);
}

static void read_protocol_buffer(vk_cursor *in, vk_conf *tokens)
{
    enum { TOKENS = 1, TOKEN_OF_ENTRY = 2 };
    vk_cursor all = vk_cursor_over(vk_read_bytes(in));
    while (all.left) {
        vk_bytes token = field_of(read_field(&all, TOKENS), TOKEN_OF_ENTRY), fields[FIELD_COUNT];
        for (size_t i = 0; i < FIELD_COUNT; i++) fields[i] = field_of(token, i + 1);
        add_token(fields, tokens);
    }
    if (all.failed) vk_cursor_fail(in);
}

bool vk_hdfs_tokens_parse(vk_bytes file, vk_conf *tokens)
{
    vk_cursor in = vk_cursor_over(file);
    if (!vk_bytes_equal(vk_read_raw(&in, 4), vk_bytes_of("HDTS"))) return false;
    uint8_t version = vk_read_u8(&in);
    if (version > 1) return false;
    (version ? read_protocol_buffer : read_writables)(&in, tokens);
    return !in.failed;
}

/* A service is "HOST:PORT", where the port may be another than ours, or "ha-hdfs:NAME". */
const char *vk_hdfs_tokens_choose(const vk_conf *tokens, const char *authority)
{
    size_t length = strcspn(authority, ":");
    VK_STRMAP_EACH (entry, &tokens->entries) {
        const char *colon = strchr(entry->key, ':');
        const char *host = colon && vk_starts_with(entry->key, "ha-") ? colon + 1 : entry->key;
        if (strcspn(host, ":") == length && strncasecmp(host, authority, length) == 0)
            return entry->value;
    }
    return tokens->entries.first ? tokens->entries.first->value : NULL;
}

static bool read_tokens(const char *path, vk_conf *tokens, vk_error *err)
{
    vk_buf file = {0};
    bool ok = vk_file_read(path, MAX_FILE_BYTES, &file, err) &&
              (vk_hdfs_tokens_parse(vk_buf_bytes(&file), tokens) ||
               vk_fail(err, VK_DENIED,
                       "%s is not a whole file of tokens as `hdfs fetchdt` writes it; a token in "
                       "text goes in %s",
                       path, vk_settings[VK_SET_HDFS_TOKEN].key));
    vk_buf_free(&file);
    if (!ok) err->code = VK_DENIED; /* It is not the user's input that was not found. */
    return ok || vk_error_wrap(err, "HADOOP_TOKEN_FILE_LOCATION");
}

bool vk_hdfs_own_token(const char *authority, char **token, vk_error *err)
{
    const char *listed = vk_env("HADOOP_TOKEN_FILE_LOCATION");
    vk_strings paths = {0};
    vk_conf tokens = {0};
    bool ok = true;
    if (listed) vk_split(listed, ',', &paths);
    VK_EACH (path, &paths) ok = ok && read_tokens(*path, &tokens, err);
    *token = ok ? vk_strdup(vk_hdfs_tokens_choose(&tokens, authority)) : NULL;
    vk_conf_free(&tokens);
    vk_strings_free(&paths);
    return ok;
}
