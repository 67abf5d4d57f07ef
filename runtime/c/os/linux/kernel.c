#include "kernel.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "seccomp.h"

#include <linux/futex.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>

void *to_mapping(long result) { return result < 0 && result > -PAGE_BYTES ? NULL : (void *)result; }

void *map_memory_near(void *hint, size_t size) {
    return to_mapping(
        SYSCALL(mmap, hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1));
}

void *map_memory(size_t size) { return map_memory_near(NULL, size); }

static bool is_reserved_for_stack(uintptr_t start, size_t size) {
    enum { GUARD_BYTES = 4 << 20 };
    const u64 max_stack_bytes = sizeof(void *) == 4 ? 1ULL << 30 : 1ULL << 40;
    struct rlimit64 limit = {0};
    SYSCALL(prlimit64, 0, RLIMIT_STACK, 0, &limit);
    u64 top = process->os.stack_top;
    return start < top && (u64)start + size + get_min(limit.rlim_cur, max_stack_bytes) + GUARD_BYTES > top;
}

bool map_memory_at(uintptr_t start, size_t size) {
    /* A null pointer with an offset must still fault. */
    enum { MIN_ADDRESS = 1 << 20 };
    if (start < MIN_ADDRESS || is_reserved_for_stack(start, size)) return false;
    void *mapping = map_memory_near((void *)start, size);
    if (mapping == (void *)start)
        advise_memory(start, size, ADVISE_NO_HUGE_PAGES);
    else if (mapping)
        unmap_memory(mapping, size);
    return mapping == (void *)start;
}

/* madvise refuses an address that is not aligned to a page. */
size_t get_page_size(void) {
    size_t size = PAGE_BYTES;
    while (size < MAX_PAGE_BYTES && SYSCALL(madvise, size, 0, MADV_NORMAL)) size *= 2;
    return size;
}

void *grow_mapping(void *memory, size_t old_size, size_t new_size) {
    return to_mapping(SYSCALL(mremap, memory, old_size, new_size, MREMAP_MAYMOVE));
}

void unmap_memory(void *memory, size_t size) { SYSCALL(munmap, memory, size); }

void advise_memory(uintptr_t start, size_t size, enum memory_advice advice) {
    static const u8 codes[] = {[ADVISE_NO_HUGE_PAGES] = MADV_NOHUGEPAGE, [ADVISE_DISCARD] = MADV_DONTNEED};
    SYSCALL(madvise, start, size, codes[advice]);
}

long compare_word_safely(const void *word, u32 expected) {
    suppress_valgrind_errors(true);
    long result = SYSCALL(futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, word, expected);
    suppress_valgrind_errors(false);
    return result > 0 ? 0 : result;
}

bool is_mapped_word_equal(const void *word, u32 expected) { return compare_word_safely(word, expected) == 0; }

i64 read_clock(int clock_id) {
    struct timespec time = {0, 0};
    return SYSCALL(clock_gettime, clock_id, &time) ? -1 : time.tv_sec * SECOND + time.tv_nsec;
}

i64 read_wall_clock(void) { return read_clock(CLOCK_MONOTONIC); }
i64 read_process_cpu_clock(void) { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }
i64 read_own_cpu_clock(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
i64 read_thread_cpu_clock(int tid) { return read_clock(get_cpu_clock_id(tid)); }

static struct resource_usage get_usage(int scope) {
    struct rusage usage = {0};
    SYSCALL(getrusage, scope, &usage);
    return (struct resource_usage){usage.ru_utime.tv_sec * SECOND + usage.ru_utime.tv_usec * MICROSECOND,
                                   usage.ru_stime.tv_sec * SECOND + usage.ru_stime.tv_usec * MICROSECOND,
                                   (u64)usage.ru_minflt + (u64)usage.ru_majflt};
}

struct resource_usage get_process_usage(void) { return get_usage(RUSAGE_SELF); }
struct resource_usage get_own_usage(void) { return get_usage(RUSAGE_THREAD); }

i64 read_own_user_time(void) {
    /* Reading the exact clock brings the usage up to date. */
    read_own_cpu_clock();
    return get_own_usage().user_ns;
}

void sleep_nanoseconds(i64 duration) {
    struct timespec time = {0, (long)duration};
    SYSCALL(nanosleep, &time);
}

int get_process_id(void) { return (int)SYSCALL(getpid, 0); }
int get_thread_id(void) { return (int)SYSCALL(gettid, 0); }
void wait_on_word(u32 *word, u32 expected) { SYSCALL(futex, word, FUTEX_WAIT_PRIVATE, expected); }
void wake_waiters(u32 *word, int max_count) { SYSCALL(futex, word, FUTEX_WAKE_PRIVATE, max_count); }

u64 read_signal_set(const sigset_t *set) {
    u64 signals;
    copy_bytes(&signals, set, sizeof signals);
    return signals;
}

void write_signal_set(sigset_t *set, u64 signals) { copy_bytes(set, &signals, sizeof signals); }

u64 change_signal_mask(int operation, u64 signals) {
    u64 previous = 0;
    SYSCALL(rt_sigprocmask, operation, &signals, &previous, sizeof signals);
    return previous;
}

u64 block_all_signals(void) { return change_signal_mask(SIG_SETMASK, ~0ULL); }
void restore_signal_mask(u64 mask) { change_signal_mask(SIG_SETMASK, mask); }

void discard_pending_signals(u64 signals) {
    struct timespec timeout = {0, 0};
    while (signals && SYSCALL(rt_sigtimedwait, &signals, 0, &timeout, sizeof signals) > 0) {
    }
}

long read_file(const char *path, char *text, size_t size) {
    long file = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = file < 0 ? file : SYSCALL(read, file, text, size - 1);
    if (file >= 0) SYSCALL(close, file);
    text[length < 0 ? 0 : length] = 0;
    return length;
}

long read_task_file(int tid, const char *suffix, char *text, size_t size) {
    char path[48] = "/proc/self/task/";
    append_number(path, sizeof path, (u64)tid);
    append_string(path, sizeof path, suffix);
    return read_file(path, text, size);
}

long write_to_file(long file, const char *bytes, size_t size) {
    for (size_t offset = 0; offset < size;) {
        long written = SYSCALL(write, file, bytes + offset, size - offset);
        if (written > 0)
            offset += (size_t)written;
        else if (written != -EINTR)
            return written ? written : -EIO;
    }
    return 0;
}

void print_error(const char *first, const char *second, const char *third) {
    const char *parts[] = {"instrcc: ", first, second, third, "\n"};
    struct iovec vectors[ARRAY_LENGTH(parts)];
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        vectors[i] = (struct iovec){(void *)parts[i], get_string_length(parts[i])};
    SYSCALL(writev, 2, vectors, ARRAY_LENGTH(vectors));
}

const char *get_host_name(void *buffer) {
    _Static_assert(sizeof(struct utsname) <= HOST_NAME_BUFFER_BYTES, "the buffer holds a struct utsname");
    struct utsname *names = buffer;
    return SYSCALL(uname, names) ? "" : names->nodename;
}

/* That is CONFIG_POSIX_CPU_TIMERS_TASK_WORK, which cannot be disabled where the architecture has it. */
bool are_cpu_timers_deferred(void) {
#if defined __x86_64__ || defined __i386__
    enum { FIRST_VERSION = 509 };
#else
    enum { FIRST_VERSION = 601 };
#endif
    struct utsname names = {0};
    SYSCALL(uname, &names);
    const char *cursor = names.release;
    u64 major = parse_number(&cursor, 10);
    return 100 * major + parse_number(&cursor, 10) >= FIRST_VERSION;
}

bool is_under_valgrind(void) {
    enum { RUNNING_ON_VALGRIND = 0x1001 };
    return request_from_valgrind((const uintptr_t[6]){RUNNING_ON_VALGRIND});
}

void suppress_valgrind_errors(bool is_suppressed) {
    enum { CHANGE_ERROR_DISABLEMENT = 0x1801 };
    request_from_valgrind((const uintptr_t[6]){CHANGE_ERROR_DISABLEMENT, is_suppressed ? 1 : UINTPTR_MAX});
}

long clone_if_permitted(unsigned long flags, void *stack_top, void (*function)(void *), void *argument) {
    if (!is_syscall_permitted(SYS_clone, (const long[6]){(long)flags, (long)stack_top})) return -EPERM;
    return instrcc_clone(flags, (void *)((uintptr_t)stack_top & ~15UL), function, argument);
}

long start_raw_thread(void (*function)(void *), size_t stack_bytes) {
    char *stack = allocate_shared_memory(stack_bytes);
    unsigned long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM;
    return stack ? clone_if_permitted(flags, stack + stack_bytes, function, NULL) : -ENOMEM;
}

long unshare_descriptors(void) {
    /* Older kernel headers lack these. */
    enum { CLOSE_RANGE_NUMBER = 436, UNSHARE_FLAG = 2 };
    return invoke_permitted_syscall(CLOSE_RANGE_NUMBER, 0, INT32_MAX, UNSHARE_FLAG, 0, 0, 0);
}
