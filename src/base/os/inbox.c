#include "base/os/inbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void handle_all(vk_inbox *inbox, bool closing)
{
    pthread_mutex_lock(&inbox->lock);
    vk_link *item = inbox->items.first;
    inbox->items = (vk_list){0};
    if (closing) inbox->is_open = false;
    pthread_mutex_unlock(&inbox->lock);
    for (vk_link *next; item; item = next) {
        next = item->next;
        inbox->handler(inbox, item);
    }
}

static void on_wake(uv_poll_t *wake, int status, int events)
{
    (void)status, (void)events;
    vk_inbox *inbox = VK_CONTAINER(wake, vk_inbox, wake);
    eventfd_read(inbox->wake_fd, &(eventfd_t){0});
    handle_all(inbox, false);
}

/* Not a uv_async_t, whose receiver spins while a sender is preempted. */
bool vk_inbox_open(vk_inbox *inbox, uv_loop_t *loop, vk_inbox_handler *handler, vk_error *err)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0) return vk_fail_errno(err, "cannot make an event descriptor");
    *inbox = (vk_inbox){
        .wake_fd = fd, .handler = handler, .lock = PTHREAD_MUTEX_INITIALIZER, .is_open = true};
    VK_ASSERT(uv_poll_init(loop, &inbox->wake, fd) == 0);
    uv_poll_start(&inbox->wake, UV_READABLE, on_wake);
    return true;
}

bool vk_inbox_post(vk_inbox *inbox, vk_link *item)
{
    pthread_mutex_lock(&inbox->lock);
    bool is_open = inbox->is_open;
    if (is_open) vk_list_append(&inbox->items, item);
    bool is_first = is_open && inbox->items.count == 1;
    pthread_mutex_unlock(&inbox->lock);
    if (is_first) eventfd_write(inbox->wake_fd, 1);
    return is_open;
}

void vk_inbox_close(vk_inbox *inbox, uv_close_cb closed)
{
    handle_all(inbox, true);
    uv_close((uv_handle_t *)&inbox->wake, closed);
}

void vk_inbox_free(vk_inbox *inbox)
{
    if (inbox->handler) close(inbox->wake_fd);
    inbox->handler = NULL;
}
