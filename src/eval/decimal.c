#include "eval/decimal.h"

#include <math.h>

/* Any decimal of 15 digits survives a trip through a double, and any of 18 fits an int. */
enum { FLOAT_DIGITS = 15, INT_DIGITS = 18 };
#define EXACT_FLOATS ((uint64_t)1 << 53)

static const double powers_of_ten[INT_DIGITS + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
};

static inline const uint8_t *read_digits(const uint8_t *at, const uint8_t *end, uint64_t *number)
{
    for (; at < end && (uint8_t)(*at - '0') < 10; at++)
        *number = *number * 10 + (uint8_t)(*at - '0');
    return at;
}

vk_datum vk_int_of_digits(vk_bytes text)
{
    if (text.size == 0 || text.size > INT_DIGITS) return vk_doubt();
    bool negative = text.data[0] == '-';
    const uint8_t *digits = text.data + negative, *end = text.data + text.size;
    uint64_t number = 0;
    if (digits == end || read_digits(digits, end, &number) != end) return vk_doubt();
    return vk_int(negative ? -(int64_t)number : (int64_t)number);
}

/* The digits and the power of ten are both exact, so one division rounds correctly (Clinger). */
vk_datum vk_float_of_digits(vk_bytes text)
{
    if (text.size == 0 || text.size > INT_DIGITS) return vk_doubt();
    bool negative = text.data[0] == '-';
    const uint8_t *digits = text.data + negative, *end = text.data + text.size;
    uint64_t number = 0;
    const uint8_t *point = read_digits(digits, end, &number);
    if (point == digits) return vk_doubt();
    if (point != end && (*point != '.' || read_digits(point + 1, end, &number) != end))
        return vk_doubt();
    if (number > EXACT_FLOATS) return vk_doubt();
    double real = (double)(int64_t)number / powers_of_ten[point == end ? 0 : end - point - 1];
    return (vk_datum){VK_KIND_FLOAT, .real = negative ? -real : real};
}

/* The magnitude times ten to the `places`, rounded exactly, with a tie going to the even side. */
static bool scale(double number, int64_t places, uint64_t *out)
{
    if (places < 0 || places > FLOAT_DIGITS) return false;
    if (fabs(number) * powers_of_ten[places] >= (double)EXACT_FLOATS / 2) return false;
    int exponent;
    uint64_t mantissa = (uint64_t)(frexp(fabs(number), &exponent) * (double)EXACT_FLOATS);
    int shift = VK_MIN(53 - exponent, 120);
    __uint128_t product = (__uint128_t)mantissa * (uint64_t)powers_of_ten[places];
    __uint128_t half = (__uint128_t)1 << (shift - 1), rest = product & (2 * half - 1);
    *out = (uint64_t)(product >> shift);
    *out += rest > half || (rest == half && *out % 2);
    return true;
}

vk_datum vk_round_to_places(double number, int64_t places)
{
    uint64_t scaled;
    if (!scale(number, places, &scaled)) return vk_doubt();
    return vk_float(copysign((double)scaled / powers_of_ten[places], number));
}

static void print_digits(vk_buf *out, bool negative, uint64_t digits, int64_t places)
{
    char text[24], *at = text + sizeof text;
    for (int64_t written = 0; digits || written <= places; digits /= 10) {
        *--at = (char)('0' + digits % 10);
        if (++written == places) *--at = '.';
    }
    if (negative) *--at = '-';
    vk_buf_put(out, at, (size_t)(text + sizeof text - at));
}

void vk_print_int(vk_buf *out, int64_t number)
{
    print_digits(out, number < 0, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
}

bool vk_print_fixed(vk_buf *out, double number, int64_t places)
{
    uint64_t scaled;
    if (!scale(number, places, &scaled)) return false;
    print_digits(out, signbit(number), scaled, places);
    return true;
}

/* If 15 digits give the number back, no other digits as few do, so they are its shortest form. */
bool vk_print_shortest(vk_buf *out, double number)
{
    double size = fabs(number);
    if (size != 0 && size < 1e-4) return false; /* Python would write an exponent. */
    int64_t places = FLOAT_DIGITS;
    while (places && size >= powers_of_ten[FLOAT_DIGITS - places]) places--;
    uint64_t scaled;
    if (!places || !scale(number, places, &scaled) ||
        (double)scaled / powers_of_ten[places] != size)
        return false;
    for (; places > 1 && scaled % 10 == 0; places--) scaled /= 10;
    print_digits(out, signbit(number), scaled, places);
    return true;
}
