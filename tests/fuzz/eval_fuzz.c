/* Any code that passes the machine's check runs without touching memory that is not its own, and
 * gives a doubt or a value. The input is the size of a text, the text, and then instructions. */
#include "base/text/utf8.h"
#include "eval/builtins.h"
#include "eval/plain_host.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { VARIABLES = 8, MOST_WORDS = 512 };

static const char *const operands_of[] = {
#define VK_INSTRUCTION(name, operands) operands,
#include "eval/instructions.def"
#undef VK_INSTRUCTION
};

/* Bends bytes into mostly sound code, which random words would seldom be. */
static size_t assemble(vk_cursor *in, uint16_t *code, int registers)
{
    uint16_t starts[MOST_WORDS];
    size_t size = 0, count = 0;
    while (in->left && size < MOST_WORDS - 16) {
        starts[count++] = (uint16_t)size;
        uint16_t instruction = code[size++] = vk_read_u8(in) % VK_INSTRUCTION_COUNT;
        for (const char *operand = operands_of[instruction]; *operand; operand++) {
            uint8_t byte = vk_read_u8(in);
            code[size++] = *operand == 'r'   ? byte % registers
                           : *operand == 't' ? starts[byte % count] + (byte > 250)
                                             : byte % 5;
            for (int left = *operand == '*' ? byte % 5 : 0; left; left--)
                code[size++] = vk_read_u8(in) % registers;
        }
    }
    code[size++] = VK_DO_RETURN;
    code[size++] = 0;
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_cursor in = vk_cursor_over((vk_bytes){data, size});
    vk_bytes raw = vk_read_raw(&in, vk_read_u8(&in) % 64);
    size_t valid = vk_utf8_prefix(raw);
    uint8_t *text = vk_alloc(valid); /* Of the exact size, so that a read past it is seen. */
    if (valid) memcpy(text, raw.data, valid);

    vk_routine routine = {.names = vk_tuple((vk_datum[]){plain_text("key")}, 1),
                          .positional_count = 1,
                          .cells_at = 1};
    vk_routine generator;
    vk_tuple_class point = {.fields = routine.names};
    vk_datum constants[] = {
        {VK_KIND_STR, 0, (uint32_t)valid, .data = text},
        {VK_KIND_BYTES, 0, (uint32_t)valid, .data = text},
        plain_text(""),
        plain_text(","),
        plain_text("08.2f"),
        plain_pattern(),
        routine.names,
        vk_none(),
        vk_bool(true),
        vk_int(0),
        vk_int(-1),
        vk_int(3),
        vk_int(1000),
        vk_int(INT64_MIN),
        vk_int(INT64_MAX),
        vk_float(0.5),
        vk_float(-1e308),
        vk_float((double)(int64_t)vk_read_u64(&in) / 1e6),
        {VK_KIND_CLASS, .object = &point},
        {VK_KIND_FUNCTION, .object = &(vk_closure){&routine}},
        {VK_KIND_FUNCTION, .object = &(vk_closure){&generator}},
    };
    vk_datum registers[VARIABLES + VK_COUNT(constants) + VK_BUILTIN_COUNT] = {0};
    memcpy(registers + VARIABLES, constants, sizeof constants);
    for (uint32_t i = 0; i < VK_BUILTIN_COUNT; i++)
        registers[VARIABLES + VK_COUNT(constants) + i] = (vk_datum){VK_KIND_BUILTIN, 0, i};
    routine.registers = registers;
    routine.register_count = VK_COUNT(registers);

    uint16_t code[MOST_WORDS];
    vk_vm vm = {&plain_host, .fuel = 300};
    if (vk_routine_set_code(&routine, code, assemble(&in, code, (int)routine.register_count))) {
        generator = routine;
        generator.is_generator = true;
        vk_datum result = vk_call_with(&vm, constants[VK_COUNT(constants) - 2], constants[0]);
        int64_t room = 1 << 20;
        size_t needed = vk_is_record(result, &room, 0) ? vk_copy_size(result) : SIZE_MAX;
        if (needed != SIZE_MAX) {
            uint8_t *copy = vk_alloc(needed), *end = copy;
            vk_copy_datum(result, &end);
            VK_ASSERT(end == copy + needed);
            free(copy);
        }
        VK_ASSERT(vm.depth == 0 && vm.stack_used == 0);
    }
    vk_vm_free(&vm);
    free(text);
    return 0;
}
