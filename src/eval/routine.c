#include "eval/routine.h"

static const char *const operands_of[] = {
#define VK_INSTRUCTION(name, operands) operands,
#include "eval/instructions.def"
#undef VK_INSTRUCTION
};

static bool take_register(const vk_routine *routine, uint16_t *operand, bool rewrite)
{
    if (*operand >= routine->register_count) return false;
    if (rewrite) *operand *= sizeof(vk_datum);
    return true;
}

/* Moves `*at` past one instruction. The second pass, which knows where all of them start, checks
 * jumps and rewrites registers. */
static bool take_instruction(const vk_routine *routine, uint16_t *code, size_t size, size_t *at,
                             const bool *starts)
{
    uint16_t instruction = code[(*at)++];
    if (instruction >= VK_INSTRUCTION_COUNT) return false;
    for (const char *operand = operands_of[instruction]; *operand; operand++) {
        if (*at == size) return false;
        uint16_t *word = &code[(*at)++];
        if (*operand == 'r' && !take_register(routine, word, starts)) return false;
        if (*operand == 't' && starts && (*word >= size || !starts[*word])) return false;
        if (*operand != '*') continue;
        if (*word > size - *at || (instruction == VK_DO_CALL && *word > VK_ARGUMENT_LIMIT))
            return false;
        for (size_t left = *word; left; left--)
            if (!take_register(routine, &code[(*at)++], starts)) return false;
    }
    return *at < size || instruction == VK_DO_RETURN || instruction == VK_DO_JUMP ||
           instruction == VK_DO_DOUBT;
}

bool vk_routine_set_code(vk_routine *routine, uint16_t *code, size_t size)
{
    bool *starts = VK_NEW_ARRAY(bool, size + 1);
    bool sound = size && routine->register_count <= VK_REGISTER_LIMIT &&
                 routine->positional_count <= routine->names.size &&
                 routine->names.size + routine->takes_rest <= routine->register_count &&
                 routine->cells_at <= routine->register_count;
    for (size_t at = 0; sound && at < size;) {
        starts[at] = true;
        sound = take_instruction(routine, code, size, &at, NULL);
    }
    for (size_t at = 0; sound && at < size;)
        sound = take_instruction(routine, code, size, &at, starts);
    free(starts);
    routine->code = sound ? code : NULL;
    return sound;
}

vk_instruction vk_routine_operator(const vk_routine *routine)
{
    const uint16_t *code = routine->code;
    bool is_binary = code[0] >= VK_DO_ADD && code[0] <= VK_DO_XOR;
    bool is_all = is_binary && code[2] == 0 && code[3] == sizeof(vk_datum) &&
                  code[4] == VK_DO_RETURN && code[5] == code[1];
    return is_all ? (vk_instruction)code[0] : VK_DO_DOUBT;
}
