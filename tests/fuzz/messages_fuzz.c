/* The messages between drivers, executors and runners. The first byte is the type. Whatever
 * decodes must encode to bytes that are a fixed point. */
#include "executor/resources.h"
#include "proto/messages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_lists(const vk_message *message)
{
    vk_words words = {0};
    vk_resources resources = {0};
    if (message->type == VK_MSG_TASK) vk_words_decode(message->task.peers, &words);
    if (message->type == VK_MSG_REGISTER)
        vk_resources_parse(message->registration.resources, &resources);
    if (message->type == VK_MSG_FILE && vk_name_is_inside(message->file.name))
        VK_ASSERT(*message->file.name != '/' && !strstr(message->file.name, "/../"));
    VK_VEC_FREE(&words);
    vk_resources_free(&resources);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    vk_message message;
    vk_error err;
    if (!size || !vk_message_decode(data[0], (vk_bytes){data + 1, size - 1}, &message, &err))
        return 0;
    read_lists(&message);
    vk_buf once = {0}, twice = {0};
    vk_message_encode(&message, &once);
    VK_ASSERT(vk_message_decode(data[0], vk_buf_bytes(&once), &message, &err));
    vk_message_encode(&message, &twice);
    VK_ASSERT(vk_bytes_equal(vk_buf_bytes(&once), vk_buf_bytes(&twice)));
    vk_buf_free(&once);
    vk_buf_free(&twice);
    return 0;
}
