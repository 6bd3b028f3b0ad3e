/* The parts of the extension vonk._core, whose Python side is described in vonk/_core.pyi.
 * Everything needs the GIL. The package checks users' arguments before they get here. */
#pragma once

#include "convert.h"

#include "driver/driver.h"
#include "fs/fs.h"

typedef struct vk_py_driver {
    PyObject ob_base;
    vk_driver *driver;
    PyObject *event_receiver; /* May be NULL. */
} vk_py_driver;

/* Holds its driver, which must outlive it. */
typedef struct vk_py_node {
    PyObject ob_base;
    vk_py_driver *owner;
    vk_node *node;
} vk_py_node;

extern PyTypeObject *vk_py_driver_type, *vk_py_node_type;

static inline vk_driver *vk_py_driver_of(PyObject *object)
{
    return ((vk_py_driver *)object)->driver;
}

/* Takes `node`. */
PyObject *vk_py_wrap_node(vk_py_driver *owner, vk_node *node);

/* vk_py_as_conf, but in a task the executor's settings, with their credentials, lie beneath. */
int vk_py_as_storage_conf(PyObject *dict, void *conf);
PyObject *vk_py_file_version(const vk_file_info *file); /* As bytes. */

/* A list of (name, address). */
PyObject *vk_py_resource_list(const vk_task_resource *held, size_t count);

/* Each adds its types and functions to the module. */
bool vk_py_add_driver(PyObject *module);
bool vk_py_add_nodes(PyObject *module);
bool vk_py_add_sources(PyObject *module);
bool vk_py_add_jobs(PyObject *module);
bool vk_py_add_status(PyObject *module);
bool vk_py_add_storage(PyObject *module);
bool vk_py_add_runner(PyObject *module);
bool vk_py_add_loops(PyObject *module);
bool vk_py_add_columns(PyObject *module);
bool vk_py_add_file_streams(PyObject *module);
