/* The standalone cluster's parsers. The first byte picks one; messages also go on to a master,
 * which must survive whatever decodes. */
#include "cluster/standalone/rest.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(const vk_cluster_message *message, vk_arena *arena)
{
    vk_buf first = {0}, second = {0};
    vk_cluster_message again;
    vk_error err;
    vk_cluster_encode(message, &first);
    VK_ASSERT(vk_cluster_decode((uint8_t)message->type, vk_buf_bytes(&first), arena, &again, &err));
    vk_cluster_encode(&again, &second);
    VK_ASSERT(vk_bytes_equal(vk_buf_bytes(&first), vk_buf_bytes(&second)));
    vk_buf_free(&first);
    vk_buf_free(&second);
}

static vk_master_event event_for(const vk_cluster_message *message)
{
    const char *app = "app-0-0000";
    switch (message->type) {
    case VK_CLUSTER_REGISTER_WORKER: {
        vk_master_event event = {VK_MASTER_WORKER_REGISTERS, .id = message->id,
                                 .offer = message->offer};
        event.offer.total.cores %= 64; /* Each core may become an executor. */
        return event;
    }
    case VK_CLUSTER_REPORT:
        return (vk_master_event){VK_MASTER_WORKER_REPORTS, .id = "w", .report = message->report};
    case VK_CLUSTER_DECOMMISSION:
        return (vk_master_event){VK_MASTER_WORKER_DECOMMISSIONS, .id = "w"};
    case VK_CLUSTER_REGISTER_APP:
        return (vk_master_event){VK_MASTER_APP_REGISTERS, .id = message->id, .app = message->app};
    case VK_CLUSTER_DEMAND:
        return (vk_master_event){VK_MASTER_APP_DEMANDS, .id = app, .demand = message->demand};
    case VK_CLUSTER_KILL_EXECUTOR:
        return (vk_master_event){VK_MASTER_APP_KILLS_EXECUTOR, .id = app,
                                 .executor = message->number};
    case VK_CLUSTER_SUBMIT:
        return (vk_master_event){VK_MASTER_SUBMIT_DRIVER, .driver = message->driver};
    case VK_CLUSTER_KILL_DRIVER: return (vk_master_event){VK_MASTER_KILL_DRIVER, .id = message->id};
    case VK_CLUSTER_REFUSED:
        return (vk_master_event){VK_MASTER_WORKER_DISCONNECTS, .id = message->text};
    case VK_CLUSTER_APP_REMOVED: return (vk_master_event){VK_MASTER_APP_LEAVES, .id = app};
    default: return (vk_master_event){VK_MASTER_TICK};
    }
}

static void feed_messages(vk_cursor in)
{
    vk_master_config config = vk_master_config_from(&(vk_conf){0});
    vk_master *master = vk_master_new(&config, 1);
    vk_master_outcome outcome = {0};
    vk_master_event opening[] = {
        {VK_MASTER_ELECTED},
        {VK_MASTER_WORKER_REGISTERS, .stamp = "0", .id = "w", .offer = {"h", "", 1, {4, 4096}}},
        {VK_MASTER_APP_REGISTERS, .stamp = "0", .app = {"", ""}},
    };
    for (size_t i = 0; i < VK_COUNT(opening); i++) vk_master_step(master, &opening[i], &outcome);

    vk_arena arena = {0};
    for (int64_t now_ms = 0; in.left; now_ms += 10000) {
        uint8_t type = vk_read_u8(&in);
        vk_cluster_message message;
        vk_error err;
        if (!vk_cluster_decode(type, vk_read_bytes(&in), &arena, &message, &err)) continue;
        check_round_trip(&message, &arena);
        vk_master_event event = event_for(&message);
        event.now_ms = now_ms;
        event.stamp = "0";
        vk_master_step(master, &event, &outcome);
    }
    vk_arena_free(&arena);
    VK_VEC_FREE(&outcome.actions);
    vk_master_free(master);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size) return 0;
    vk_bytes rest = {data + 1, size - 1};
    vk_driver_plan plan = {0};
    vk_driver_request request;
    vk_strings unknown = {0};
    vk_buf text = {0};
    vk_error err;
    switch (data[0] % 8) {
    case 0: vk_executor_plan_decode(rest, &(vk_executor_plan){0}, &err); break;
    case 1: vk_upload_piece_decode(rest, &(vk_upload_piece){0}, &err); break;
    case 2:
        if (vk_driver_plan_decode(rest, &plan, &err))
            vk_driver_plan_request(&plan, &text, &request, &err);
        break;
    case 3:
        if (vk_rest_read_request(rest, &plan, &unknown, &err))
            vk_driver_plan_request(&plan, &text, &request, &err);
        break;
    case 4:
        vk_buf_put(&text, "/", 1);
        vk_buf_put(&text, rest.data, rest.size);
        if (vk_upload_name_check(vk_buf_text(&text) + 1, &err))
            VK_ASSERT(!strstr(vk_buf_text(&text), "/../") && !strstr(vk_buf_text(&text), "//"));
        break;
    default: feed_messages(vk_cursor_over(rest)); break;
    }
    vk_buf_free(&text);
    vk_strings_free(&unknown);
    vk_driver_plan_free(&plan);
    return 0;
}
