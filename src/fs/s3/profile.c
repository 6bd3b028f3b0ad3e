#include "fs/s3/profile.h"

#include "base/conf/properties.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "fs/environment.h"

#include <ctype.h>
#include <strings.h>

#define BLANKS " \t"

typedef int comparison(const char *, const char *);

const char *vk_aws_profile_name(const vk_conf *conf)
{
    const char *name = vk_env_or_drivers(conf, "AWS_PROFILE");
    if (!name) name = vk_env("AWS_DEFAULT_PROFILE");
    return name ? name : "default";
}

/* Cuts off blanks, a comment that follows a blank, and quotes. */
static char *tidy(char *text)
{
    text += strspn(text, BLANKS);
    char *end = text;
    for (char *at = text; *at && !(strchr("#;", *at) && (at == text || at > end)); at++)
        if (!strchr(BLANKS, *at)) end = at + 1;
    if (end - text >= 2 && strchr("\"'", *text) && end[-1] == *text) text++, end--;
    *end = '\0';
    return text;
}

/* Amazon wants the word "profile" in one file and not in the other. Either will do here. */
static char *name_in_heading(char *heading)
{
    heading[strcspn(heading, "]")] = '\0';
    heading += strspn(heading, "[" BLANKS);
    size_t word = strcspn(heading, BLANKS);
    bool titled =
        word == strlen("profile") && strncasecmp(heading, "profile", word) == 0 && heading[word];
    return tidy(heading + (titled ? word : 0));
}

/* True for a key without a value, which heads the lines that are indented below it. */
static bool add_pair(char *line, vk_conf *values)
{
    char *cut = strpbrk(line, "=:");
    if (!cut) return false;
    *cut = '\0';
    char *key = tidy(line), *value = cut + 1 + strspn(cut + 1, BLANKS);
    for (char *at = key; *at; at++) *at = (char)tolower((unsigned char)*at);
    if (strcmp(key, "credential_process") != 0)
        value = tidy(value); /* A command needs its quotes. */
    if (*value) vk_conf_set(values, key, value);
    return !*value;
}

static bool read_sections(vk_bytes file, const char *name, comparison *compare, vk_conf *values)
{
    char *text = vk_properties_decode(file, &(vk_error){0}); /* What is not text has no profile. */
    for (char *pasted = text; pasted && (pasted = strstr(pasted, "\xc2\xa0"));)
        memset(pasted, ' ', 2);
    bool found = false, within = false;
    size_t nested_from = SIZE_MAX;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        size_t indent = strspn(line, BLANKS);
        line += indent;
        if (*line == '[') {
            within = compare(name_in_heading(line), name) == 0;
            found |= within;
            nested_from = SIZE_MAX;
        } else if (within && !strchr("#;", *line) && indent < nested_from) {
            nested_from = add_pair(line, values) ? indent + 1 : SIZE_MAX;
        }
    }
    free(text);
    return found;
}

bool vk_aws_profile_parse(vk_bytes file, const char *name, vk_conf *values)
{
    return read_sections(file, name, strcmp, values) ||
           read_sections(file, name, strcasecmp, values);
}

/* The caller frees the result, which may be NULL. */
static char *path_of(const char *variable, const char *usual)
{
    const char *path = vk_env(variable), *home = vk_env("HOME");
    if (!path) path = usual;
    if (!vk_starts_with(path, "~/")) return vk_strdup(path);
    return home ? vk_format("%s%s", home, path + 1) : NULL;
}

/* Takes `path`. */
static bool load_file(char *path, const char *name, vk_conf *values, bool *found, vk_error *err)
{
    vk_error own;
    vk_buf file = {0};
    vk_conf added = {0};
    bool ok =
        !path || vk_file_read(path, VK_PROPERTIES_LIMIT, &file, &own) || own.code == VK_NOT_FOUND;
    *found |= ok && vk_aws_profile_parse(vk_buf_bytes(&file), name, &added);
    /* A token goes only with the keys beside it. */
    if (vk_conf_get(&added, "aws_access_key_id")) vk_conf_set(values, "aws_session_token", NULL);
    vk_conf_merge(values, &added);
    vk_conf_free(&added);
    vk_buf_free(&file);
    free(path);
    return vk_error_unless(ok, &own, err);
}

bool vk_aws_profile_load(const char *name, vk_conf *values, bool *found, vk_error *err)
{
    *found = false;
    return load_file(path_of("AWS_CONFIG_FILE", "~/.aws/config"), name, values, found, err) &&
           load_file(path_of("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), name, values,
                     found, err);
}
