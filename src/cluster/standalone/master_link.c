#include "cluster/standalone/master_link.h"

#include "base/backoff.h"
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
    vk_master_link *link;
    char *address;
    vk_channel *channel;
    uint64_t dialled_ms;
    vk_backoff wait; /* Grows for a master that takes connections but is too busy to answer. */
    bool stands_by;  /* It keeps the connection, and welcomes us again if it is elected. */
    bool incompatible;
} candidate;

struct vk_master_link {
    uv_timer_t timer; /* For the next round of seeking, or the next heartbeat. */
    const vk_access *access;
    const vk_master_link_handlers *handlers;
    void *user;
    VK_VEC(candidate *) candidates;
    vk_arena arena;

    candidate *leader;
    VK_VEC(vk_channel *) parked; /* To leaders that fell silent, the oldest first. */
    uint64_t instance;
    int unanswered_beats;

    int64_t patience_ms, later_patience_ms;
    vk_backoff pause; /* Between rounds of seeking. */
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

static void give_up(vk_master_link *link)
{
    uv_timer_stop(&link->timer);
    VK_EACH (master, &link->candidates) hang_up(*master);
    link->handlers->on_failed(link->user, &link->last_failure);
}

static void note_failure(candidate *master, const vk_error *why)
{
    vk_master_link *link = master->link;
    link->last_failure = *why;
    vk_access_advise(link->access, &link->last_failure);
    master->incompatible =
        why->code == VK_DENIED || why->code == VK_UNSUPPORTED || why->code == VK_CORRUPT;
    if (why->code == VK_TIMEOUT && strstr(why->message, "handshake"))
        vk_backoff_next(&master->wait);
    if (!master->stands_by) hang_up(master);
    if (link->leader) return;

    bool all_incompatible = !link->has_linked;
    VK_EACH (each, &link->candidates) all_incompatible &= (*each)->incompatible;
    if (all_incompatible) give_up(link);
}

static void dial_the_rest(vk_master_link *link);

static void ignore_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)user, (void)channel, (void)type, (void)payload;
}

static void drop_parked(vk_master_link *link, size_t index)
{
    vk_channel_abort(link->parked.items[index]);
    VK_REMOVE(&link->parked, index);
}

static void on_parked_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)why;
    vk_master_link *link = user;
    size_t index = 0;
    while (link->parked.items[index] != channel) index++;
    drop_parked(link, index);
}

/* A master that was only held up would take a closed connection for our end, and kill what runs.
 * It closes this one itself once we have registered over another, and may be held up again before
 * it has read that registration. */
static void park_leader(vk_master_link *link)
{
    static const vk_channel_handlers handlers = {ignore_frame, on_parked_end};
    if (link->parked.count == PARKED_LIMIT) drop_parked(link, 0);
    VK_PUSH(&link->parked, link->leader->channel);
    vk_channel_start(link->leader->channel, &handlers, link);
    link->leader->channel = NULL;
}

/* Counting beats rather than time means that a pause of this process is not held against the
 * master. */
static void on_beat_due(uv_timer_t *timer)
{
    vk_master_link *link = timer->data;
    if (++link->unanswered_beats == BEATS_PER_TIMEOUT) {
        park_leader(link);
        vk_master_link_restart(link, "it does not answer heartbeats");
        return;
    }
    vk_cluster_send(link->leader->channel, &(vk_cluster_message){VK_CLUSTER_BEAT});
    dial_the_rest(link);
}

static void on_welcome(candidate *master, const vk_handshake *handshake)
{
    vk_master_link *link = master->link;
    vk_error why;
    if (!vk_handshake_check(handshake, master->address, &why)) {
        note_failure(master, &why);
        return;
    }
    if (handshake->status == VK_MASTER_STANDBY) {
        vk_fail(&why, VK_IO, "the master at %s is on STANDBY", master->address);
        master->stands_by = true;
        note_failure(master, &why);
        return;
    }
    /* One that has led all along is either ours under another name, or another cluster's. */
    bool ours_answers = link->unanswered_beats < 2 || handshake->instance == link->instance;
    if (link->leader && !master->stands_by && ours_answers) {
        hang_up(master);
        return;
    }
    if (link->leader) vk_master_link_restart(link, "another master leads now");
    master->stands_by = false;
    master->wait.tries = 0;
    link->leader = master;
    link->instance = handshake->instance;
    link->unanswered_beats = 0;
    link->has_linked = true;
    uint64_t interval_ms = (uint64_t)VK_MAX(handshake->timeout_ms / BEATS_PER_TIMEOUT, 1);
    uv_timer_start(&link->timer, on_beat_due, interval_ms, interval_ms);
    link->handlers->on_linked(link->user);
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    candidate *master = user;
    master->stands_by = false;
    if (master == master->link->leader)
        vk_master_link_restart(master->link, why->message);
    else
        note_failure(master, why);
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    candidate *master = user;
    vk_master_link *link = master->link;
    vk_cluster_message message;
    vk_error err;
    vk_arena_reset(&link->arena);
    if (!vk_cluster_decode(type, payload, &link->arena, &message, &err)) {
        on_end(master, channel, &err);
    } else if (master == link->leader) {
        link->unanswered_beats = 0;
        if (message.type != VK_CLUSTER_BEAT) link->handlers->on_message(link->user, &message);
    } else if (message.type == VK_CLUSTER_WELCOME) {
        on_welcome(master, &message.handshake);
    }
}

static void dial(candidate *master)
{
    static const vk_channel_handlers handlers = {on_frame, on_end};
    uv_loop_t *loop = master->link->timer.loop;
    master->dialled_ms = uv_now(loop);
    master->channel = vk_channel_connect(loop, master->address, &master->link->access->key,
                                         vk_backoff_peek(&master->wait));
    vk_channel_start(master->channel, &handlers, master);
    vk_cluster_message hello = vk_cluster_hello();
    vk_cluster_send(master->channel, &hello);
}

static void dial_the_rest(vk_master_link *link)
{
    VK_EACH (master, &link->candidates)
        if (!(*master)->channel) dial(*master);
}

static void seek(uv_timer_t *timer)
{
    vk_master_link *link = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    if (link->patience_ms && (int64_t)(now_ms - link->seeking_since_ms) > link->patience_ms) {
        vk_error_wrap(&link->last_failure, "no master took us within %s",
                      vk_show_time(link->patience_ms).text);
        give_up(link);
        return;
    }
    if (!link->has_warned && vk_backoff_peek(&link->pause) == LONGEST_PAUSE_MS) {
        link->has_warned = true;
        vk_log(VK_LOG_WARN, "still seeking a master: %s", link->last_failure.message);
    }
    VK_EACH (master, &link->candidates)
        if ((int64_t)(now_ms - (*master)->dialled_ms) > LONGEST_WAIT_MS) hang_up(*master);
    dial_the_rest(link);
    uv_timer_start(timer, seek, (uint64_t)vk_backoff_next(&link->pause), 0);
}

static void start_seeking(vk_master_link *link, int64_t patience_ms, uint64_t delay_ms)
{
    link->patience_ms = patience_ms;
    link->pause = (vk_backoff){FIRST_PAUSE_MS, LONGEST_PAUSE_MS};
    link->has_warned = false;
    link->seeking_since_ms = uv_now(link->timer.loop);
    vk_fail(&link->last_failure, VK_TIMEOUT, "%s does not answer",
            link->candidates.items[0]->address);
    uv_timer_start(&link->timer, seek, delay_ms, 0);
}

void vk_master_link_restart(vk_master_link *link, const char *reason)
{
    vk_log(VK_LOG_WARN, "lost the master at %s, and seeking again: %s", link->leader->address,
           reason);
    hang_up(link->leader);
    link->leader = NULL;
    start_seeking(link, link->later_patience_ms, FIRST_PAUSE_MS);
}

static void add_candidate(vk_master_link *link, const char *address)
{
    VK_EACH (master, &link->candidates)
        if (strcmp((*master)->address, address) == 0) return;
    if (link->candidates.count == CANDIDATE_LIMIT) return;
    candidate *master = VK_NEW(candidate);
    *master = (candidate){link, vk_strdup(address), .wait = {FIRST_WAIT_MS, LONGEST_WAIT_MS}};
    VK_PUSH(&link->candidates, master);
}

void vk_master_link_follow(vk_master_link *link, const vk_handshake *leader)
{
    if (link->leader && link->instance == leader->instance) return;
    add_candidate(link, leader->address);
    if (link->leader)
        vk_master_link_restart(link, "another master leads now");
    else
        start_seeking(link, link->later_patience_ms, 0);
}

vk_master_link *vk_master_link_open(uv_loop_t *loop, const vk_access *access,
                                    int64_t first_patience_ms, int64_t later_patience_ms,
                                    const vk_master_link_handlers *handlers, void *user)
{
    vk_master_link *link = VK_NEW(vk_master_link);
    link->access = access;
    link->handlers = handlers;
    link->user = user;
    link->later_patience_ms = later_patience_ms;
    VK_EACH (address, &access->masters) add_candidate(link, *address);
    uv_timer_init(loop, &link->timer);
    link->timer.data = link;
    uv_update_time(loop);
    start_seeking(link, first_patience_ms, 0);
    return link;
}

static void on_closed(uv_handle_t *timer)
{
    vk_master_link *link = timer->data;
    VK_EACH (master, &link->candidates) {
        free((*master)->address);
        free(*master);
    }
    VK_VEC_FREE(&link->candidates);
    vk_arena_free(&link->arena);
    free(link);
}

void vk_master_link_close(vk_master_link *link)
{
    if (!link) return;
    VK_EACH (master, &link->candidates) hang_up(*master);
    VK_EACH (channel, &link->parked) vk_channel_abort(*channel);
    VK_VEC_FREE(&link->parked);
    uv_close((uv_handle_t *)&link->timer, on_closed);
}

vk_channel *vk_master_link_channel(const vk_master_link *link)
{
    return link && link->leader ? link->leader->channel : NULL;
}

char *vk_master_link_url(const vk_master_link *link)
{
    vk_buf url = {0};
    VK_EACH (master, &link->candidates)
        vk_buf_printf(&url, "%s%s", url.size ? "," : "spark://", (*master)->address);
    return vk_buf_take_text(&url);
}
