#include "cluster/standalone/uplink.h"

#include "base/log.h"
#include "base/text/text.h"

enum {
    FIRST_WAIT_MS = 5000,
    LONGEST_WAIT_MS = 40000,
    FIRST_PAUSE_MS = 25,
    LONGEST_PAUSE_MS = 1000,
    BEATS_PER_TIMEOUT = 4,
    CANDIDATE_LIMIT = 64,
    PARKED_LIMIT = 8,
};

typedef struct candidate {
    vk_uplink *uplink;
    char *address;
    vk_channel *channel;
    uint64_t dialled_ms;
    int64_t wait_ms; /* Grows for a master that takes connections but is too busy to answer. */
    bool stands_by;  /* It keeps the connection, and welcomes us again if it is elected. */
    bool incompatible;
} candidate;

struct vk_uplink {
    uv_timer_t timer; /* For the next round of seeking, or the next heartbeat. */
    const vk_access *access;
    const vk_uplink_handlers *handlers;
    void *user;
    VK_VEC(candidate *) candidates;
    vk_arena arena;

    candidate *leader;
    VK_VEC(vk_channel *) parked; /* To leaders that fell silent, the oldest first. */
    uint64_t instance;
    int unanswered_beats;

    int64_t patience_ms, later_patience_ms, pause_ms;
    uint64_t seeking_since_ms;
    bool has_linked, has_warned;
    vk_error last_failure;
};

static void hang_up(candidate *master)
{
    vk_channel_abort(master->channel);
    master->channel = NULL;
    master->stands_by = false;
}

static void give_up(vk_uplink *uplink)
{
    uv_timer_stop(&uplink->timer);
    VK_EACH (master, &uplink->candidates) hang_up(*master);
    uplink->handlers->on_failed(uplink->user, &uplink->last_failure);
}

static void note_failure(candidate *master, const vk_error *why)
{
    vk_uplink *uplink = master->uplink;
    uplink->last_failure = *why;
    vk_access_advise(uplink->access, &uplink->last_failure);
    master->incompatible =
        why->code == VK_DENIED || why->code == VK_UNSUPPORTED || why->code == VK_CORRUPT;
    if (why->code == VK_TIMEOUT && strstr(why->message, "handshake"))
        master->wait_ms = VK_MIN(2 * master->wait_ms, LONGEST_WAIT_MS);
    if (!master->stands_by) hang_up(master);
    if (uplink->leader) return;

    bool hopeless = !uplink->has_linked;
    VK_EACH (each, &uplink->candidates) hopeless &= (*each)->incompatible;
    if (hopeless) give_up(uplink);
}

static void dial_the_rest(vk_uplink *uplink);

static void ignore_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)user, (void)channel, (void)type, (void)payload;
}

static void drop_parked(vk_uplink *uplink, size_t index)
{
    vk_channel_abort(uplink->parked.items[index]);
    VK_REMOVE(&uplink->parked, index);
}

static void on_parked_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)why;
    vk_uplink *uplink = user;
    size_t index = 0;
    while (uplink->parked.items[index] != channel) index++;
    drop_parked(uplink, index);
}

/* A master that was only held up would take a closed connection for our end, and kill what runs.
 * It closes this one itself once we have registered over another, and may be held up again before
 * it has read that registration. */
static void park_leader(vk_uplink *uplink)
{
    static const vk_channel_handlers handlers = {ignore_frame, on_parked_end};
    if (uplink->parked.count == PARKED_LIMIT) drop_parked(uplink, 0);
    VK_PUSH(&uplink->parked, uplink->leader->channel);
    vk_channel_start(uplink->leader->channel, &handlers, uplink);
    uplink->leader->channel = NULL;
}

/* Counting beats rather than time means that a pause of this process is not held against the
 * master. */
static void on_beat_due(uv_timer_t *timer)
{
    vk_uplink *uplink = timer->data;
    if (++uplink->unanswered_beats == BEATS_PER_TIMEOUT) {
        park_leader(uplink);
        vk_uplink_restart(uplink, "it does not answer heartbeats");
        return;
    }
    vk_cluster_send(uplink->leader->channel, &(vk_cluster_message){VK_CLUSTER_BEAT});
    dial_the_rest(uplink);
}

static void on_welcome(candidate *master, const vk_greeting *greeting)
{
    vk_uplink *uplink = master->uplink;
    vk_error why;
    if (!vk_greeting_check(greeting, master->address, &why)) {
        note_failure(master, &why);
        return;
    }
    if (greeting->status == VK_MASTER_STANDBY) {
        vk_fail(&why, VK_IO, "the master at %s is on STANDBY", master->address);
        master->stands_by = true;
        note_failure(master, &why);
        return;
    }
    /* One that has led all along is either ours under another name, or another cluster's. */
    bool ours_answers = uplink->unanswered_beats < 2 || greeting->instance == uplink->instance;
    if (uplink->leader && !master->stands_by && ours_answers) {
        hang_up(master);
        return;
    }
    if (uplink->leader) vk_uplink_restart(uplink, "another master leads now");
    master->stands_by = false;
    master->wait_ms = FIRST_WAIT_MS;
    uplink->leader = master;
    uplink->instance = greeting->instance;
    uplink->unanswered_beats = 0;
    uplink->has_linked = true;
    uint64_t interval_ms = (uint64_t)VK_MAX(greeting->timeout_ms / BEATS_PER_TIMEOUT, 1);
    uv_timer_start(&uplink->timer, on_beat_due, interval_ms, interval_ms);
    uplink->handlers->on_linked(uplink->user);
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    candidate *master = user;
    master->stands_by = false;
    if (master == master->uplink->leader)
        vk_uplink_restart(master->uplink, why->message);
    else
        note_failure(master, why);
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    candidate *master = user;
    vk_uplink *uplink = master->uplink;
    vk_cluster_message message;
    vk_error err;
    vk_arena_reset(&uplink->arena);
    if (!vk_cluster_decode(type, payload, &uplink->arena, &message, &err)) {
        on_end(master, channel, &err);
    } else if (master == uplink->leader) {
        uplink->unanswered_beats = 0;
        if (message.type != VK_CLUSTER_BEAT) uplink->handlers->on_message(uplink->user, &message);
    } else if (message.type == VK_CLUSTER_WELCOME) {
        on_welcome(master, &message.greeting);
    }
}

static void dial(candidate *master)
{
    static const vk_channel_handlers handlers = {on_frame, on_end};
    uv_loop_t *loop = master->uplink->timer.loop;
    master->dialled_ms = uv_now(loop);
    master->channel =
        vk_channel_connect(loop, master->address, &master->uplink->access->key, master->wait_ms);
    vk_channel_start(master->channel, &handlers, master);
    vk_cluster_message hello = vk_cluster_hello();
    vk_cluster_send(master->channel, &hello);
}

static void dial_the_rest(vk_uplink *uplink)
{
    VK_EACH (master, &uplink->candidates)
        if (!(*master)->channel) dial(*master);
}

static void seek(uv_timer_t *timer)
{
    vk_uplink *uplink = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    if (uplink->patience_ms && (int64_t)(now_ms - uplink->seeking_since_ms) > uplink->patience_ms) {
        vk_error_wrap(&uplink->last_failure, "no master took us within %s",
                      vk_show_time(uplink->patience_ms).text);
        give_up(uplink);
        return;
    }
    if (!uplink->has_warned && uplink->pause_ms > LONGEST_PAUSE_MS / 2) {
        uplink->has_warned = true;
        vk_log(VK_LOG_WARN, "still seeking a master: %s", uplink->last_failure.message);
    }
    VK_EACH (master, &uplink->candidates)
        if ((int64_t)(now_ms - (*master)->dialled_ms) > LONGEST_WAIT_MS) hang_up(*master);
    dial_the_rest(uplink);
    uv_timer_start(timer, seek, (uint64_t)uplink->pause_ms, 0);
    uplink->pause_ms = VK_MIN(uplink->pause_ms * 3 / 2, LONGEST_PAUSE_MS);
}

static void start_seeking(vk_uplink *uplink, int64_t patience_ms, uint64_t delay_ms)
{
    uplink->patience_ms = patience_ms;
    uplink->pause_ms = FIRST_PAUSE_MS;
    uplink->has_warned = false;
    uplink->seeking_since_ms = uv_now(uplink->timer.loop);
    vk_fail(&uplink->last_failure, VK_TIMEOUT, "%s does not answer",
            uplink->candidates.items[0]->address);
    uv_timer_start(&uplink->timer, seek, delay_ms, 0);
}

void vk_uplink_restart(vk_uplink *uplink, const char *reason)
{
    vk_log(VK_LOG_WARN, "lost the master at %s, and seeking again: %s", uplink->leader->address,
           reason);
    hang_up(uplink->leader);
    uplink->leader = NULL;
    start_seeking(uplink, uplink->later_patience_ms, FIRST_PAUSE_MS);
}

static void add_candidate(vk_uplink *uplink, const char *address)
{
    VK_EACH (master, &uplink->candidates)
        if (strcmp((*master)->address, address) == 0) return;
    if (uplink->candidates.count == CANDIDATE_LIMIT) return;
    candidate *master = VK_NEW(candidate);
    *master = (candidate){uplink, vk_strdup(address), .wait_ms = FIRST_WAIT_MS};
    VK_PUSH(&uplink->candidates, master);
}

void vk_uplink_follow(vk_uplink *uplink, const vk_greeting *leader)
{
    if (uplink->leader && uplink->instance == leader->instance) return;
    add_candidate(uplink, leader->address);
    if (uplink->leader)
        vk_uplink_restart(uplink, "another master leads now");
    else
        start_seeking(uplink, uplink->later_patience_ms, 0);
}

vk_uplink *vk_uplink_open(uv_loop_t *loop, const vk_access *access, int64_t first_patience_ms,
                          int64_t later_patience_ms, const vk_uplink_handlers *handlers, void *user)
{
    vk_uplink *uplink = VK_NEW(vk_uplink);
    uplink->access = access;
    uplink->handlers = handlers;
    uplink->user = user;
    uplink->later_patience_ms = later_patience_ms;
    VK_EACH (address, &access->masters) add_candidate(uplink, *address);
    uv_timer_init(loop, &uplink->timer);
    uplink->timer.data = uplink;
    uv_update_time(loop);
    start_seeking(uplink, first_patience_ms, 0);
    return uplink;
}

static void on_closed(uv_handle_t *timer)
{
    vk_uplink *uplink = timer->data;
    VK_EACH (master, &uplink->candidates) {
        free((*master)->address);
        free(*master);
    }
    VK_VEC_FREE(&uplink->candidates);
    vk_arena_free(&uplink->arena);
    free(uplink);
}

void vk_uplink_close(vk_uplink *uplink)
{
    if (!uplink) return;
    VK_EACH (master, &uplink->candidates) hang_up(*master);
    VK_EACH (channel, &uplink->parked) vk_channel_abort(*channel);
    VK_VEC_FREE(&uplink->parked);
    uv_close((uv_handle_t *)&uplink->timer, on_closed);
}

vk_channel *vk_uplink_channel(const vk_uplink *uplink)
{
    return uplink && uplink->leader ? uplink->leader->channel : NULL;
}

char *vk_uplink_url(const vk_uplink *uplink)
{
    vk_buf url = {0};
    VK_EACH (master, &uplink->candidates)
        vk_buf_printf(&url, "%s%s", url.size ? "," : "spark://", (*master)->address);
    return vk_buf_take_text(&url);
}
