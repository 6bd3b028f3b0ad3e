/* Hadoop's globs. Braces are expanded first; what remains is matched one name at a time. */
#include "fs/store.h"

#include "fs/hadoop_conf.h"

#include <fnmatch.h>
#include <locale.h>
#include <pthread.h>

enum { MAX_ALTERNATIVES = 100000, MAX_EXPANDED_BYTES = 256 << 20 };

#define WILD "*?[\\"

const char *vk_find_outside_braces(const char *text, const char *stops)
{
    for (int depth = 0; *text; text++) {
        if (depth == 0 && strchr(stops, *text)) break;
        if (*text == '\\' && text[1])
            text++;
        else
            depth += (*text == '{') - (*text == '}' && depth > 0);
    }
    return text;
}

/* Pushes a pattern for each alternative of the first braces. Returns their bytes; 0 if none. */
static size_t expand_first_braces(const char *pattern, vk_strings *out)
{
    const char *open = vk_find_outside_braces(pattern, "{");
    const char *close = *open ? vk_find_outside_braces(open + 1, "}") : open;
    size_t bytes = 0;
    for (const char *at = open; *close && at < close && bytes <= MAX_EXPANDED_BYTES;) {
        const char *end = vk_find_outside_braces(at + 1, ",}");
        VK_PUSH(out, vk_format("%.*s%.*s%s", (int)(open - pattern), pattern, (int)(end - at - 1),
                               at + 1, close + 1));
        bytes += strlen(VK_LAST(out)) + 1;
        at = end;
    }
    return bytes;
}

static bool expand_braces(const char *pattern, vk_strings *out, vk_error *err)
{
    vk_strings pending = {0};
    VK_PUSH(&pending, vk_strdup(pattern));
    size_t total = 0;
    while (pending.count && out->count <= MAX_ALTERNATIVES && total <= MAX_EXPANDED_BYTES) {
        char *next = VK_POP(&pending);
        size_t bytes = expand_first_braces(next, &pending);
        total += bytes;
        if (bytes)
            free(next);
        else
            VK_PUSH(out, next);
    }
    bool ok =
        !pending.count || vk_fail(err, VK_LIMIT, "a glob may have at most %d alternatives: %s",
                                  MAX_ALTERNATIVES, pattern);
    vk_strings_free(&pending);
    return ok;
}

static bool add_if_present(const vk_conf *hadoop, const char *path, vk_file_infos *out,
                           vk_error *err)
{
    vk_file_info info;
    if (!vk_fs_stat(hadoop, path, &info, err)) return err->code == VK_NOT_FOUND;
    VK_PUSH(out, info);
    return true;
}

static locale_t utf8_locale; /* 0 if the system has none, which leaves the program's own. */

static void load_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", 0);
}

/* Whatever the program's locale, `?` is one character of UTF-8 and ranges go by code point. */
static bool name_matches(const char *pattern, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t before = uselocale(utf8_locale);
    bool matches = fnmatch(pattern, name, 0) == 0;
    uselocale(before);
    return matches;
}

static bool add_matches(const vk_conf *hadoop, const char *folder, const char *name,
                        vk_file_infos *out, vk_error *err)
{
    size_t literal = strcspn(name, WILD);
    char *prefix = name[literal] ? vk_strndup(name, literal) : vk_fs_join(folder, name);
    vk_file_infos entries = {0};
    bool ok = !name[literal] ? add_if_present(hadoop, prefix, out, err)
                             : vk_store_list(hadoop, folder, prefix, &entries, err) ||
                                   err->code == VK_NOT_FOUND;
    VK_EACH (entry, &entries) {
        if (!name_matches(name, vk_fs_name(entry->path))) continue;
        VK_PUSH(out, *entry);
        entry->path = NULL;
    }
    vk_file_infos_free(&entries);
    free(prefix);
    return ok;
}

/* Replaces each folder in `found` by those of its entries that match the first name in `names`. */
static bool descend(const vk_conf *hadoop, const char *names, vk_file_infos *found, vk_error *err)
{
    char *name = vk_strndup(names, strcspn(names, "/"));
    vk_file_infos folders = *found;
    *found = (vk_file_infos){0};
    bool ok = true;
    VK_EACH (folder, &folders)
        ok = ok && (!folder->is_folder || add_matches(hadoop, folder->path, name, found, err));
    vk_file_infos_free(&folders);
    free(name);
    return ok;
}

static bool match(const vk_conf *hadoop, const char *pattern, vk_file_infos *out, vk_error *err)
{
    const char *names = pattern + strcspn(pattern, WILD);
    if (!*names) return add_if_present(hadoop, pattern, out, err);
    while (names > pattern && names[-1] != '/') names--;

    /* Only the plain part is qualified, so that the working folder's name is never a pattern. */
    char *plain = names > pattern ? vk_strndup(pattern, (size_t)(names - pattern)) : vk_strdup(".");
    vk_file_infos found = {0};
    VK_PUSH(&found, (vk_file_info){.path = vk_path_qualify(hadoop, plain, err), .is_folder = true});
    free(plain);
    bool ok = found.items[0].path != NULL;
    while (ok && *names) {
        ok = descend(hadoop, names, &found, err);
        names += strcspn(names, "/");
        names += strspn(names, "/");
    }
    VK_EACH (file, &found) VK_PUSH(out, *file);
    VK_VEC_FREE(&found);
    return ok;
}

bool vk_fs_glob(const vk_conf *conf, const char *pattern, vk_file_infos *out, vk_error *err)
{
    vk_error own;
    vk_conf hadoop = {0};
    vk_strings patterns = {0};
    size_t first = out->count;
    bool ok = (vk_fs_local_path(pattern) || vk_hadoop_conf(conf, &hadoop, &own)) &&
              expand_braces(pattern, &patterns, &own);
    VK_EACH (alternative, &patterns) ok = ok && match(&hadoop, *alternative, out, &own);
    vk_file_infos_sort(out, first);
    vk_strings_free(&patterns);
    vk_conf_free(&hadoop);
    return vk_error_unless(ok, &own, err);
}
