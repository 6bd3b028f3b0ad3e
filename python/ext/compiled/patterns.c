/* A function's regular expressions, as the machine runs them, and its matches as objects. */
#include "compiled.h"

#include "eval/regex.h"

/* A function that makes its patterns from its records would gain nothing from more. */
enum { MOST_PATTERNS = 32 };

static vk_regex *restate(py_compiled *self, PyObject *pattern)
{
    vk_vm *memory = &self->constants;
    VK_PUSH(&memory->pins, Py_NewRef(pattern));
    PyObject *question = Py_BuildValue("(Oi)", pattern, VK_REGEX_ALPHABET), *names;
    PyObject *reply = question ? py_call_hook(HOOK_RESTATE_PATTERN, question) : NULL;
    Py_XDECREF(question);
    py_import_result(memory, reply); /* Which holds it from now on. */
    const char *source;
    Py_ssize_t size;
    if (!reply || !PyTuple_Check(reply)) return NULL;
    VK_ASSERT(PyArg_ParseTuple(reply, "s#O", &source, &size, &names));
    vk_datum *items = vk_new_items(memory, (size_t)Py_SIZE(names));
    for (Py_ssize_t i = 0; i < Py_SIZE(names); i++)
        items[i] = py_import(memory, PyTuple_GetItem(names, i), false);
    return vk_regex_new((vk_bytes){(const uint8_t *)source, (size_t)size},
                        vk_tuple(items, (size_t)Py_SIZE(names)));
}

vk_regex *py_regex_of(vk_vm *vm, vk_datum pattern)
{
    py_compiled *self = (py_compiled *)vm;
    VK_EACH (known, &self->patterns)
        if (known->object == pattern.object) return known->regex;
    if (self->patterns.count == MOST_PATTERNS || PyErr_Occurred()) return NULL;
    py_pattern added = {pattern.object, restate(self, pattern.object)};
    VK_PUSH(&self->patterns, added);
    return added.regex;
}

void py_free_patterns(py_compiled *self)
{
    VK_EACH (known, &self->patterns) vk_regex_free(known->regex);
    VK_VEC_FREE(&self->patterns);
}

/* Only Python's own search can make one. */
PyObject *py_export_match(vk_match *match)
{
    static const char *const methods[] = {
        [VK_ANYWHERE] = "search", [VK_AT_START] = "match", [VK_WHOLE_TEXT] = "fullmatch"};
    if (!match->twin) {
        match->twin = PyObject_CallMethod(match->pattern.object, methods[match->anchoring], "N",
                                          py_export(match->text));
        if (!match->twin) return NULL;
        VK_PUSH(&match->home->pins, match->twin);
    }
    return Py_NewRef((PyObject *)match->twin);
}
