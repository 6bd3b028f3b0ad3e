/* The driver's files on an executor: added files, which all come before the next task starts, and
 * broadcasts, which come when a task asks. Where the driver's folder is in reach, nothing moves. */
#include "executor/state.h"

#include "base/file.h"
#include "base/work.h"
#include "fs/archive.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static vk_place driver_place(const vk_executor *self)
{
    return (vk_place){self->options.driver_address, self->welcome.folder};
}

/* Added files */

typedef struct unpacking {
    vk_executor *executor;
    char *archive, *folder;
    bool ok;
    vk_error err;
} unpacking;

static void settle_file(vk_executor *self, const vk_error *failure)
{
    if (failure) {
        vk_error why = *failure;
        vk_error_wrap(&why, "cannot get an added file");
        vk_executor_fail(self, &why);
    } else if (!--self->files_missing) {
        vk_executor_advance(self);
    }
}

static void unpack(void *user)
{
    unpacking *job = user;
    job->ok = vk_archive_unpack(job->archive, job->folder, &job->err);
    unlink(job->archive);
}

static void on_unpacked(void *user)
{
    unpacking *job = user;
    settle_file(job->executor, job->ok ? NULL : &job->err);
    vk_executor_release(job->executor);
    free(job->archive);
    free(job->folder);
    free(job);
}

static char *path_of(const vk_held_file *file)
{
    return vk_format("%s/%s", file->executor->files_folder, file->name);
}

static void on_file_fetched(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    vk_held_file *file = user;
    vk_executor *self = file->executor;
    char *path = path_of(file);
    if (failure || !*file->unpack) {
        if (!failure) chmod(path, file->mode & 0777);
        free(path);
        settle_file(self, failure);
        return;
    }
    unpacking *job = VK_NEW(unpacking);
    *job = (unpacking){.executor = self,
                       .archive = path,
                       .folder = vk_format("%s/%s", self->files_folder, file->unpack)};
    vk_executor_hold(self);
    vk_work_start(self->loop, unpack, on_unpacked, job);
}

static bool bring(vk_held_file *file, vk_error *err)
{
    vk_executor *self = file->executor;
    if (!vk_name_is_inside(file->name) || (*file->unpack && !vk_name_is_inside(file->unpack)))
        return vk_fail(err, VK_INVALID, "the added file %s would leave its folder", file->name);
    char *path = path_of(file);
    bool ok = true;
    if (S_ISDIR(file->mode)) {
        ok = vk_make_folders(path, 0700, err);
    } else {
        char *name = vk_format(VK_FILES_FOLDER "/%s", file->name);
        self->files_missing++;
        vk_fetch_file(self->fetcher, driver_place(self), name, path, on_file_fetched, file);
        free(name);
    }
    free(path);
    return ok;
}

void vk_files_add(vk_executor *self, const vk_added_file *added)
{
    vk_held_file *file = VK_NEW(vk_held_file);
    *file = (vk_held_file){self, vk_strdup(added->name), vk_strdup(added->unpack), added->mode,
                           added->is_code};
    VK_PUSH(&self->files, file);
    vk_error err;
    if (self->shares_driver_folder || !file->mode || bring(file, &err))
        vk_executor_advance(self);
    else
        vk_executor_fail(self, &err);
}

void vk_files_tell(vk_runner *runner)
{
    const vk_executor *self = runner->executor;
    for (; runner->files_told < self->files.count; runner->files_told++) {
        const vk_held_file *file = self->files.items[runner->files_told];
        if (file->is_code)
            vk_send(runner->tasks_channel, &(vk_message){VK_MSG_FILE, .file.name = file->name});
    }
}

/* Broadcasts */

typedef struct broadcast {
    vk_executor *executor;
    uint64_t id;
    bool arrived, dropped;
    VK_VEC(vk_open_call *) waiting;
} broadcast;

/* This executor's copy may be dropped before the task has opened it, so the runner gets a link of
 * its own, which it removes between tasks. A file system without links gets by without. */
static char *lend_copy(const vk_open_call *call)
{
    vk_file_name name = vk_broadcast_name(call->request.first);
    char *copy = vk_executor_path(call->executor, name);
    char *lent = vk_format("%s/%s", call->runner->scratch, name.text);
    bool linked = link(copy, lent) == 0 || errno == EEXIST;
    free(linked ? copy : lent);
    return linked ? lent : copy;
}

static void answer_with_path(vk_open_call *call, const vk_error *failure)
{
    const vk_executor *self = call->executor;
    if (!call->runner) return;
    char *path = self->shares_driver_folder ? vk_format("%s/%s", self->welcome.folder,
                                                        vk_broadcast_name(call->request.first).text)
                                            : lend_copy(call);
    vk_error err;
    if (failure || access(path, R_OK) != 0) {
        vk_fail(&err, VK_NOT_FOUND, "broadcast %" PRIu64 " was destroyed, or is out of reach%s%s",
                call->request.first, failure ? ": " : "", failure ? failure->message : "");
        vk_call_answer(call, &err, (vk_bytes){0});
    } else {
        vk_call_answer(call, NULL, vk_bytes_of(path));
    }
    free(path);
}

static void on_broadcast_fetched(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    broadcast *fetched = user;
    vk_executor *self = fetched->executor;
    VK_EACH (call, &fetched->waiting) {
        answer_with_path(*call, failure);
        vk_call_release(*call);
    }
    VK_VEC_FREE(&fetched->waiting);
    fetched->arrived = true;
    if (failure || fetched->dropped) vk_files_drop_broadcast(self, fetched->id);
}

void vk_files_find_broadcast(vk_open_call *call)
{
    vk_executor *self = call->executor;
    uint64_t id = call->request.first;
    broadcast *known = vk_map_get(&self->broadcasts, id);
    if (self->shares_driver_folder || (known && known->arrived)) {
        answer_with_path(call, NULL);
        return;
    }
    if (!known) {
        known = VK_NEW(broadcast);
        *known = (broadcast){self, id};
        vk_map_put(&self->broadcasts, id, known);
        vk_file_name name = vk_broadcast_name(id);
        char *path = vk_executor_path(self, name);
        vk_fetch_file(self->fetcher, driver_place(self), name.text, path, on_broadcast_fetched,
                      known);
        free(path);
    }
    known->dropped = false;
    VK_PUSH(&known->waiting, vk_call_hold(call));
}

void vk_files_drop_broadcast(vk_executor *self, uint64_t id)
{
    VK_EACH (each, &self->runners) vk_send_id((*each)->tasks_channel, VK_MSG_DROP_BROADCAST, id);
    broadcast *known = vk_map_get(&self->broadcasts, id);
    if (!known) return;
    known->dropped = true;
    if (!known->arrived) return;
    vk_executor_remove_file(self, vk_broadcast_name(id));
    free(vk_map_remove(&self->broadcasts, id));
}

void vk_files_free(vk_executor *self)
{
    VK_EACH (file, &self->files) {
        free((*file)->name);
        free((*file)->unpack);
        free(*file);
    }
    VK_VEC_FREE(&self->files);
    VK_MAP_EACH (slot, &self->broadcasts) free(slot->value);
    vk_map_free(&self->broadcasts);
    free(self->files_folder);
}
