/* What a master saves (REC-1), under the keys "worker.ID", "app.ID" and "driver.ID". A record is
 * a version byte, the fields, and a checksum of both and of the key. Whatever workers and
 * applications repeat when they register again is left out. */
#include "sched/master/internal.h"

#include "base/text/text.h"

enum { RECORD_VERSION = 1 };

static uint64_t checksum(const char *key, vk_bytes fields)
{
    return vk_hash_bytes(fields) ^ vk_hash_bytes(vk_bytes_of(key));
}

static vk_buf new_record(void)
{
    vk_buf record = {0};
    vk_buf_put_u8(&record, RECORD_VERSION);
    return record;
}

static void save(vk_master *master, const char *kind, const char *id, vk_buf *record)
{
    const char *key = vk_master_text(master, "%s.%s", kind, id);
    vk_buf_put_u64(record, checksum(key, vk_buf_bytes(record)));
    vk_master_emit(master,
                   (vk_master_action){VK_MASTER_SAVE, .key = key, .record = vk_buf_bytes(record)});
    vk_buf_free(record);
}

void vk_master_erase(vk_master *master, const char *kind, const char *id)
{
    vk_master_emit(master, (vk_master_action){VK_MASTER_ERASE,
                                              .key = vk_master_text(master, "%s.%s", kind, id)});
}

void vk_master_save_worker(vk_master *master, const vk_master_worker *worker)
{
    vk_buf record = new_record();
    vk_buf_put_string(&record, worker->host);
    vk_buf_put_varint(&record, (uint64_t)worker->port);
    save(master, "worker", worker->id, &record);
}

static void restore_worker(vk_master *master, const char *id, vk_cursor *in)
{
    vk_master_worker *worker = VK_NEW(vk_master_worker);
    worker->id = vk_strdup(id);
    worker->host = vk_strdup(vk_read_string(in));
    worker->port = (int)vk_read_at_most(in, UINT16_MAX);
    vk_strmap_put(&master->workers, id, worker);
}

void vk_master_save_app(vk_master *master, const vk_master_app *app)
{
    vk_buf record = new_record();
    vk_buf_put_string(&record, app->name);
    vk_buf_put_string(&record, app->user);
    vk_buf_put_signed(&record, app->started_wall_ms);
    save(master, "app", app->id, &record);
}

static void restore_app(vk_master *master, const char *id, vk_cursor *in)
{
    vk_master_app *app = VK_NEW(vk_master_app);
    app->id = vk_strdup(id);
    app->name = vk_strdup(vk_read_string(in));
    app->user = vk_strdup(vk_read_string(in));
    app->started_wall_ms = vk_read_signed(in);
    vk_strmap_put(&master->apps, id, app);

    /* Ids sort in the order of registration. */
    vk_link *next = NULL;
    for (vk_link *link = master->active_apps.last; link; next = link, link = link->previous)
        if (strcmp(VK_LIST_ITEM(link, vk_master_app, link)->id, id) < 0) break;
    vk_list_insert(&master->active_apps, &app->link, next);
}

void vk_master_save_driver(vk_master *master, const vk_master_driver *driver)
{
    vk_buf record = new_record();
    vk_buf_put_string(&record, driver->name);
    vk_buf_put_string(&record, driver->program);
    vk_buf_put_varint(&record, driver->state);
    vk_amounts_encode(&driver->need, &record);
    vk_buf_put_u8(&record, driver->supervised);
    vk_buf_put_u8(&record, driver->kill_asked);
    vk_buf_put_bytes(&record, vk_buf_bytes(&driver->launch));
    vk_buf_put_u64(&record, driver->upload.id);
    vk_buf_put_u32(&record, driver->upload.pieces);
    vk_buf_put_varint(&record, (uint64_t)driver->order);
    vk_buf_put_signed(&record, driver->submitted_wall_ms);
    vk_buf_put_signed(&record, driver->started_wall_ms);
    vk_buf_put_string(&record, driver->worker_id);
    vk_buf_put_string(&record, driver->worker_address);
    vk_buf_put_string(&record, driver->error);
    vk_buf_put_string(&record, driver->successor);
    save(master, "driver", driver->id, &record);
}

static void restore_driver(vk_master *master, const char *id, vk_cursor *in)
{
    vk_master_driver *driver = VK_NEW(vk_master_driver);
    driver->id = vk_strdup(id);
    driver->name = vk_strdup(vk_read_string(in));
    driver->program = vk_strdup(vk_read_string(in));
    driver->state = (vk_run_state)vk_read_at_most(in, VK_STATE_LAST);
    vk_amounts_decode(&driver->need, in);
    driver->supervised = vk_read_u8(in);
    driver->kill_asked = vk_read_u8(in);
    vk_bytes launch = vk_read_bytes(in);
    vk_buf_put(&driver->launch, launch.data, launch.size);
    driver->upload.id = vk_read_u64(in);
    driver->upload.pieces = vk_read_u32(in);
    driver->order = (int64_t)vk_read_at_most(in, INT64_MAX / 2);
    driver->submitted_wall_ms = vk_read_signed(in);
    driver->started_wall_ms = vk_read_signed(in);
    driver->worker_id = vk_strdup(vk_read_optional_string(in));
    driver->worker_address = vk_strdup(vk_read_optional_string(in));
    driver->error = vk_strdup(vk_read_optional_string(in));
    driver->successor = vk_strdup(vk_read_optional_string(in));

    if (driver->state != VK_STATE_SUBMITTED && !vk_run_state_is_over(driver->state)) {
        driver->state = VK_STATE_UNKNOWN;
        if (!driver->worker_id) vk_cursor_fail(in);
    }
    master->next_order = VK_MAX(master->next_order, driver->order + 1);
    vk_strmap_put(&master->drivers, id, driver);
    vk_master_list_driver(master, driver);
}

bool vk_master_restore(vk_master *master, const char *key, vk_bytes record, vk_error *err)
{
    VK_ASSERT(master->status == VK_MASTER_STANDBY);
    vk_cursor whole = vk_cursor_over(record);
    vk_bytes fields = vk_read_raw(&whole, record.size - sizeof(uint64_t));
    if (vk_read_u64(&whole) != checksum(key, fields) || whole.failed)
        return vk_fail(err, VK_CORRUPT, "the record %s does not match its checksum", key);

    vk_cursor in = vk_cursor_over(fields);
    int version = vk_read_u8(&in);
    if (version != RECORD_VERSION)
        return vk_fail(err, VK_UNSUPPORTED, "the record %s has version %d, and this Vonk reads %d",
                       key, version, RECORD_VERSION);
    if (vk_starts_with(key, "worker."))
        restore_worker(master, strchr(key, '.') + 1, &in);
    else if (vk_starts_with(key, "app."))
        restore_app(master, strchr(key, '.') + 1, &in);
    else if (vk_starts_with(key, "driver."))
        restore_driver(master, strchr(key, '.') + 1, &in);
    else
        vk_cursor_fail(&in);
    return (!in.failed && !in.left) || vk_fail(err, VK_CORRUPT, "the record %s is malformed", key);
}
