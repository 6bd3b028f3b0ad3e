/* The few definitions that every file uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VK_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define VK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define VK_MAX(a, b) ((a) > (b) ? (a) : (b))
#define VK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define VK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* For the few per-record steps that a compiler would otherwise leave as calls. */
#define VK_HOT_INLINE static inline __attribute__((always_inline))
#define VK_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define VK_CONTAINER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define VK_KIB ((int64_t)1 << 10)
#define VK_MIB ((int64_t)1 << 20)
#define VK_GIB ((int64_t)1 << 30)

/* The release of Spark whose behaviour and formats Vonk follows. VK_VERSION comes from CMake. */
#define VK_SPARK_VERSION "4.1.2"

/* For our own bugs, in every build. Bad input gets a vk_error instead. */
#define VK_ASSERT(condition) \
    (VK_LIKELY(condition) ? (void)0 : vk_panic(__FILE__, __LINE__, #condition))

_Noreturn void vk_panic(const char *file, int line, const char *what);
