/* A compiled function: register code, and the constants that it was linked with. */
#pragma once

#include "eval/datum.h"

typedef enum vk_instruction {
#define VK_INSTRUCTION(name, operands) VK_DO_##name,
#include "eval/instructions.def"
#undef VK_INSTRUCTION
    VK_INSTRUCTION_COUNT
} vk_instruction;

enum { VK_ARGUMENT_LIMIT = 32, VK_REGISTER_LIMIT = (UINT16_MAX + 1) / sizeof(vk_datum) };

/* The registers begin with the parameters: those that can be given by position, those that can
 * only be named, and perhaps one for the rest. Whoever made a routine owns its memory. */
typedef struct vk_routine {
    const uint16_t *code;
    const vk_datum *registers; /* As a call begins: the constants, and nothing in the others. */
    size_t register_count;
    vk_datum names; /* A tuple: of the parameters but the rest, None where there is no name. */
    size_t positional_count;
    bool takes_rest;
    bool is_generator;
    size_t cells_at; /* Where the cells of a closure go. */
} vk_routine;

typedef struct vk_closure {
    const vk_routine *routine;
    vk_datum cells;    /* A tuple. */
    vk_datum defaults; /* A tuple, for the last parameters; VK_DOUBT where one has none. */
} vk_closure;

typedef struct vk_arguments {
    const vk_datum *items;
    size_t count;   /* Of those given by position. The named ones follow them. */
    vk_datum names; /* A tuple. */
} vk_arguments;

/* A function with some of its arguments: a bound method, or functools.partial. */
typedef struct vk_partial {
    vk_datum function;
    vk_arguments arguments;
} vk_partial;

/* Makes `code` the routine's, if running it can touch only itself and the routine's registers. It
 * is rewritten so that a register's operand is its offset in bytes. */
bool vk_routine_set_code(vk_routine *routine, uint16_t *code, size_t size);

/* The binary instruction of a routine that only returns its two parameters so combined, which a
 * caller can do without running it; otherwise VK_DO_DOUBT. */
vk_instruction vk_routine_operator(const vk_routine *routine);
