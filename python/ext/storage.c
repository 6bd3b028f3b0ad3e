/* Users' files, as the driver's own code sees them: checkpoint folders, and Hadoop's FileSystem.
 * Each function takes settings and a path. A path with no scheme is on fs.defaultFS. */
#include "core.h"

#include "fs/fs.h"
#include "fs/hadoop_conf.h"

typedef struct request {
    vk_conf hadoop;
    char *path, *goal;
    vk_file_infos found;
} request;

typedef bool operation(request *self, vk_error *err);

int vk_py_as_storage_conf(PyObject *dict, void *conf)
{
    const vk_task_context *task = vk_runner_task();
    if (task) vk_conf_merge(conf, task->conf);
    return vk_py_as_conf(dict, conf);
}

PyObject *vk_py_file_version(const vk_file_info *file)
{
    vk_buf encoded = {0};
    vk_file_version_encode(&file->version, &encoded);
    PyObject *bytes = vk_py_bytes(vk_buf_bytes(&encoded));
    vk_buf_free(&encoded);
    return bytes;
}

static bool qualify(const vk_conf *hadoop, char **path, vk_error *err)
{
    char *whole = vk_fs_qualify_data(hadoop, *path, err);
    free(*path);
    *path = whole;
    return whole != NULL;
}

static PyObject *outcome_of(const request *self)
{
    PyObject *list = PyList_New(0);
    VK_EACH (file, &self->found) {
        if (!list) break;
        PyObject *row = Py_BuildValue("NLLNN", vk_py_text(file->path), (long long)file->size,
                                      (long long)file->modified_ms,
                                      PyBool_FromLong(file->is_folder), vk_py_file_version(file));
        if (!vk_py_append(list, row)) Py_CLEAR(list);
    }
    return Py_BuildValue("NN", vk_py_text(self->path), list);
}

static PyObject *perform(PyObject *args, operation *act)
{
    vk_conf conf = {0};
    request self = {0};
    PyObject *result = NULL;
    if (PyArg_ParseTuple(args, "O&O&|O&", vk_py_as_storage_conf, &conf, vk_py_as_text, &self.path,
                         vk_py_as_text, &self.goal)) {
        vk_error err;
        bool ok;
        VK_PY_UNLOCKED(ok = vk_hadoop_conf(&conf, &self.hadoop, &err) &&
                            qualify(&self.hadoop, &self.path, &err) && act(&self, &err));
        result = ok ? outcome_of(&self) : vk_py_raise(&err);
    }
    vk_file_infos_free(&self.found);
    free(self.goal);
    free(self.path);
    vk_conf_free(&self.hadoop);
    vk_conf_free(&conf);
    return result;
}

static bool stat_path(request *self, vk_error *err)
{
    vk_file_info info;
    if (!vk_fs_stat(&self->hadoop, self->path, &info, err)) return err->code == VK_NOT_FOUND;
    VK_PUSH(&self->found, info);
    return true;
}

static bool list_folder(request *self, vk_error *err)
{
    return vk_fs_list(&self->hadoop, self->path, &self->found, err);
}

static bool match_glob(request *self, vk_error *err)
{
    return vk_fs_glob(&self->hadoop, self->path, &self->found, err);
}

static bool make_folders(request *self, vk_error *err)
{
    return vk_fs_make_folders(&self->hadoop, self->path, err);
}

static bool delete_path(request *self, vk_error *err)
{
    return vk_fs_delete(&self->hadoop, self->path, err);
}

static bool rename_path(request *self, vk_error *err)
{
    return qualify(&self->hadoop, &self->goal, err) &&
           vk_fs_rename(&self->hadoop, self->path, self->goal, err);
}

static bool copy_file(request *self, vk_error *err)
{
    return qualify(&self->hadoop, &self->goal, err) &&
           vk_fs_copy(&self->hadoop, self->path, self->goal, err);
}

static bool only_qualify(request *self, vk_error *err)
{
    (void)self, (void)err;
    return true;
}

#define FUNCTION(name, act)                                 \
    static PyObject *name(PyObject *module, PyObject *args) \
    {                                                       \
        (void)module;                                       \
        return perform(args, act);                          \
    }
FUNCTION(fs_stat, stat_path)
FUNCTION(fs_list, list_folder)
FUNCTION(fs_glob, match_glob)
FUNCTION(fs_make_folders, make_folders)
FUNCTION(fs_delete, delete_path)
FUNCTION(fs_rename, rename_path)
FUNCTION(fs_copy, copy_file)
FUNCTION(fs_qualify, only_qualify)

bool vk_py_add_storage(PyObject *module)
{
    static PyMethodDef functions[] = {
        {"fs_stat", fs_stat, METH_VARARGS},
        {"fs_list", fs_list, METH_VARARGS},
        {"fs_glob", fs_glob, METH_VARARGS},
        {"fs_make_folders", fs_make_folders, METH_VARARGS},
        {"fs_delete", fs_delete, METH_VARARGS},
        {"fs_rename", fs_rename, METH_VARARGS},
        {"fs_copy", fs_copy, METH_VARARGS},
        {"fs_qualify", fs_qualify, METH_VARARGS},
        {0},
    };
    return PyModule_AddFunctions(module, functions) == 0;
}
