/* The instruction loop. It has the usual cases of each instruction, and calls out for the rest.
 * A helper that takes `to` writes its value there, and is false for a doubt. */
#include "eval/arithmetic.h"
#include "eval/calls.h"
#include "eval/compare.h"
#include "eval/dicts.h"
#include "eval/sequences.h"
#include "eval/text.h"

#define REGISTER(operand) ((vk_datum *)(void *)((char *)registers + (operand)))

VK_HOT_INLINE bool put(vk_datum *to, vk_datum value)
{
    vk_move(to, &value);
    return value.kind != VK_DOUBT;
}

VK_HOT_INLINE bool put_integer(vk_datum *to, vk_kind kind, int64_t number)
{
    uint64_t head = kind;
    memcpy(to, &head, sizeof head);
    to->integer = number;
    return true;
}

VK_HOT_INLINE bool put_float(vk_datum *to, double number)
{
    uint64_t head = VK_KIND_FLOAT;
    memcpy(to, &head, sizeof head);
    to->real = number;
    return true;
}

/* False unless it is a float, or an int that is exactly one. */
VK_HOT_INLINE bool read_real(const vk_datum *value, double *out)
{
    if (value->kind == VK_KIND_FLOAT) {
        *out = value->real;
        return true;
    }
    *out = (double)value->integer;
    return VK_LIKELY(value->kind == VK_KIND_INT && vk_fits_float(value->integer));
}

/* `usual` is `operation`, or its form that is not in place. */
VK_HOT_INLINE bool operate(vk_vm *vm, vk_instruction operation, vk_instruction usual, vk_datum *to,
                           const vk_datum *a, const vk_datum *b)
{
    int64_t integer;
    double x, y;
    if (usual != VK_DO_DIVIDE && a->kind == VK_KIND_INT && b->kind == VK_KIND_INT)
        return vk_operate_on_ints(usual, a->integer, b->integer, &integer) &&
               put_integer(to, VK_KIND_INT, integer);
    if (usual <= VK_DO_DIVIDE && read_real(a, &x) && read_real(b, &y))
        return vk_operate_on_floats(usual, x, y, &x) && put_float(to, x);
    return put(to, vk_operate(vm, operation, *a, *b));
}

#define RELATE(operation, a, b)                     \
    ((operation) == VK_DO_LESS         ? (a) < (b)  \
     : (operation) == VK_DO_LESS_EQUAL ? (a) <= (b) \
     : (operation) == VK_DO_EQUAL      ? (a) == (b) \
                                       : (a) != (b))

VK_HOT_INLINE bool relate(vk_vm *vm, vk_instruction operation, vk_datum *to, const vk_datum *a,
                          const vk_datum *b)
{
    double x, y;
    if (a->kind == VK_KIND_INT && b->kind == VK_KIND_INT)
        return put_integer(to, VK_KIND_BOOL, RELATE(operation, a->integer, b->integer));
    if (read_real(a, &x) && read_real(b, &y))
        return put_integer(to, VK_KIND_BOOL, RELATE(operation, x, y));
    int holds = operation == VK_DO_LESS         ? vk_less(vm, *a, *b)
                : operation == VK_DO_LESS_EQUAL ? vk_less_or_equal(vm, *a, *b)
                                                : vk_equal(vm, *a, *b);
    return holds >= 0 && put_integer(to, VK_KIND_BOOL, holds != (operation == VK_DO_NOT_EQUAL));
}

VK_HOT_INLINE int truth_of(vk_vm *vm, const vk_datum *value)
{
    return VK_LIKELY(value->kind == VK_KIND_BOOL) ? (int)value->integer : vk_truth(vm, *value);
}

VK_HOT_INLINE bool take_item(vk_vm *vm, vk_datum *to, const vk_datum *container,
                             const vk_datum *index)
{
    uint64_t at = (uint64_t)index->integer;
    if (index->kind == VK_KIND_INT && container->kind == VK_KIND_TUPLE && at < container->size)
        vk_move(to, &container->items[at]);
    else if (index->kind == VK_KIND_INT && container->kind == VK_KIND_LIST &&
             at < container->box->count)
        vk_move(to, &container->box->items[at]);
    else
        return put(to, vk_item(vm, *container, *index));
    return true;
}

/* `list` is a count, and that many registers. */
VK_HOT_INLINE vk_datum gather(vk_datum *items, const vk_datum *registers, const uint16_t *list)
{
    for (size_t i = 0; i < list[0]; i++) vk_move(&items[i], REGISTER(list[1 + i]));
    return vk_tuple(items, list[0]);
}

VK_HOT_INLINE vk_datum new_tuple(vk_vm *vm, const vk_datum *registers, const uint16_t *list)
{
    return gather(vk_new_items(vm, list[0]), registers, list);
}

static vk_datum new_dict(vk_vm *vm, vk_datum keys_and_values)
{
    vk_datum dict = vk_new_box(vm, VK_KIND_DICT, keys_and_values.size);
    for (uint32_t i = 0; i + 1 < keys_and_values.size; i += 2)
        if (!vk_dict_put(vm, dict, keys_and_values.items[i], keys_and_values.items[i + 1]))
            return vk_doubt();
    return dict;
}

/* It asks for only one item too many, since the end may be far off. */
static bool unpack_iterator(vk_vm *vm, vk_datum iterator, vk_datum *registers, const uint16_t *list)
{
    for (size_t i = 0; i < list[0]; i++) {
        vk_datum item = vk_next(vm, iterator);
        if (item.kind == VK_ABSENT || !put(REGISTER(list[1 + i]), item)) return false;
    }
    return vk_next(vm, iterator).kind == VK_ABSENT;
}

VK_HOT_INLINE bool unpack(vk_vm *vm, vk_datum iterable, vk_datum *registers, const uint16_t *list)
{
    if (iterable.kind == VK_KIND_ITERATOR) return unpack_iterator(vm, iterable, registers, list);
    vk_datum all = vk_items_of(vm, iterable);
    if (all.kind == VK_DOUBT || all.size != list[0]) return false;
    for (size_t i = 0; i < list[0]; i++) vk_move(REGISTER(list[1 + i]), &all.items[i]);
    return true;
}

/* `operands` are the function, the names, and a list of the arguments. */
VK_HOT_INLINE vk_datum call(vk_vm *vm, const vk_datum *registers, const uint16_t *operands)
{
    const vk_datum *function = REGISTER(operands[0]), *names = REGISTER(operands[1]);
    vk_datum items[VK_ARGUMENT_LIMIT];
    vk_arguments arguments = {items, operands[2]};
    if (arguments.count == 1)
        arguments.items = REGISTER(operands[3]);
    else
        gather(items, registers, operands + 2);
    if (VK_UNLIKELY(names->kind == VK_KIND_TUPLE)) {
        if (names->size > arguments.count) return vk_doubt();
        arguments.names = *names;
        arguments.count -= names->size;
    } else if (VK_LIKELY(function->kind == VK_KIND_BUILTIN || function->kind == VK_KIND_METHOD)) {
        return vk_call_builtin(vm, function, &arguments);
    }
    return vk_call(vm, *function, &arguments);
}

static vk_datum call_with_all(vk_vm *vm, vk_datum function, vk_datum iterable)
{
    vk_datum all = vk_items_of(vm, iterable);
    if (all.kind == VK_DOUBT || !vk_has_room(vm, all.size * sizeof all)) return vk_doubt();
    const vk_datum *items = all.size ? vk_new_copy(vm, all.items, all.size * sizeof all) : &all;
    return vk_call(vm, function, &(vk_arguments){items, all.size});
}

static vk_datum new_cell(vk_vm *vm, const vk_datum *content)
{
    return (vk_datum){VK_KIND_CELL, .object = vk_new_copy(vm, content, sizeof *content)};
}

static vk_datum amend_function(vk_vm *vm, vk_datum function, vk_datum tuple, bool cells)
{
    if (function.kind != VK_KIND_FUNCTION || tuple.kind != VK_KIND_TUPLE) return vk_doubt();
    vk_closure *closure = vk_new_copy(vm, function.object, sizeof *closure);
    *(cells ? &closure->cells : &closure->defaults) = tuple;
    return (vk_datum){VK_KIND_FUNCTION, .object = closure};
}

/* The register that is operand `n` of the instruction at `pc`. */
#define R(n) REGISTER(pc[n])

/* Each instruction jumps to the next by itself, which gives the processor a history for each.
 * These end one that is `length` words long. */
#define GO_TO(place) goto *handlers[*(pc = (place))]
#define REQUIRE(length, ...)                     \
    if (VK_UNLIKELY(!(__VA_ARGS__))) goto doubt; \
    GO_TO(pc + (length))
#define GIVE(length, ...) REQUIRE(length, put(R(1), __VA_ARGS__))
#define JUMP(length) REQUIRE(routine->code + pc[(length)-1] - pc, vk_may_go_on(vm))

/* `*resume_at` becomes 0 at a return, and where to go on at a yield. */
vk_datum vk_run(vk_vm *vm, const vk_routine *routine, vk_datum *registers, size_t *resume_at)
{
    static const void *const handlers[] = {
#define VK_INSTRUCTION(name, operands) &&name,
#include "eval/instructions.def"
#undef VK_INSTRUCTION
    };
    const uint16_t *pc = routine->code + *resume_at;
    vk_datum item;
    int truth;
    if (VK_UNLIKELY(vm->depth++ >= VK_CALL_DEPTH_LIMIT)) goto doubt;
    GO_TO(pc);

    // clang-format off
MOVE:              vk_move(R(1), R(2)); GO_TO(pc + 3);
CLEAR:             put_integer(R(1), VK_DOUBT, 0); GO_TO(pc + 2);
CHECK:             REQUIRE(2, R(1)->kind != VK_DOUBT);
DOUBT:             goto doubt;
RETURN:            *resume_at = 0; vm->depth--; return *R(1);
YIELD:             *resume_at = (size_t)(pc + 2 - routine->code); vm->depth--; return *R(1);

JUMP:              JUMP(2);
JUMP_IF_TRUE:      if ((truth = truth_of(vm, R(1))) <= 0) { REQUIRE(3, truth == 0); }
                   JUMP(3);
JUMP_IF_FALSE:     if ((truth = truth_of(vm, R(1))) != 0) { REQUIRE(3, truth > 0); }
                   JUMP(3);
ITERATE:           GIVE(3, vk_iterate(vm, *R(2)));
NEXT:              if ((item = vk_next(vm, *R(2))).kind != VK_ABSENT) { GIVE(4, item); }
                   JUMP(4);

ADD:               REQUIRE(4, operate(vm, VK_DO_ADD, VK_DO_ADD, R(1), R(2), R(3)));
SUBTRACT:          REQUIRE(4, operate(vm, VK_DO_SUBTRACT, VK_DO_SUBTRACT, R(1), R(2), R(3)));
MULTIPLY:          REQUIRE(4, operate(vm, VK_DO_MULTIPLY, VK_DO_MULTIPLY, R(1), R(2), R(3)));
DIVIDE:            REQUIRE(4, operate(vm, VK_DO_DIVIDE, VK_DO_DIVIDE, R(1), R(2), R(3)));
FLOOR_DIVIDE:      REQUIRE(4, operate(vm, VK_DO_FLOOR_DIVIDE, VK_DO_FLOOR_DIVIDE, R(1), R(2), R(3)));
MODULO:            REQUIRE(4, operate(vm, VK_DO_MODULO, VK_DO_MODULO, R(1), R(2), R(3)));
ADD_IN_PLACE:      REQUIRE(4, operate(vm, VK_DO_ADD_IN_PLACE, VK_DO_ADD, R(1), R(2), R(3)));
MULTIPLY_IN_PLACE: REQUIRE(4, operate(vm, VK_DO_MULTIPLY_IN_PLACE, VK_DO_MULTIPLY, R(1), R(2), R(3)));
POWER: SHIFT_LEFT: SHIFT_RIGHT: AND: OR: XOR:
                   GIVE(4, vk_operate(vm, pc[0], *R(2), *R(3)));
NEGATE:            GIVE(3, vk_negate(*R(2)));

NOT:               REQUIRE(3, (truth = truth_of(vm, R(2))) >= 0 && put_integer(R(1), VK_KIND_BOOL, !truth));
LESS:              REQUIRE(4, relate(vm, VK_DO_LESS, R(1), R(2), R(3)));
LESS_EQUAL:        REQUIRE(4, relate(vm, VK_DO_LESS_EQUAL, R(1), R(2), R(3)));
EQUAL:             REQUIRE(4, relate(vm, VK_DO_EQUAL, R(1), R(2), R(3)));
NOT_EQUAL:         REQUIRE(4, relate(vm, VK_DO_NOT_EQUAL, R(1), R(2), R(3)));
IS:                GIVE(4, vk_verdict(vk_identical(*R(2), *R(3))));
IN:                GIVE(4, vk_verdict(vk_contains(vm, *R(3), *R(2))));

TUPLE:             GIVE(3 + pc[2], new_tuple(vm, registers, pc + 2));
LIST:              GIVE(3 + pc[2], vk_new_list(vm, new_tuple(vm, registers, pc + 2)));
DICT:              GIVE(3 + pc[2], new_dict(vm, new_tuple(vm, registers, pc + 2)));
CONCATENATE:       GIVE(3 + pc[2], vk_concatenate(vm, (vk_datum){VK_KIND_STR}, new_tuple(vm, registers, pc + 2)));
ITEM:              REQUIRE(4, take_item(vm, R(1), R(2), R(3)));
SLICE:             GIVE(6, vk_slice(vm, *R(2), *R(3), *R(4), *R(5)));
FIELD:             GIVE(4, vk_field(*R(2), *R(3)));
SET_ITEM:          REQUIRE(4, vk_set_item(vm, *R(1), *R(2), *R(3)));
APPEND:            REQUIRE(3, vk_may_change(vm, *R(1), VK_KIND_LIST) && vk_box_push(R(1)->box, *R(2)));
UNPACK:            REQUIRE(3 + pc[2], unpack(vm, *R(1), registers, pc + 2));
GATHER_MIDDLE:     GIVE(5, vk_gather_middle(vm, *R(2), pc[3], pc[4]));

CALL:              GIVE(5 + pc[4], call(vm, registers, pc + 2));
CALL_WITH_ALL:     GIVE(4, call_with_all(vm, *R(2), *R(3)));
CELL:              GIVE(3, new_cell(vm, R(2)));
GET_CELL:          REQUIRE(3, R(2)->kind == VK_KIND_CELL && put(R(1), *R(2)->items));
SET_CELL:          REQUIRE(3, R(1)->kind == VK_KIND_CELL && put(R(1)->object, *R(2)));
WITH_CELLS:        GIVE(4, amend_function(vm, *R(2), *R(3), true));
WITH_DEFAULTS:     GIVE(4, amend_function(vm, *R(2), *R(3), false));
    // clang-format on

doubt:
    vm->depth--;
    if (!vm->doubt.routine) {
        vm->doubt.routine = routine;
        vm->doubt.at = (size_t)(pc - routine->code);
    }
    return vk_doubt();
}
