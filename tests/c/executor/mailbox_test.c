/* Two threads stand for an executor and its runner. */
#include "support/test.h"

#include "executor/runner/mailbox.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { ROUNDS = 4000, LONGEST = 700 };

static size_t fill(uint8_t *message, uint32_t round)
{
    size_t size = round * 31 % LONGEST + 1;
    memset(message, (int)(round & 0xff), size);
    return size;
}

static void *write_all(void *mailbox)
{
    uint8_t message[LONGEST];
    for (uint32_t round = 0; round < ROUNDS; round++)
        while (!vk_mailbox_put(mailbox, (vk_bytes){message, fill(message, round)})) sched_yield();
    return NULL;
}

static vk_mailbox *new_mailbox(void)
{
    int fd;
    vk_error err;
    vk_mailbox *mailbox = vk_mailbox_create(&fd, &err);
    assert_ok(mailbox);
    close(fd);
    return mailbox;
}

static void messages_pass_in_order_as_the_ring_wraps(void **state)
{
    (void)state;
    vk_mailbox *mailbox = new_mailbox();
    pthread_t runner;
    pthread_create(&runner, NULL, write_all, mailbox);
    vk_buf letter = {0};
    uint8_t expected[LONGEST];
    for (uint32_t round = 0; round < ROUNDS; round++) {
        while (!vk_mailbox_peek(mailbox, &letter)) sched_yield();
        assert_true(
            vk_bytes_equal(vk_buf_bytes(&letter), (vk_bytes){expected, fill(expected, round)}));
        vk_mailbox_pass(mailbox, &letter);
    }
    pthread_join(runner, NULL);
    assert_false(vk_mailbox_peek(mailbox, &letter));
    vk_buf_free(&letter);
    vk_mailbox_unmap(mailbox);
}

static void an_overwritten_outbox_is_read_within_its_bounds(void **state)
{
    (void)state;
    vk_mailbox *mailbox = new_mailbox();
    memset(mailbox->outbox, 0xff, sizeof mailbox->outbox);
    mailbox->read = UINT64_MAX - 1;
    vk_buf letter = {0};
    assert_true(vk_mailbox_peek(mailbox, &letter));
    assert_int_equal(letter.size, VK_OUTBOX_BYTES);
    vk_buf_free(&letter);
    vk_mailbox_unmap(mailbox);
}

static void a_ticket_is_taken_once_and_only_by_its_own_claim(void **state)
{
    (void)state;
    vk_ticket ticket = {.claim = 8};
    assert_false(vk_ticket_take(&ticket, 7));
    assert_true(vk_ticket_take(&ticket, 8));
    assert_false(vk_ticket_take(&ticket, 8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_pass_in_order_as_the_ring_wraps),
        cmocka_unit_test(an_overwritten_outbox_is_read_within_its_bounds),
        cmocka_unit_test(a_ticket_is_taken_once_and_only_by_its_own_claim),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
