/* Calls: giving arguments to parameters, and finding registers for a function. */
#include "eval/calls.h"

#include "data/record.h"
#include "eval/sequences.h"

enum { STACK_REGISTERS = 8192 };

const vk_builtin_row vk_builtin_rows[VK_BUILTIN_COUNT] = {
    {NULL, 1, 0}, /* No number of arguments fits. */
#define VK_BUILTIN(name, python, fewest, most, named) {vk_builtin_##name, fewest, most, named},
#include "eval/builtins.def"
#undef VK_BUILTIN
};

size_t vk_position_of_name(vk_datum names, vk_datum name)
{
    for (size_t at = 0; name.kind == VK_KIND_STR && at < names.size; at++) {
        vk_datum known = names.items[at];
        if (known.kind == VK_KIND_STR && known.size == name.size &&
            vk_same(known.data, name.data, name.size))
            return at;
    }
    return names.size;
}

bool vk_take_named(const vk_arguments *call, const char *const *known, vk_datum *values)
{
    for (uint32_t i = 0; i < call->names.size; i++) {
        vk_datum name = call->names.items[i];
        size_t at = 0;
        if (name.kind != VK_KIND_STR) return false;
        while (known[at] && !vk_bytes_equal(vk_bytes_of(known[at]), vk_datum_bytes(name))) at++;
        if (!known[at]) return false;
        values[at] = call->items[call->count + i];
    }
    return true;
}

vk_datum vk_call_host_method(vk_vm *vm, const char *name, vk_datum object, const vk_datum *argument)
{
    vk_datum text = {VK_KIND_STR, VK_ASCII, (uint32_t)strlen(name), .data = (const uint8_t *)name};
    vk_datum arguments[] = {object, argument ? *argument : vk_none()};
    return vm->host->call(vm, (vk_datum){VK_KIND_METHOD, .items = &text},
                          &(vk_arguments){arguments, argument ? 2 : 1});
}

/* Fills the parameters in `names`, which start unbound, from `given` positional arguments, the
 * named ones, and the defaults. */
static bool bind(vk_datum *parameters, vk_datum names, const vk_arguments *call, size_t given,
                 vk_datum defaults)
{
    for (size_t i = 0; i < given; i++) vk_move(&parameters[i], &call->items[i]);
    if (VK_LIKELY(given == names.size && !call->names.size)) return true;
    for (uint32_t i = 0; i < call->names.size; i++) {
        size_t at = vk_position_of_name(names, call->names.items[i]);
        if (at == names.size || parameters[at].kind != VK_DOUBT) return false;
        parameters[at] = call->items[call->count + i];
    }
    for (size_t at = given; at < names.size; at++) {
        if (parameters[at].kind == VK_DOUBT && names.size - at <= defaults.size)
            parameters[at] = defaults.items[defaults.size - (names.size - at)];
        if (parameters[at].kind == VK_DOUBT) return false;
    }
    return true;
}

static bool fill_registers(vk_vm *vm, const vk_closure *closure, const vk_arguments *call,
                           vk_datum *registers)
{
    const vk_routine *routine = closure->routine;
    size_t given = VK_MIN(call->count, routine->positional_count), rest = call->count - given;
    if ((rest && !routine->takes_rest) ||
        closure->cells.size > routine->register_count - routine->cells_at)
        return false;
    memcpy(registers, routine->registers, routine->register_count * sizeof *registers);
    if (routine->takes_rest)
        registers[routine->names.size] =
            vk_tuple(vk_new_copy(vm, call->items + given, rest * sizeof *registers), rest);
    for (uint32_t i = 0; i < closure->cells.size; i++)
        registers[routine->cells_at + i] = closure->cells.items[i];
    return bind(registers, routine->names, call, given, closure->defaults);
}

static vk_datum call_closure(vk_vm *vm, const vk_closure *closure, const vk_arguments *call)
{
    const vk_routine *routine = closure->routine;
    size_t count = routine->register_count, start = 0;
    if (!vk_may_go_on(vm)) return vk_doubt();
    if (routine->is_generator) {
        vk_datum *registers = vk_new_items(vm, count);
        bool filled = vk_has_room(vm, 0) && fill_registers(vm, closure, call, registers);
        return filled ? vk_new_generator(vm, routine, registers) : vk_doubt();
    }
    if (!vm->stack) vm->stack = vk_resize(NULL, STACK_REGISTERS, sizeof *vm->stack);
    vk_datum *registers = vm->stack + vm->stack_used;
    if (count > STACK_REGISTERS - vm->stack_used || !fill_registers(vm, closure, call, registers))
        return vk_doubt();
    vm->stack_used += count;
    vk_datum result = vk_run(vm, routine, registers, &start);
    vm->stack_used -= count;
    return result;
}

static vk_datum call_partial(vk_vm *vm, const vk_partial *partial, const vk_arguments *call)
{
    const vk_arguments *first = &partial->arguments, *named = call->names.size ? call : first;
    vk_datum all[VK_ARGUMENT_LIMIT];
    size_t count = first->count + call->count;
    if ((first->names.size && call->names.size) || count + named->names.size > VK_COUNT(all))
        return vk_doubt();
    for (size_t i = 0; i < count; i++)
        all[i] = i < first->count ? first->items[i] : call->items[i - first->count];
    for (size_t i = 0; i < named->names.size; i++) all[count + i] = named->items[named->count + i];
    return vk_call(vm, partial->function, &(vk_arguments){all, count, named->names});
}

static vk_datum make_named_tuple(vk_vm *vm, vk_datum type, const vk_arguments *call)
{
    vk_datum fields = ((const vk_tuple_class *)type.object)->fields;
    if (call->count > fields.size) return vk_doubt();
    vk_datum *items = vk_new_items(vm, 1 + (size_t)fields.size);
    *items++ = type;
    for (size_t i = call->count; i < fields.size; i++) items[i] = vk_doubt();
    if (!bind(items, fields, call, call->count, vk_tuple(NULL, 0))) return vk_doubt();
    return (vk_datum){VK_KIND_TUPLE, VK_NAMED, fields.size, .items = items};
}

vk_datum vk_call(vk_vm *vm, vk_datum function, const vk_arguments *arguments)
{
    switch (function.kind) {
    case VK_KIND_FUNCTION: return call_closure(vm, function.object, arguments);
    case VK_KIND_BUILTIN:
    case VK_KIND_METHOD: return vk_call_builtin(vm, &function, arguments);
    case VK_KIND_PARTIAL: return call_partial(vm, function.object, arguments);
    case VK_KIND_CLASS: return make_named_tuple(vm, function, arguments);
    default: return vk_doubt();
    }
}
