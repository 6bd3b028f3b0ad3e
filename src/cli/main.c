#include "base/log.h"
#include "base/os/dynlib.h"
#include "base/text/spelling.h"
#include "cli/command.h"
#include "cli/installation.h"

#include <stdio.h>

enum { HELP_WIDTH = 100, HELP_INDENT = 32 };

static const vk_command *const commands[] = {
#define VK_COMMAND(name) &vk_command_##name,
#include "cli/commands.def"
#undef VK_COMMAND
};

/* Ends a line on which `column` characters stand with `text`, wrapped at its own indent. */
static void print_beside(int column, const char *text)
{
    if (column >= HELP_INDENT - 1) {
        putchar('\n');
        column = 0;
    }
    while (*text) {
        int size = (int)strcspn(text, " ");
        if (column > HELP_INDENT && column + 1 + size > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", VK_MAX(HELP_INDENT - column, 1), "", size, text);
        text += size + strspn(text + size, " ");
    }
    putchar('\n');
}

static void print_command_help(const vk_command *command)
{
    printf("Usage: vonk %s [OPTION...]%s%s\n\n%s\n\nOptions:\n", command->name,
           command->operands ? " " : "", command->operands ? command->operands : "",
           command->summary);
    for (const vk_option *option = command->options; option && option->name; option++) {
        if (!option->help) continue;
        int column = printf("  %s", option->name);
        if (option->alias) column += printf(", %s", option->alias);
        if (option->value) column += printf(" %s", option->value);
        print_beside(column, option->help);
    }
    print_beside(printf("  --help"), "Show this text.");
    if (command->details) printf("\n%s\n", command->details);
}

static void print_overview(FILE *out)
{
    fputs("Usage: vonk COMMAND [ARGUMENT...]\n\n"
          "Vonk runs Spark's RDD programs, in Python or C, without a JVM.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < VK_COUNT(commands); i++)
        if (!commands[i]->internal)
            fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`vonk COMMAND --help` describes a command, and `vonk --version` gives the version.\n",
          out);
}

/* Says so if there is none. */
static const vk_command *find_command(const char *name)
{
    vk_spelling spelling = {.word = name};
    for (size_t i = 0; i < VK_COUNT(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0) return commands[i];
        vk_spelling_offer(&spelling, commands[i]->name);
    }
    if (spelling.nearest)
        fprintf(stderr, "vonk: unknown command %s; did you mean %s?\n", name, spelling.nearest);
    else if (strpbrk(name, "./"))
        fprintf(stderr, "vonk: unknown command %s; a program is run by `vonk submit`\n", name);
    else
        fprintf(stderr, "vonk: unknown command %s; see `vonk --help`\n", name);
    return NULL;
}

static bool check_operands(const vk_command *command, const vk_args *args, vk_error *err)
{
    if (args->operands.count < (size_t)command->min_operands)
        return vk_fail(err, VK_INVALID, "expected %s", command->operands);
    if (args->operands.count > (size_t)command->max_operands)
        return vk_fail(err, VK_INVALID, "unexpected argument %s",
                       args->operands.items[command->max_operands]);
    return true;
}

static int run(const vk_command *command, size_t count, char **words)
{
    vk_args args;
    vk_error err = {0};
    int status = 0;
    bool parsed =
        vk_args_parse(command->options, command->passes_arguments, count, words, &args, &err);
    if (args.wants_help) {
        print_command_help(command);
    } else if (!parsed || !check_operands(command, &args, &err)) {
        fprintf(stderr, "vonk %s: %s\nSee `vonk %s --help`.\n", command->name, err.message,
                command->name);
        status = VK_EXIT_USAGE;
    } else if ((status = command->run(&args, &err)) != 0 && err.code != VK_OK) {
        fprintf(stderr, "vonk %s: %s\n", command->name, err.message);
    }
    vk_args_free(&args);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return VK_EXIT_USAGE;
    }
    const char *word = argv[1];
    bool help = strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
    if (strcmp(word, "--version") == 0 || strcmp(word, "version") == 0) {
        puts(VK_VERSION_LINE);
    } else if (help && argc == 2) {
        print_overview(stdout);
    } else {
        const vk_command *command = find_command(help ? argv[2] : word);
        if (!command) return VK_EXIT_USAGE;
        if (!help) return run(command, (size_t)argc - 2, argv + 2);
        print_command_help(command);
    }
    return 0;
}

static void find_bundled_libraries(void)
{
#ifdef VK_BUNDLED
    vk_installation installation;
    if (vk_installation_find(&installation, &(vk_error){0}))
        vk_dynlib_use_bundle_of(installation.prefix);
    vk_installation_free(&installation);
#endif
}

int main(int argc, char **argv)
{
    vk_log_set_sink(vk_log_to_stderr, NULL);
    find_bundled_libraries();
    int status = dispatch(argc, argv);
    if (status == 0 && (fflush(stdout) != 0 || ferror(stdout))) {
        fputs("vonk: could not write all of the output\n", stderr);
        status = VK_EXIT_FAILURE;
    }
    return status;
}
