#include "ops/pairer.h"

static bool is_worth_decoding(const vk_pairer *self, vk_value value)
{
    const vk_lang *lang = self->task->lang;
    return lang->revive && !vk_value_is_live(value) &&
           !(self->spares_slight && lang->is_slight(vk_value_bytes(value)));
}

static void forget_left(vk_pairer *self)
{
    if (self->owns_left) self->task->lang->release(self->left);
    self->owns_left = false;
}

static void forget_right(vk_pairer *self)
{
    VK_EACH (value, &self->kept)
        if (vk_value_is_live(*value)) self->task->lang->release(*value);
    self->kept.count = 0;
}

bool vk_pairer_set_right(vk_pairer *self, const vk_pile *right, bool repeated)
{
    vk_task *task = self->task;
    forget_right(self);
    self->right = right;
    /* A single value has to fit in memory, however large it is. */
    if (!repeated || !task->lang->revive || (right->spool && right->count > 1)) return true;
    vk_pile_reader_start(&self->reader, right);
    while (self->kept.count < right->count) {
        vk_value value;
        if (vk_pile_next_value(&self->reader, &value, &task->err) <= 0) return false;
        if (is_worth_decoding(self, value) && !task->lang->revive(task, value, &value))
            return false;
        VK_PUSH(&self->kept, value);
    }
    return true;
}

bool vk_pairer_set_left(vk_pairer *self, vk_value left)
{
    forget_left(self);
    self->left = left;
    self->given = 0;
    if (!self->kept.count) vk_pile_reader_start(&self->reader, self->right);
    if (self->right->count < 2 || !is_worth_decoding(self, left)) return true;
    self->owns_left = self->task->lang->revive(self->task, left, &self->left);
    return self->owns_left;
}

void vk_pairer_free(vk_pairer *self)
{
    forget_left(self);
    forget_right(self);
    VK_VEC_FREE(&self->kept);
    vk_pile_reader_free(&self->reader);
}
