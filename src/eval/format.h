/* Values as text: str(), format(), f-strings, `str.format` and `%`. The usual fields are written
 * here, and a template with any other goes to the host whole. */
#pragma once

#include "eval/vm.h"

vk_datum vk_format_percent(vk_vm *vm, vk_datum template, vk_datum values);
