/* Builds the output in a hidden folder beside its final place, and renames it there:
 *
 *     .vonk-output-HASH/JOB/part-00000.ATTEMPT     written by attempts
 *     .vonk-output-HASH/JOB/ready/part-00000       chosen by the driver
 *
 * So even a killed driver leaves no output folder, and the next run can use the same name. HASH
 * stands for that name, which lets the run that succeeds remove what killed ones left. */
#include "fs/output/committer.h"

#include <inttypes.h>

static char *stage_of(const vk_output_job *job)
{
    char *home = job->merges ? vk_strdup(job->folder) : vk_path_parent(job->folder);
    char *name = vk_format(".vonk-output-%016" PRIx64 "/%016" PRIx64,
                           vk_hash_bytes(vk_bytes_of(vk_fs_name(job->folder))), job->id);
    char *stage = vk_fs_join(home, name);
    free(name);
    free(home);
    return stage;
}

static char *path_of(const vk_output_job *job, const vk_pending_part *part)
{
    char *stage = stage_of(job);
    char *path = vk_format("%s/%s.%" PRIu64, stage, vk_fs_name(part->name), part->attempt);
    free(stage);
    return path;
}

static char *ready_folder(const vk_output_job *job)
{
    if (job->merges) return vk_strdup(job->folder);
    char *stage = stage_of(job), *ready = vk_fs_join(stage, "ready");
    free(stage);
    return ready;
}

static bool begin(const vk_output_job *job, vk_error *err)
{
    char *folder = job->merges ? stage_of(job) : ready_folder(job);
    bool ok = vk_store_of(folder)->make_folders(job->conf, folder, VK_DEFAULT_MODE, err);
    free(folder);
    return ok;
}

/* It makes no folders, so an attempt that outlives its job leaves nothing behind. */
static vk_sink *open_part(const vk_output_job *job, vk_pending_part *part, vk_error *err)
{
    char *path = path_of(job, part);
    vk_sink *sink = vk_store_of(path)->create(job->conf, path, false, VK_DEFAULT_MODE, err);
    if (!sink && err->code == VK_NOT_FOUND)
        vk_error_wrap(err, "the job has ended, or this host does not share the driver's storage");
    free(path);
    return sink;
}

/* On a full disk, the next attempt needs the room. */
static void discard(const vk_output_job *job, const vk_pending_part *part)
{
    char *path = path_of(job, part);
    vk_error left_to_clean_up;
    vk_store_of(path)->remove(job->conf, path, false, &left_to_clean_up);
    free(path);
}

static bool commit(const vk_output_job *job, const vk_pending_part *parts, size_t count,
                   vk_error *err)
{
    const vk_store *store = vk_store_of(job->folder);
    char *ready = ready_folder(job);
    bool ok = vk_output_unmark_success(job, err);
    for (size_t i = 0; ok && i < count; i++) {
        char *from = path_of(job, &parts[i]), *to = vk_fs_join(ready, parts[i].name);
        char *folder = vk_path_parent(to);
        ok = (!strchr(parts[i].name, '/') ||
              store->make_folders(job->conf, folder, VK_DEFAULT_MODE, err)) &&
             store->rename(job->conf, from, to, err);
        free(folder);
        free(from);
        free(to);
    }
    ok = ok && vk_output_mark_success(job, ready, err) &&
         (job->merges || store->rename(job->conf, ready, job->folder, err));
    free(ready);
    return ok;
}

static bool clean_up(const vk_output_job *job, bool committed, vk_error *err)
{
    const vk_store *store = vk_store_of(job->folder);
    char *stage = stage_of(job), *all_jobs = vk_path_parent(stage);
    /* Once the folder exists, no other job that wants to make it can succeed. */
    const char *doomed = committed && !job->merges ? all_jobs : stage;
    bool ok = false;
    for (int tries = 0; !ok && tries < 3; tries++) /* Doomed attempts may still add files. */
        ok = store->remove(job->conf, doomed, true, err);
    vk_error still_in_use;
    if (doomed == stage) store->remove(job->conf, all_jobs, false, &still_in_use);
    free(all_jobs);
    free(stage);
    return ok;
}

const vk_committer vk_rename_committer = {begin, open_part, discard, commit, clean_up};
