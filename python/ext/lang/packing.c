/* Remembers how each class is packed, and how each recipe is unpacked. */
#include "internal.h"

typedef struct answer {
    PyObject *question; /* The class, or the recipe's bytes. */
    PyObject *reply;
} answer;

/* Keyed by a class's address, and by a recipe's hash. */
static _Thread_local vk_map packers, unpackers;

/* Takes `question`, which may be NULL after an exception. */
static PyObject *ask(vk_map *answers, uint64_t key, py_hook hook, PyObject *question)
{
    PyObject *reply = question ? py_call_hook(hook, question) : NULL;
    if (reply && !vk_map_get(answers, key))
        vk_map_put(answers, key, vk_memdup(&(answer){question, Py_NewRef(reply)}, sizeof(answer)));
    else
        Py_XDECREF(question);
    return reply;
}

PyObject *py_packer(PyTypeObject *type)
{
    const answer *known = vk_map_get(&packers, (uintptr_t)type);
    if (known) return Py_NewRef(known->reply);
    return ask(&packers, (uintptr_t)type, HOOK_PACKER, Py_NewRef((PyObject *)type));
}

PyObject *py_unpacker(vk_bytes recipe)
{
    uint64_t hash = vk_hash_bytes(recipe);
    const answer *known = vk_map_get(&unpackers, hash);
    if (known &&
        vk_bytes_equal(recipe, (vk_bytes){(const uint8_t *)PyBytes_AsString(known->question),
                                          (size_t)Py_SIZE(known->question)}))
        return Py_NewRef(known->reply);
    return ask(&unpackers, hash, HOOK_UNPACKER,
               PyBytes_FromStringAndSize((const char *)recipe.data, (Py_ssize_t)recipe.size));
}

static void forget(vk_map *answers)
{
    if (VK_LIKELY(!answers->slots)) return;
    vk_map old = *answers;
    *answers = (vk_map){0};
    VK_MAP_EACH (slot, &old) {
        answer *known = slot->value;
        Py_DECREF(known->question);
        Py_DECREF(known->reply);
        free(known);
    }
    vk_map_free(&old);
}

void py_forget_packers(void)
{
    forget(&packers);
    forget(&unpackers);
}
