/* Types, linkage, atomic operations and arithmetic for every module. Include it before any system header. */
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The runtime is built as one translation unit, in which every symbol is static: a program can neither see one
 * nor collide with it, and calls between modules are inlined. A function's definition takes its linkage from the
 * declaration in its header. Compiled alone, for lint or for a test, a module has external symbols. */
#ifdef INSTRCC_UNITY_BUILD
#define INTERNAL static
#define INTERNAL_DEFINITION STATIC_DATA
#define ASM_LABEL(name) #name ":\n"
#else
#define INTERNAL extern
#define INTERNAL_DEFINITION
#define ASM_LABEL(name) " .globl " #name "\n" #name ":\n"
#endif
/* For every static variable. In .bss, it could follow gigabytes of the program's arrays, out of the code's reach. */
#define STATIC_DATA static __attribute__((section(".data")))
#define HIDDEN __attribute__((visibility("hidden")))
/* For a symbol that only assembly code refers to. */
#define USED __attribute__((used))

typedef uint8_t u8;
typedef uint32_t u32;
typedef int32_t i32;
/* Atomic operations need 8-byte alignment, which is not the default on 32-bit x86. */
typedef uint64_t u64 __attribute__((aligned(8)));
typedef int64_t i64 __attribute__((aligned(8)));
#if defined __x86_64__ || defined __i386__
/* The x87 is the only floating-point unit that the runtime may use, and only outside probes. */
typedef long double real;
#else
typedef double real;
#endif

enum { PAGE_BYTES = 4096, PATH_BYTES = 4096 };
#define MICROSECOND 1000LL
#define MILLISECOND 1000000LL
#define SECOND 1000000000LL

#define STRINGIFY_TOKEN(token) #token
#define STRINGIFY(macro) STRINGIFY_TOKEN(macro)
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof(__typeof__(*(array))))

#define LOAD(object) __atomic_load_n(&(object), __ATOMIC_ACQUIRE)
#define STORE(object, value) __atomic_store_n(&(object), value, __ATOMIC_RELEASE)
#define ADD(object, value) __atomic_add_fetch(&(object), value, __ATOMIC_ACQ_REL)
#define COMPARE_EXCHANGE(object, expected, value) \
    __atomic_compare_exchange_n(&(object), &(expected), value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
/* Prepends `node` to a list that other threads may be reading. */
#define PUSH(head, node) \
    for ((node)->next = LOAD(head); !COMPARE_EXCHANGE(head, (node)->next, node);) { \
    }

struct range {
    uintptr_t start, end;
};

static inline size_t get_range_size(struct range range) { return range.end - range.start; }

static inline bool is_in_range(struct range range, uintptr_t address) {
    return address - range.start < get_range_size(range);
}

static inline real clamp_to_zero(real value) { return value > 0 ? value : 0; }
static inline real get_min_real(real a, real b) { return a < b ? a : b; }
static inline u64 get_min(u64 a, u64 b) { return a < b ? a : b; }
static inline u64 get_max(u64 a, u64 b) { return a > b ? a : b; }
static inline u64 round_up(u64 size, u64 unit) { return (size + unit - 1) / unit * unit; }
static inline u32 hash_integer(u64 number) { return (u32)(number * 0x9e3779b97f4a7c15ULL >> 32); }

/* Saturates at 0 and INT64_MAX. */
static inline u64 round_to_integer(real value) {
    return value <= 0 ? 0 : value >= 9e18 ? INT64_MAX : (u64)(i64)(value + 0.5);
}
