/* The type Node, and the plan's operators that have parents. */
#include "core.h"

PyTypeObject *vk_py_node_type;

PyObject *vk_py_wrap_node(vk_py_driver *owner, vk_node *node)
{
    vk_py_node *self = PyObject_New(vk_py_node, vk_py_node_type);
    if (!self) {
        vk_node_release(node);
        return NULL;
    }
    self->owner = (vk_py_driver *)Py_NewRef((PyObject *)owner);
    self->node = node;
    return (PyObject *)self;
}

static vk_node *node_of(PyObject *self)
{
    return ((vk_py_node *)self)->node;
}

static vk_driver *driver_of(PyObject *self)
{
    return ((vk_py_node *)self)->owner->driver;
}

/* Takes `child`. Where it is NULL, `err` says why. */
static PyObject *wrap_child(PyObject *parent, vk_node *child, const vk_error *err)
{
    return child ? vk_py_wrap_node(((vk_py_node *)parent)->owner, child) : vk_py_raise(err);
}

static void dealloc(PyObject *self)
{
    vk_node_release(node_of(self));
    Py_DECREF(((vk_py_node *)self)->owner);
    vk_py_free_object(self);
}

static PyObject *chain(PyObject *self, PyObject *args)
{
    vk_bytes steps, functions;
    int barrier;
    if (!PyArg_ParseTuple(args, "O&O&p", vk_py_as_bytes, &steps, vk_py_as_bytes, &functions,
                          &barrier))
        return NULL;
    vk_node *child = vk_plan_chain(node_of(self), steps, functions);
    child->shape.barrier = barrier;
    return wrap_child(self, child, NULL);
}

static PyObject *coalesce(PyObject *self, PyObject *args)
{
    unsigned partitions;
    if (!PyArg_ParseTuple(args, "I", &partitions)) return NULL;
    return wrap_child(self, vk_plan_coalesce(node_of(self), partitions), NULL);
}

static PyObject *prefer(PyObject *self, PyObject *lists)
{
    vk_node *parent = node_of(self), *child = vk_plan_merge(&parent, 1);
    child->shape.locations = VK_NEW_ARRAY(vk_strings, child->shape.partitions);
    for (uint32_t p = 0; p < child->shape.partitions; p++) {
        PyObject *list = PyList_GetItem(lists, p);
        if (!list || !vk_py_as_texts(list, &child->shape.locations[p])) {
            vk_node_release(child);
            return NULL;
        }
    }
    return wrap_child(self, child, NULL);
}

static PyObject *zip(PyObject *self, PyObject *args)
{
    PyObject *right;
    if (!PyArg_ParseTuple(args, "O!", vk_py_node_type, &right)) return NULL;
    return wrap_child(self, vk_plan_zip(node_of(self), node_of(right)), NULL);
}

static PyObject *cartesian(PyObject *self, PyObject *args)
{
    PyObject *right;
    if (!PyArg_ParseTuple(args, "O!", vk_py_node_type, &right)) return NULL;
    vk_error err;
    return wrap_child(self, vk_plan_cartesian(node_of(self), node_of(right), &err), &err);
}

static PyObject *shuffle(PyObject *self, PyObject *args)
{
    vk_partitioning how = {0};
    int placement, descending;
    if (!PyArg_ParseTuple(args, "IiO&O&p", &how.partitions, &placement, vk_py_as_bytes,
                          &how.function, vk_py_as_bytes, &how.bounds, &descending))
        return NULL;
    how.placement = (vk_placement)placement;
    how.descending = descending;
    return wrap_child(self, vk_plan_shuffle(node_of(self), &how), NULL);
}

static PyObject *combine(PyObject *self, PyObject *args)
{
    vk_bytes functions;
    int partial;
    if (!PyArg_ParseTuple(args, "O&p", vk_py_as_bytes, &functions, &partial)) return NULL;
    return wrap_child(self, vk_plan_combine(node_of(self), functions, partial), NULL);
}

static PyObject *sort(PyObject *self, PyObject *args)
{
    vk_bytes function;
    int descending;
    if (!PyArg_ParseTuple(args, "O&p", vk_py_as_bytes, &function, &descending)) return NULL;
    return wrap_child(self, vk_plan_sort(node_of(self), function, descending), NULL);
}

typedef struct node_list {
    PyObject *first;
    VK_VEC(vk_node *) nodes;
} node_list;

static int as_nodes(PyObject *list, void *out)
{
    node_list *parents = out;
    Py_ssize_t count = PyList_Size(list);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *item = PyList_GetItem(list, i);
        VK_ASSERT(Py_IS_TYPE(item, vk_py_node_type));
        VK_PUSH(&parents->nodes, node_of(item));
    }
    parents->first = PyList_GetItem(list, 0);
    return parents->first != NULL;
}

static PyObject *unite(PyObject *module, PyObject *args)
{
    (void)module;
    node_list parents = {0};
    int merged;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&p", as_nodes, &parents, &merged)) {
        vk_error err;
        uint32_t count = (uint32_t)parents.nodes.count;
        vk_node *child = merged ? vk_plan_merge(parents.nodes.items, count)
                                : vk_plan_union(parents.nodes.items, count, &err);
        result = wrap_child(parents.first, child, &err);
    }
    VK_VEC_FREE(&parents.nodes);
    return result;
}

static PyObject *group(PyObject *module, PyObject *args)
{
    (void)module;
    node_list parents = {0};
    int grouping;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&i", as_nodes, &parents, &grouping)) {
        vk_node *child =
            vk_plan_group(parents.nodes.items, (uint32_t)parents.nodes.count, grouping);
        result = wrap_child(parents.first, child, NULL);
    }
    VK_VEC_FREE(&parents.nodes);
    return result;
}

static PyObject *partitions(PyObject *self, PyObject *unused)
{
    (void)unused;
    return PyLong_FromUnsignedLong(node_of(self)->shape.partitions);
}

static PyObject *introduce(PyObject *self, PyObject *args)
{
    vk_node *node = node_of(self);
    long long id;
    char *call_site = NULL;
    if (!PyArg_ParseTuple(args, "LO&", &id, vk_py_as_text, &call_site)) return NULL;
    if (id >= 0) node->shape.id = (uint32_t)id;
    free(node->call_site);
    node->call_site = call_site;
    return PyLong_FromUnsignedLong(node->shape.id);
}

typedef struct labels {
    vk_node *node;
    char *name;
    unsigned profile;
} labels;

static void apply_labels(void *user)
{
    const labels *wanted = user;
    free(wanted->node->name);
    wanted->node->name = wanted->name;
    wanted->node->shape.profile = wanted->profile;
}

static PyObject *label(PyObject *self, PyObject *args)
{
    labels wanted = {.node = node_of(self)};
    if (!PyArg_ParseTuple(args, "IO&", &wanted.profile, vk_py_as_text, &wanted.name)) return NULL;
    VK_PY_UNLOCKED(vk_driver_call(driver_of(self), apply_labels, &wanted));
    Py_RETURN_NONE;
}

static PyObject *persist(PyObject *self, PyObject *args)
{
    int memory, disk;
    unsigned char replication;
    if (!PyArg_ParseTuple(args, "ppb", &memory, &disk, &replication)) return NULL;
    vk_storage_level level = {.memory = memory, .disk = disk, .replication = replication};
    VK_PY_UNLOCKED(vk_driver_persist(driver_of(self), node_of(self), level));
    Py_RETURN_NONE;
}

static PyObject *checkpoint(PyObject *self, PyObject *folder_or_none)
{
    char *folder = NULL;
    if (!vk_py_as_text(folder_or_none, &folder)) return NULL;
    VK_PY_UNLOCKED(vk_driver_checkpoint(driver_of(self), node_of(self), folder));
    free(folder);
    Py_RETURN_NONE;
}

static PyObject *checkpoint_state(PyObject *self, PyObject *unused)
{
    (void)unused;
    char *path = NULL;
    bool done;
    VK_PY_UNLOCKED(done = vk_driver_is_checkpointed(driver_of(self), node_of(self), &path));
    PyObject *state = Py_BuildValue("NN", PyBool_FromLong(done), vk_py_text(path));
    free(path);
    return state;
}

bool vk_py_add_nodes(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"union", unite, METH_VARARGS},
        {"group", group, METH_VARARGS},
        {0},
    };
    static PyMethodDef methods[] = {
        {"chain", chain, METH_VARARGS},
        {"coalesce", coalesce, METH_VARARGS},
        {"prefer", prefer, METH_O},
        {"zip", zip, METH_VARARGS},
        {"cartesian", cartesian, METH_VARARGS},
        {"shuffle", shuffle, METH_VARARGS},
        {"combine", combine, METH_VARARGS},
        {"sort", sort, METH_VARARGS},
        {"partitions", partitions, METH_NOARGS},
        {"introduce", introduce, METH_VARARGS},
        {"label", label, METH_VARARGS},
        {"persist", persist, METH_VARARGS},
        {"checkpoint", checkpoint, METH_O},
        {"checkpoint_state", checkpoint_state, METH_NOARGS},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {"vonk._core.Node", sizeof(vk_py_node), .slots = slots};
    vk_py_node_type = vk_py_add_type(module, &spec);
    return vk_py_node_type && PyModule_AddFunctions(module, functions) == 0;
}
