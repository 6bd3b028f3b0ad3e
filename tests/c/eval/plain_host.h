/* A host for the register machine that has one object, does nothing for it, and stops long runs. */
#pragma once

#include "eval/vm.h"

extern const vk_host plain_host;

vk_datum plain_text(const char *utf8);
vk_datum plain_pattern(void); /* (?P<key>[a-z]*)(=[0-9]+)? */
