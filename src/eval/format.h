/* Values as text: str(), format(), f-strings, `str.format` and `%`. The usual fields are written
 * here, and a template with any other goes to the host whole. */
#pragma once

#include "eval/vm.h"

/* Appends what str() gives. False, perhaps with some bytes written, if only the host can say. */
bool vk_print_str(vk_buf *out, vk_datum value);
vk_datum vk_format_percent(vk_vm *vm, vk_datum template, vk_datum values);
