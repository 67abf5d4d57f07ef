#include "seccomp.h"

#include "../../core/process.h"
#include "kernel.h"

#include <linux/audit.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#if defined __x86_64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#elif defined __i386__
#define OWN_AUDIT_ARCH AUDIT_ARCH_I386
#elif defined __aarch64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_RISCV64
#endif

struct seccomp_filter {
    struct seccomp_filter *next;
    u32 length;
    struct sock_filter code[];
};

/* A system call with the arguments that the runtime typically passes. */
struct typical_call {
    long number, arguments[6];
};

static bool is_readable(const void *address) {
    return compare_word_safely((const void *)((uintptr_t)address & ~(uintptr_t)3), 0) != -EFAULT;
}

void record_seccomp_filter(const struct sock_fprog *program) {
    if (!program || !is_readable(program) || !program->len || program->len > BPF_MAXINSNS) return;
    if (!is_readable(program->filter) || !is_readable(program->filter + program->len - 1)) return;
    size_t size = program->len * sizeof(struct sock_filter);
    struct seccomp_filter *filter = allocate_shared_memory(sizeof *filter + size);
    if (!filter) return;
    filter->length = program->len;
    copy_bytes(filter->code, program->filter, size);
    PUSH(process->os.seccomp_filters, filter);
}

static u32 evaluate_arithmetic(u32 operation, u32 left, u32 right) {
    switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right ? left / right : 0;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    default: return -left;
    }
}

static u32 evaluate_jump_distance(const struct sock_filter *jump, u32 left, u32 right) {
    switch (BPF_OP(jump->code)) {
    case BPF_JEQ: return left == right ? jump->jt : jump->jf;
    case BPF_JGT: return left > right ? jump->jt : jump->jf;
    case BPF_JGE: return left >= right ? jump->jt : jump->jf;
    case BPF_JSET: return left & right ? jump->jt : jump->jf;
    default: return jump->k;
    }
}

static u32 evaluate_load(const struct sock_filter *load, const struct seccomp_data *data, const u32 *memory) {
    u32 value = load->k;
    if (BPF_MODE(load->code) == BPF_ABS && load->k <= sizeof *data - sizeof value)
        copy_bytes(&value, (const char *)data + load->k, sizeof value);
    if (BPF_MODE(load->code) == BPF_MEM) value = memory[load->k % BPF_MEMWORDS];
    return BPF_MODE(load->code) == BPF_LEN ? sizeof *data : value;
}

/* Interprets classic BPF, and returns the filter's action. */
static u32 evaluate_filter(const struct seccomp_filter *filter, const struct seccomp_data *data) {
    u32 accumulator = 0, index_register = 0, memory[BPF_MEMWORDS] = {0};
    for (u64 pc = 0; pc < filter->length; pc++) {
        const struct sock_filter *instruction = &filter->code[pc];
        u32 code = instruction->code, operand = BPF_SRC(code) == BPF_X ? index_register : instruction->k;
        switch (BPF_CLASS(code)) {
        case BPF_LD: accumulator = evaluate_load(instruction, data, memory); break;
        case BPF_LDX: index_register = evaluate_load(instruction, data, memory); break;
        case BPF_ST: memory[instruction->k % BPF_MEMWORDS] = accumulator; break;
        case BPF_STX: memory[instruction->k % BPF_MEMWORDS] = index_register; break;
        case BPF_ALU: accumulator = evaluate_arithmetic(BPF_OP(code), accumulator, operand); break;
        case BPF_JMP: pc += evaluate_jump_distance(instruction, accumulator, operand); break;
        case BPF_RET: return (BPF_RVAL(code) == BPF_A ? accumulator : instruction->k) & SECCOMP_RET_ACTION_FULL;
        default: accumulator = index_register = BPF_MISCOP(code) == BPF_TAX ? accumulator : index_register;
        }
    }
    /* The kernel rejects a filter that can end without an action. */
    return SECCOMP_RET_ALLOW;
}

__attribute__((noinline)) bool is_syscall_permitted(long number, const long arguments[6]) {
    struct seccomp_data data = {.nr = (int)number, .arch = OWN_AUDIT_ARCH};
    for (size_t i = 0; i < ARRAY_LENGTH(data.args); i++) data.args[i] = (unsigned long)arguments[i];
    for (const struct seccomp_filter *filter = LOAD(process->os.seccomp_filters); filter; filter = filter->next) {
        u32 action = evaluate_filter(filter, &data);
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG) return false;
    }
    return true;
}

long invoke_permitted_syscall(long number, long a, long b, long c, long d, long e, long f) {
    bool is_filtered = process && LOAD(process->os.seccomp_filters);
    if (is_filtered && !is_syscall_permitted(number, (const long[]){a, b, c, d, e, f})) return -EPERM;
    return invoke_syscall(number, a, b, c, d, e, f);
}

static bool are_calls_permitted(const struct typical_call *calls, size_t count) {
    for (const struct typical_call *call = calls; call < calls + count; call++)
        if (!is_syscall_permitted(call->number, call->arguments)) return false;
    return true;
}

bool is_sampling_permitted(void) {
    static const struct typical_call calls[] = {
        {SYS_rt_sigreturn, {0}},
        {SYS_rt_sigprocmask, {SIG_SETMASK}},
        {SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID}},
        {SYS_clock_gettime, {CLOCK_MONOTONIC}},
        {SYS_getrusage, {RUSAGE_THREAD}},
        {SYS_futex, {0, FUTEX_CMP_REQUEUE_PRIVATE}},
    };
    return are_calls_permitted(calls, ARRAY_LENGTH(calls));
}

bool is_output_permitted(void) {
    static const struct typical_call calls[] = {
        {SYS_getpid, {0}},
        {SYS_gettid, {0}},
        {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1}},
        {SYS_mremap, {0, 0, 0, MREMAP_MAYMOVE}},
        {SYS_newfstatat, {AT_FDCWD}},
        {SYS_openat, {AT_FDCWD, 0, O_WRONLY | O_TMPFILE | O_CLOEXEC}},
        {SYS_write, {STDERR_FILENO + 1}},
        {SYS_close, {STDERR_FILENO + 1}},
        {SYS_linkat, {AT_FDCWD, 0, AT_FDCWD}},
        {SYS_renameat, {AT_FDCWD, 0, AT_FDCWD}},
    };
    return is_sampling_permitted() && are_calls_permitted(calls, ARRAY_LENGTH(calls));
}

bool confine_own_process(void) {
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_AUDIT_ARCH, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW_SYSCALL(clone),
        ALLOW_SYSCALL(set_tid_address),
        ALLOW_SYSCALL(ppoll),
        ALLOW_SYSCALL(clock_gettime),
        ALLOW_SYSCALL(futex),
        ALLOW_SYSCALL(mmap),
        ALLOW_SYSCALL(mremap),
        ALLOW_SYSCALL(munmap),
        ALLOW_SYSCALL(uname),
        ALLOW_SYSCALL(write),
        ALLOW_SYSCALL(exit),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    struct sock_fprog program = {ARRAY_LENGTH(code), (struct sock_filter *)code};
    return !SYSCALL(prctl, PR_SET_NO_NEW_PRIVS, 1) && !SYSCALL(prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}
