/* `vonk settings`: the table of settings, for a terminal or as docs/settings.md. */
#include "base/text/glob.h"
#include "cli/command.h"

#include "base/conf/advice.h"

#include <stdio.h>

static const char *type_name(const vk_setting *setting)
{
    switch (setting->type) {
    case VK_TYPE_TEXT: break;
    case VK_TYPE_BOOL: return "true or false";
    case VK_TYPE_INT: return "whole number";
    case VK_TYPE_REAL: return "number";
    case VK_TYPE_CHOICE: return "one of";
    case VK_TYPE_MILLIS: return "time (ms)";
    case VK_TYPE_SECONDS: return "time (s)";
    case VK_TYPE_BYTES: return "size (bytes)";
    case VK_TYPE_MIB: return "size (MiB)";
    }
    return "text";
}

static void print_plain(const vk_setting *setting)
{
    printf("%s\n    %s\n    Takes: %s%s%s.", setting->key, setting->help, type_name(setting),
           *setting->rule ? " " : "", setting->rule);
    if (setting->fallback) printf(" Default: %s", setting->fallback);
    putchar('\n');
}

/* A bar would end the table's cell, even between backquotes. */
static void print_cell(const char *text, const char *bar)
{
    for (; *text; text++)
        if (*text == '|')
            fputs(bar, stdout);
        else
            putchar(*text);
}

static void print_row(const vk_setting *setting)
{
    printf("| `%s` | ", setting->key);
    if (setting->fallback && *setting->fallback) {
        putchar('`');
        print_cell(setting->fallback, "\\|");
        fputs("` ", stdout);
    }
    printf("| %s%s", type_name(setting), *setting->rule ? " " : "");
    print_cell(setting->rule, ", ");
    fputs(" | ", stdout);
    print_cell(setting->help, "\\|");
    puts(" |");
}

static int by_key(const void *a, const void *b)
{
    return strcmp(((const vk_setting *)a)->key, ((const vk_setting *)b)->key);
}

static const char page_head[] =
    "# Settings\n\n"
    "Every setting that has an effect in Vonk. Spark's other keys are accepted and ignored;\n"
    "[some get a warning](#settings-that-vonk-lacks).\n"
    "[submit.md](submit.md) says where settings come from. `vonk settings WORD` searches this\n"
    "table, and `vonk settings --markdown` writes this page from `src/base/settings/`.\n\n"
    "A time is a whole number with `us`, `ms`, `s`, `m`, `min`, `h` or `d`, and a size is one "
    "with\n"
    "`b`, `k`, `m`, `g` or `t`. A bare number has the unit shown in brackets. In a key, `*`\n"
    "stands for a name of your choice, and `{a,b}` for either word.\n\n"
    "| Key | Default | Takes | Meaning |\n|---|---|---|---|";

static const char lacking_head[] = "\n## Settings that Vonk lacks\n\n"
                                   "Giving one of these, other than as `false`, gets a warning.\n\n"
                                   "| Key | In Vonk |\n|---|---|";

/* A whole key also finds the row of its family. */
static bool mentions(const char *key, const char *help, const char *word)
{
    return strcasestr(key, word) || strcasestr(help, word) || vk_glob_matches(key, word);
}

static size_t print_lacking(const char *word, bool markdown)
{
    size_t count = 0;
    for (const vk_lacking_setting *row = vk_lacking_settings; row->key; row++) {
        if (!mentions(row->key, "", word) || vk_setting_covering(word)) continue;
        if (markdown && !count) puts(lacking_head);
        printf(markdown ? "| `%s` | %s |\n" : "%s\n    No effect. %s\n", row->key, row->reason);
        count++;
    }
    return count;
}

static int run(const vk_args *args, vk_error *err)
{
    const char *word = args->operands.count ? args->operands.items[0] : "";
    bool markdown = vk_args_get(args, "--markdown");
    VK_VEC(vk_setting) found = {0};
    const vk_setting *renamed = vk_setting_formerly(word);
    for (const vk_setting *row = vk_settings; row < vk_settings + VK_SETTING_COUNT; row++)
        if (row == renamed || mentions(row->key, row->help, word)) VK_PUSH(&found, *row);
    VK_SORT(&found, by_key);
    if (markdown && found.count) puts(page_head);
    VK_EACH (setting, &found) (markdown ? print_row : print_plain)(setting);
    size_t count = found.count + print_lacking(word, markdown);
    VK_VEC_FREE(&found);
    if (!count) vk_fail(err, VK_NOT_FOUND, "no setting mentions \"%s\"", word);
    return count ? 0 : VK_EXIT_FAILURE;
}

const vk_command vk_command_settings = {
    .name = "settings",
    .operands = "[WORD]",
    .summary = "List the settings, or those that mention a word.",
    .options = (const vk_option[]){{"--markdown", NULL, "Write a Markdown page."}, {0}},
    .max_operands = 1,
    .run = run,
};
