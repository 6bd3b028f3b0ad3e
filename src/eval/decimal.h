/* Numbers in decimal digits, for the cases that a few exact operations settle: the short numbers
 * that files hold. These give a doubt, or false, for the others, which the host converts. */
#pragma once

#include "eval/datum.h"

vk_datum vk_int_of_digits(vk_bytes text);
vk_datum vk_float_of_digits(vk_bytes text);
vk_datum vk_round_to_places(double number, int64_t places);

void vk_print_int(vk_buf *out, int64_t number);
bool vk_print_fixed(vk_buf *out, double number, int64_t places); /* As "%.*f" does. */
bool vk_print_shortest(vk_buf *out, double number);              /* As repr() does. */
