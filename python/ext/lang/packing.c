/* Remembers what vonk._packing has said of each class, function and name. */
#include "packing.h"

/* A program can make a function or a class for every record. */
enum { MOST_REMEMBERED = 4096 };

typedef struct memo {
    PyObject *question; /* Held, so that its address is not used again. */
    py_answer answer;
} memo;

/* Keyed by address, and `named` by the name's hash. */
static _Thread_local vk_map packers, names, named;

static void forget(vk_map *memos)
{
    if (VK_LIKELY(!memos->slots)) return;
    vk_map old = *memos;
    *memos = (vk_map){0};
    VK_MAP_EACH (slot, &old) {
        memo *known = slot->value;
        Py_DECREF(known->question);
        Py_DECREF(known->answer.reply);
        free(known);
    }
    vk_map_free(&old);
}

static bool recall(const memo *known, py_answer *out)
{
    *out = known->answer;
    Py_INCREF(out->reply);
    return true;
}

static bool ask(vk_map *memos, uint64_t key, py_hook hook, PyObject *question, py_answer *out)
{
    int kind, flag;
    out->reply = py_call_hook(hook, question);
    if (!out->reply || !PyArg_ParseTuple(out->reply, "Oip", &out->object, &kind, &flag)) {
        Py_CLEAR(out->reply);
        return false;
    }
    out->kind = (packing)kind;
    out->flag = flag;
    /* What has no name is mostly a closure, which may hold much and is seldom seen again. */
    if (hook == HOOK_NAME && out->object == Py_None) return true;
    if (memos->count >= MOST_REMEMBERED) forget(memos);
    if (vk_map_get(memos, key)) return true;
    Py_INCREF(out->reply);
    vk_map_put(memos, key, vk_memdup(&(memo){Py_NewRef(question), *out}, sizeof(memo)));
    return true;
}

static bool ask_about(vk_map *memos, py_hook hook, PyObject *subject, py_answer *out)
{
    const memo *known = vk_map_get(memos, (uintptr_t)subject);
    return known ? recall(known, out) : ask(memos, (uintptr_t)subject, hook, subject, out);
}

bool py_ask_packer(PyTypeObject *type, py_answer *out)
{
    return ask_about(&packers, HOOK_PACKER, (PyObject *)type, out);
}

bool py_ask_name(PyObject *global, py_answer *out)
{
    return ask_about(&names, HOOK_NAME, global, out);
}

bool py_ask_named(vk_bytes name, py_answer *out)
{
    uint64_t hash = vk_hash_bytes(name);
    const memo *known = vk_map_get(&named, hash);
    if (known && (size_t)Py_SIZE(known->question) == name.size &&
        vk_same(name.data, (const uint8_t *)PyBytes_AsString(known->question), name.size))
        return recall(known, out);
    PyObject *question = PyBytes_FromStringAndSize((const char *)name.data, (Py_ssize_t)name.size);
    bool ok = question && ask(&named, hash, HOOK_NAMED, question, out);
    Py_XDECREF(question);
    return ok;
}

void py_forget_packers(void)
{
    forget(&packers);
    forget(&names);
    forget(&named);
}
