#include "executor/runner/mailbox.h"

#include <sys/mman.h>
#include <unistd.h>

vk_mailbox *vk_mailbox_map(int fd, vk_error *err)
{
    void *memory = mmap(NULL, sizeof(vk_mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED) return memory;
    vk_fail_errno(err, "cannot map shared memory");
    return NULL;
}

vk_mailbox *vk_mailbox_create(int *fd, vk_error *err)
{
    vk_mailbox *mailbox = NULL;
    *fd = memfd_create("vonk-mailbox", MFD_CLOEXEC);
    if (*fd >= 0 && ftruncate(*fd, sizeof(vk_mailbox)) == 0)
        mailbox = vk_mailbox_map(*fd, err);
    else
        vk_fail_errno(err, "cannot create shared memory");
    if (!mailbox && *fd >= 0) close(*fd);
    return mailbox;
}

void vk_mailbox_unmap(vk_mailbox *mailbox)
{
    munmap(mailbox, sizeof *mailbox);
}

static void copy_in(vk_mailbox *mailbox, uint64_t position, const void *from, size_t size)
{
    size_t at = position % VK_OUTBOX_BYTES, first = VK_MIN(size, VK_OUTBOX_BYTES - at);
    memcpy(mailbox->outbox + at, from, first);
    memcpy(mailbox->outbox, (const uint8_t *)from + first, size - first);
}

static void copy_out(const vk_mailbox *mailbox, uint64_t position, void *to, size_t size)
{
    size_t at = position % VK_OUTBOX_BYTES, first = VK_MIN(size, VK_OUTBOX_BYTES - at);
    memcpy(to, mailbox->outbox + at, first);
    memcpy((uint8_t *)to + first, mailbox->outbox, size - first);
}

bool vk_mailbox_put(vk_mailbox *mailbox, vk_bytes message)
{
    uint64_t written = atomic_load_explicit(&mailbox->written, memory_order_relaxed);
    uint64_t used = written - atomic_load_explicit(&mailbox->read, memory_order_acquire);
    uint32_t size = (uint32_t)message.size;
    if (used + sizeof size + message.size > VK_OUTBOX_BYTES) return false;
    copy_in(mailbox, written, &size, sizeof size);
    copy_in(mailbox, written + sizeof size, message.data, size);
    atomic_store_explicit(&mailbox->written, written + sizeof size + size, memory_order_release);
    return true;
}

bool vk_mailbox_peek(vk_mailbox *mailbox, vk_buf *out)
{
    uint64_t read = atomic_load_explicit(&mailbox->read, memory_order_relaxed);
    if (read == atomic_load_explicit(&mailbox->written, memory_order_acquire)) return false;
    uint32_t size;
    copy_out(mailbox, read, &size, sizeof size);
    size = VK_MIN(size, (uint32_t)VK_OUTBOX_BYTES);
    out->size = 0;
    copy_out(mailbox, read + sizeof size, vk_buf_reserve(out, size), size);
    out->size = size;
    return true;
}

void vk_mailbox_pass(vk_mailbox *mailbox, const vk_buf *peeked)
{
    uint64_t read = atomic_load_explicit(&mailbox->read, memory_order_relaxed);
    atomic_store_explicit(&mailbox->read, read + sizeof(uint32_t) + peeked->size,
                          memory_order_release);
}
