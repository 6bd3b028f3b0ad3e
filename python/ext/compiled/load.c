/* Makes routines and constants of what vonk._compiler.link describes. */
#include "compiled.h"

#include "eval/sequences.h"

/* A longer constant tuple stays an object, which can be shared and indexed. */
enum { LONGEST_CONSTANT_TUPLE = 16, FIRST_CREDIT = 64, MOST_NOTE_BYTES = 16 << 10 };

typedef struct loader {
    py_compiled *compiled;
    vk_vm *memory;
    vk_closure *closures; /* One for each routine. */
} loader;

static vk_datum load_value(loader *self, PyObject *object, int depth);

static vk_datum load_tuple(loader *self, PyObject *tuple, int depth)
{
    vk_datum *items = vk_new_items(self->memory, (size_t)Py_SIZE(tuple));
    for (Py_ssize_t i = 0; i < Py_SIZE(tuple); i++)
        items[i] = load_value(self, PyTuple_GetItem(tuple, i), depth + 1);
    return vk_tuple(items, (size_t)Py_SIZE(tuple));
}

static vk_datum load_value(loader *self, PyObject *object, int depth)
{
    if (PyTuple_CheckExact(object) && Py_SIZE(object) <= LONGEST_CONSTANT_TUPLE && depth <= 2)
        return load_tuple(self, object, depth);
    vk_datum value = py_import(self->memory, object, true);
    if (value.kind == VK_KIND_OBJECT) value.size |= PY_CAPTURED;
    return value;
}

static vk_datum load(loader *self, PyObject *description);

static vk_datum load_each(loader *self, PyObject *descriptions, vk_datum *into)
{
    size_t count = (size_t)Py_SIZE(descriptions);
    if (!into) into = vk_new_items(self->memory, count);
    for (size_t i = 0; i < count; i++)
        into[i] = load(self, PyTuple_GetItem(descriptions, (Py_ssize_t)i));
    return vk_tuple(into, count);
}

static vk_datum load_partial(loader *self, PyObject *function, PyObject *arguments, PyObject *names)
{
    vk_datum all = load_each(self, arguments, NULL), named = load_tuple(self, names, 0);
    vk_partial partial = {load(self, function), {all.items, all.size - named.size, named}};
    for (uint32_t i = 0; i < all.size; i++)
        if (all.items[i].kind == VK_DOUBT) return vk_doubt();
    return (vk_datum){VK_KIND_PARTIAL,
                      .object = vk_new_copy(self->memory, &partial, sizeof partial)};
}

static vk_datum load(loader *self, PyObject *description)
{
    int letter;
    PyObject *a = NULL, *b = NULL, *c = NULL;
    VK_ASSERT(PyArg_ParseTuple(description, "i|OOO", &letter, &a, &b, &c));
    switch (letter) {
    case 'v': return load_value(self, a, 0);
    case 'f': /* A routine's number. */
        return (vk_datum){VK_KIND_FUNCTION, .object = &self->closures[PyLong_AsSize_t(a)]};
    case 'b': /* A vk_builtin, and the function. */
        return (vk_datum){VK_KIND_BUILTIN, 0, (uint32_t)PyLong_AsLong(a), .object = b};
    case 'm': { /* A vk_builtin, the method's name, and whether it is str's own. */
        vk_datum name = load_value(self, b, 0);
        return (vk_datum){VK_KIND_METHOD, c == Py_True ? VK_KIND_STR : 0,
                          (uint32_t)PyLong_AsLong(a),
                          .items = vk_new_copy(self->memory, &name, sizeof name)};
    }
    case 'p': return load_partial(self, a, b, c);
    case 'c': {
        const vk_tuple_class *type = py_tuple_class((PyTypeObject *)a);
        return type ? (vk_datum){VK_KIND_CLASS, .object = (void *)type} : vk_doubt();
    }
    default: return vk_doubt();
    }
}

static void load_routine(loader *self, PyObject *description, size_t number)
{
    const char *code;
    Py_ssize_t code_size, first_constant, positional_count, cells_at;
    PyObject *constants, *names, *defaults;
    int takes_rest, is_generator;
    VK_ASSERT(PyArg_ParseTuple(description, "y#nOOOnppn", &code, &code_size, &first_constant,
                               &constants, &names, &defaults, &positional_count, &takes_rest,
                               &is_generator, &cells_at));
    size_t count = (size_t)(first_constant + Py_SIZE(constants));
    vk_datum *registers = vk_new_items(self->memory, count);
    memset(registers, 0, count * sizeof *registers);
    load_each(self, constants, registers + first_constant);

    vk_routine *routine = &self->compiled->routines[number];
    *routine = (vk_routine){.registers = registers,
                            .register_count = count,
                            .names = load_tuple(self, names, 0),
                            .positional_count = (size_t)positional_count,
                            .takes_rest = takes_rest,
                            .is_generator = is_generator,
                            .cells_at = (size_t)cells_at};
    VK_ASSERT(vk_routine_set_code(routine, vk_new_copy(self->memory, code, (size_t)code_size),
                                  (size_t)code_size / sizeof *routine->code));
    self->closures[number] = (vk_closure){routine, .defaults = load_each(self, defaults, NULL)};
}

static void load_program(py_compiled *compiled, PyObject *description, size_t arity)
{
    PyObject *entry, *routines, *guards;
    int may_change_things;
    VK_ASSERT(
        PyArg_ParseTuple(description, "OOOp", &entry, &routines, &guards, &may_change_things));
    compiled->may_change_things = may_change_things;
    size_t count = compiled->routine_count = (size_t)Py_SIZE(routines);
    vk_vm *memory = &compiled->constants;
    loader self = {compiled, memory, vk_arena_alloc(&memory->arena, count * sizeof(vk_closure))};
    compiled->routines = vk_arena_alloc(&memory->arena, count * sizeof(vk_routine));
    for (size_t i = 0; i < count; i++)
        load_routine(&self, PyList_GetItem(routines, (Py_ssize_t)i), i);
    for (Py_ssize_t i = 0; i < Py_SIZE(guards); i++) {
        py_guard guard;
        VK_ASSERT(PyArg_ParseTuple(PyList_GetItem(guards, i), "OOO", &guard.owner, &guard.name,
                                   &guard.value));
        VK_PUSH(&compiled->guards, guard);
    }

    compiled->function = load(&self, entry);
    if (compiled->function.kind != VK_KIND_FUNCTION) return;
    const vk_routine *routine = ((const vk_closure *)compiled->function.object)->routine;
    if (routine->is_generator || routine->takes_rest || routine->positional_count != arity ||
        routine->names.size != arity)
        return;
    compiled->routine = routine;
    compiled->only_adds = arity == 2 && vk_routine_operator(routine) == VK_DO_ADD;
    compiled->registers =
        vk_new_copy(memory, routine->registers, routine->register_count * sizeof(vk_datum));
}

/* A fault of the compiler's must not fail a task that the interpreter can run. */
static void excuse_compiler(void)
{
    if (PyErr_ExceptionMatches(PyExc_RecursionError)) PyErr_Clear();
    if (py_has_ordinary_error()) PyErr_WriteUnraisable(NULL);
}

static vk_buf notes; /* The GIL guards it. */

void vk_python_take_function_notes(vk_buf *out)
{
    vk_buf_put(out, notes.data, notes.size);
    notes.size = 0;
}

static void add_note(PyObject *program, const char *problem, Py_ssize_t routine, size_t at)
{
    PyObject *type, *value, *traceback, *title, *reason;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *note = PyObject_CallMethod(program, "note", "znn", problem, routine, (Py_ssize_t)at);
    if (note && note != Py_None && notes.size < MOST_NOTE_BYTES &&
        PyArg_ParseTuple(note, "SO", &title, &reason)) {
        vk_buf_put_string(&notes, PyBytes_AsString(title));
        vk_buf_put_string(&notes, reason == Py_None ? NULL : PyBytes_AsString(reason));
    }
    Py_XDECREF(note);
    excuse_compiler();
    PyErr_Restore(type, value, traceback);
}

py_compiled *py_compile(vk_task *task, PyObject *functions, size_t index, size_t arity)
{
    PyObject *question = Py_BuildValue("(On)", functions, (Py_ssize_t)index);
    PyObject *program = question ? py_call_hook(HOOK_COMPILE, question) : NULL;
    PyObject *description = program ? PyObject_GetAttrString(program, "description") : NULL;
    py_compiled *self = NULL;
    if (description == Py_None) {
        add_note(program, NULL, -1, 0);
    } else if (description) {
        self = vk_alloc(sizeof *self);
        *self = (py_compiled){{py_host()},
                              .step = (uintptr_t)functions + index,
                              .credit = FIRST_CREDIT,
                              .task = task,
                              .program = Py_NewRef(program),
                              .may_run_ahead = -1,
                              .may_give_objects = -1,
                              .constants = {py_host()}};
        load_program(self, description, arity);
    }
    excuse_compiler();
    Py_XDECREF(question);
    Py_XDECREF(program);
    Py_XDECREF(description);
    return self;
}

void py_compiled_free(py_compiled *self)
{
    if (!self) return;
    bool mostly_doubted = self->doubts > self->runs - self->doubts;
    add_note(self->program,
             self->stopped_by || !mostly_doubted ? self->stopped_by : PY_DOUBTS_OFTEN,
             self->doubted_in ? self->doubted_in - self->routines : -1, self->doubted_at);
    py_free_indexes(self);
    py_free_patterns(self);
    vk_vm_free(&self->vm);
    vk_vm_free(&self->constants);
    VK_VEC_FREE(&self->guards);
    Py_DECREF(self->program);
    free(self);
}

static PyObject *vocabulary(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
#define VK_INSTRUCTION(name, operands) #name " "
#define VK_BUILTIN(name, python, ...) python " "
    return Py_BuildValue("ss",
#include "eval/instructions.def"
                         ,
#include "eval/builtins.def"
    );
}

bool py_add_compiler(PyObject *module)
{
    static PyMethodDef functions[] = {{"compiler_vocabulary", vocabulary, METH_NOARGS}, {0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
