#include "executor/storage/files.h"

#include "base/io/file.h"
#include "base/os/work.h"
#include "executor/state.h"
#include "fs/archive.h"

#include <sys/stat.h>
#include <unistd.h>

typedef struct vk_executor_file {
    vk_executor *executor;
    char *name, *unpack;
    uint32_t mode;
    bool is_code;
    vk_error *failure; /* Of its fetch, while it is sought as an archive. */
} vk_executor_file;

typedef struct unpacking {
    vk_executor *executor;
    char *archive, *folder;
    bool ok;
    vk_error err;
} unpacking;

static void finish_file(vk_executor *self, const vk_error *failure)
{
    if (failure) {
        vk_error why = *failure;
        vk_error_wrap(&why, "cannot get an added file");
        vk_executor_fail(self, &why);
    } else if (!--self->files.missing) {
        vk_startup_advance(self);
    }
}

static void unpack(void *user)
{
    unpacking *job = user;
    unlink(job->folder); /* It may have been added as a plain file before. */
    job->ok = vk_archive_unpack(job->archive, job->folder, &job->err);
    unlink(job->archive);
}

static void on_unpacked(void *user)
{
    unpacking *job = user;
    finish_file(job->executor, job->ok ? NULL : &job->err);
    vk_executor_release(job->executor);
    free(job->archive);
    free(job->folder);
    free(job);
}

static char *path_of(const vk_executor_file *file)
{
    return vk_format("%s/%s", file->executor->files.folder, file->name);
}

static void fetch_as(vk_executor_file *file, const char *name, const char *to_path,
                     vk_fetch_handler *on_done)
{
    vk_executor *self = file->executor;
    char *source = vk_format(VK_FILES_FOLDER "/%s", name);
    vk_fetch_file(self->store.fetcher, vk_executor_driver_location(self), source, to_path, on_done,
                  file);
    free(source);
}

static void on_archive_sought(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    vk_executor_file *file = user;
    finish_file(file->executor, failure ? file->failure : NULL);
}

static void on_file_fetched(void *user, const vk_error *failure, vk_bytes data)
{
    (void)data;
    vk_executor_file *file = user;
    vk_executor *self = file->executor;
    /* A file that has since been added as an archive is gone, and its folder will follow. */
    if (failure && failure->code == VK_FETCH && !*file->unpack && !self->life.stopping) {
        file->failure = vk_memdup(failure, sizeof *failure);
        fetch_as(file, vk_archive_name(file->name).text, NULL, on_archive_sought);
        return;
    }
    char *path = path_of(file);
    if (failure || !*file->unpack) {
        if (!failure) chmod(path, file->mode & 0777);
        free(path);
        finish_file(self, failure);
        return;
    }
    unpacking *job = VK_NEW(unpacking);
    *job = (unpacking){.executor = self,
                       .archive = path,
                       .folder = vk_format("%s/%s", self->files.folder, file->unpack)};
    vk_executor_hold(self);
    vk_work_start(self->loop, unpack, on_unpacked, job);
}

static bool fetch(vk_executor_file *file, vk_error *err)
{
    vk_executor *self = file->executor;
    if (!vk_name_is_inside(file->name) || (*file->unpack && !vk_name_is_inside(file->unpack)))
        return vk_fail(err, VK_INVALID, "the added file %s would leave its folder", file->name);
    char *path = path_of(file);
    bool ok = true;
    if (S_ISDIR(file->mode)) {
        ok = vk_make_folders(path, 0700, err);
    } else {
        self->files.missing++;
        fetch_as(file, file->name, path, on_file_fetched);
    }
    free(path);
    return ok;
}

void vk_files_add(vk_executor *self, const vk_added_file *added)
{
    vk_executor_file *file = VK_NEW(vk_executor_file);
    *file = (vk_executor_file){self, vk_strdup(added->name), vk_strdup(added->unpack), added->mode,
                               added->is_code};
    VK_PUSH(&self->files.list, file);
    vk_error err;
    if (self->store.shares_driver_folder || !file->mode || fetch(file, &err))
        vk_startup_advance(self);
    else
        vk_executor_fail(self, &err);
}

void vk_files_tell(vk_runner *runner)
{
    const vk_executor *self = runner->executor;
    for (; runner->files_told < self->files.list.count; runner->files_told++) {
        const vk_executor_file *file = self->files.list.items[runner->files_told];
        if (file->is_code)
            vk_send(runner->tasks_channel, &(vk_message){VK_MSG_FILE, .file.name = file->name});
    }
}

void vk_files_free(vk_executor *self)
{
    VK_EACH (file, &self->files.list) {
        free((*file)->name);
        free((*file)->unpack);
        free((*file)->failure);
        free(*file);
    }
    VK_VEC_FREE(&self->files.list);
    free(self->files.folder);
}
