#include "driver/context.h"

#include "base/os/work.h"
#include "fs/fs.h"

typedef enum mark_state { WANTED, WRITING, DONE } mark_state;

typedef struct mark {
    mark_state state;
    char *folder;               /* The node's own; NULL for a local checkpoint. */
    vk_storage_level own_level; /* What the user asked for. */
} mark;

static mark *mark_of(const vk_driver *driver, const vk_node *node)
{
    return vk_map_get(&driver->checkpoints.marks, node->shape.id);
}

vk_storage_level vk_checkpoint_level(vk_driver *driver, const vk_node *node, vk_storage_level level)
{
    mark *marked = mark_of(driver, node);
    if (!marked) return level;
    marked->own_level = level;
    bool persists = level.memory || level.disk;
    if (marked->state == DONE && (marked->folder || !persists)) return level;
    /* Blocks that may be the only copy must not be evicted. */
    return (vk_storage_level){level.memory || !persists, true, VK_MAX(level.replication, 1)};
}

/* Marking */

typedef struct marking {
    vk_node *node;
    const char *folder;
} marking;

static void add_mark(vk_driver *driver, void *user)
{
    const marking *order = user;
    vk_node *node = order->node;
    mark *marked = mark_of(driver, node);
    if (marked && (marked->state != WANTED || order->folder)) return;
    if (!marked) {
        marked = VK_NEW(mark);
        marked->own_level = node->level;
        vk_map_put(&driver->checkpoints.marks, node->shape.id, marked);
        driver->checkpoints.unwritten++;
    }
    free(marked->folder);
    marked->folder = order->folder ? vk_format("%s/rdd-%u", order->folder, node->shape.id) : NULL;
    vk_blocks_set_level(driver, node, vk_checkpoint_level(driver, node, marked->own_level));
}

void vk_driver_checkpoint(vk_driver *driver, vk_node *node, const char *folder)
{
    vk_error ignored; /* A bad folder is reported when it is written to. */
    char *qualified = folder ? vk_fs_qualify_data(&driver->app.conf, folder, &ignored) : NULL;
    vk_engine_run(driver, add_mark, &(marking){node, qualified ? qualified : folder});
    free(qualified);
}

typedef struct inquiry {
    vk_driver *driver;
    const vk_node *node;
    bool done;
    char *folder;
} inquiry;

static void inquire(void *user)
{
    inquiry *query = user;
    const mark *marked = mark_of(query->driver, query->node);
    query->done = marked && marked->state == DONE;
    if (query->done) query->folder = vk_strdup(marked->folder);
}

bool vk_driver_is_checkpointed(vk_driver *driver, const vk_node *node, char **path)
{
    inquiry query = {driver, node};
    vk_driver_call(driver, inquire, &query);
    if (path)
        *path = query.folder;
    else
        free(query.folder);
    return query.done;
}

/* Writing */

/* Leaves ancestors last, so that they are taken first. */
static void seek_marks(vk_job *job)
{
    vk_driver *driver = job->driver;
    bool all = vk_conf_bool(&driver->app.given, VK_SET_CHECKPOINT_ANCESTORS);
    vk_map seen = {0};
    VK_VEC(vk_node *) waiting = {0};
    for (vk_node *node = job->request.node; node; node = waiting.count ? VK_POP(&waiting) : NULL) {
        const mark *marked = mark_of(driver, node);
        if (marked && marked->state == WANTED) VK_PUSH(&job->marked, vk_node_hold(node));
        for (uint32_t i = 0; i < node->shape.parent_count && (!marked || all); i++)
            if (!vk_map_put(&seen, node->shape.parents[i]->id, node))
                VK_PUSH(&waiting, vk_node_parent(node, i));
    }
    VK_VEC_FREE(&waiting);
    vk_map_free(&seen);
}

static void cut_lineage(vk_driver *driver, vk_node *node)
{
    mark *marked = mark_of(driver, node);
    marked->state = DONE;
    driver->checkpoints.unwritten--;
    VK_PUSH(&driver->checkpoints.old_lineages,
            (vk_old_lineage){vk_node_checkpoint(node, marked->folder), driver->jobs.next_arrival});
    if (marked->folder) vk_blocks_set_level(driver, node, marked->own_level);
}

static vk_job *new_child(vk_job *parent, vk_job_request *request)
{
    request->properties = &parent->properties;
    vk_job *child = vk_job_new(parent->driver, request);
    child->id = atomic_fetch_add(&parent->driver->jobs.next_id, 1);
    child->parent = parent;
    parent->child = child;
    mark_of(parent->driver, request->node)->state = WRITING;
    return child;
}

static void prepare_output(void *user)
{
    vk_job *child = user;
    vk_output_spec spec = {VK_OUTPUT_TEXT, child->checkpoint_folder, .codec = "none"};
    child->output = vk_output_begin(&child->output_conf, &spec, &child->work_error);
    if (child->output) child->work_error.code = VK_OK;
}

static void on_output_prepared(void *user)
{
    vk_job *child = user;
    if (child->output && child->driver->engine.stopping)
        vk_fail(&child->work_error, VK_CANCELLED, "the context was stopped");
    if (child->work_error.code) {
        vk_error_wrap(&child->work_error, "cannot write a checkpoint");
        vk_job_set_failure(child, child->work_error.code, child->work_error.message);
    }
    vk_job_begin(child);
}

static void write_out(vk_job *job, vk_node *node, const char *folder)
{
    vk_job *child = new_child(job, &(vk_job_request){VK_JOB_COUNT, node});
    child->goal.kind = VK_GOAL_SAVE_RECORDS;
    child->checkpoint_folder = folder;
    vk_job_settings(child, &child->output_conf);
    vk_work_start(&job->driver->engine.loop, prepare_output, on_output_prepared, child);
}

/* False if every partition is cached already. */
static bool fill_in(vk_job *job, vk_node *node)
{
    VK_VEC(uint32_t) missing = {0};
    const uint32_t *holders;
    for (uint32_t partition = 0; partition < node->shape.partitions; partition++)
        if (!vk_sched_block_holders(job->driver->sched, node->shape.id, partition, &holders))
            VK_PUSH(&missing, partition);
    if (!missing.count) return false;
    vk_job *child = new_child(
        job, &(vk_job_request){VK_JOB_COUNT, node, missing.items, (uint32_t)missing.count});
    VK_VEC_FREE(&missing);
    /* Not begun here: it could end, and its parent with it, before the caller is done. */
    VK_ASSERT(vk_engine_post(job->driver, &child->call));
    return true;
}

bool vk_checkpoint_next(vk_job *job)
{
    vk_driver *driver = job->driver;
    bool may_write = !job->failure && !job->parent && !driver->engine.stopping;
    if (may_write && !job->marks_sought && driver->checkpoints.unwritten) seek_marks(job);
    job->marks_sought = true;

    bool started = false;
    while (!started && job->marked.count) {
        vk_node *node = VK_POP(&job->marked);
        const mark *marked = mark_of(driver, node);
        if (may_write && marked->state == WANTED) {
            if (marked->folder) write_out(job, node, marked->folder);
            started = marked->folder || fill_in(job, node);
            if (!started) cut_lineage(driver, node);
        }
        vk_node_release(node);
    }
    return started;
}

/* A task succeeds even if its partition found no room, and the lineage must then stay. */
static void check_local_copy(vk_job *child)
{
    const vk_node *node = child->request.node;
    if (child->failure || child->driver->engine.stopping || mark_of(child->driver, node)->folder)
        return;
    const uint32_t *holders;
    for (uint32_t partition = 0; partition < node->shape.partitions; partition++) {
        if (vk_sched_block_holders(child->driver->sched, node->shape.id, partition, &holders))
            continue;
        vk_error why;
        vk_fail(&why, VK_IO,
                "cannot make a local checkpoint of RDD %u: partition %u found no room in the "
                "scratch folder, or its executor was lost",
                node->shape.id, partition);
        vk_job_set_failure(child, why.code, why.message);
        return;
    }
}

void vk_checkpoint_conclude(vk_job *child)
{
    vk_job *parent = child->parent;
    check_local_copy(child);
    parent->child = NULL;
    if (child->failure) vk_job_set_failure(parent, child->code, child->failure);
    if (child->driver->engine.stopping) return; /* Other threads may be reading nodes by now. */
    if (child->failure)
        mark_of(child->driver, child->request.node)->state = WANTED;
    else
        cut_lineage(child->driver, child->request.node);
}

/* Freeing */

void vk_checkpoint_release_lineages(vk_driver *driver)
{
    const vk_job *oldest = VK_LIST_ITEM(driver->jobs.active.first, vk_job, link);
    while (driver->checkpoints.old_lineages.count &&
           (!oldest || oldest->arrival >= driver->checkpoints.old_lineages.items[0].next_arrival)) {
        vk_node_release(driver->checkpoints.old_lineages.items[0].node);
        VK_REMOVE(&driver->checkpoints.old_lineages, 0);
    }
}

static void free_mark(mark *marked)
{
    free(marked->folder);
    free(marked);
}

void vk_checkpoint_forget(vk_driver *driver, uint32_t dataset)
{
    mark *marked = vk_map_remove(&driver->checkpoints.marks, dataset);
    if (!marked) return;
    driver->checkpoints.unwritten -= marked->state != DONE;
    free_mark(marked);
}

void vk_checkpoint_free(vk_driver *driver)
{
    VK_MAP_EACH (slot, &driver->checkpoints.marks) free_mark(slot->value);
    vk_map_free(&driver->checkpoints.marks);
    VK_VEC_FREE(&driver->checkpoints.old_lineages);
}
