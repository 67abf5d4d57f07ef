// Loops with APX and AVX10.2 instructions. A processor that lacks them raises SIGILL, and the handler skips the
// instruction, whose length is in %r9. No result of those instructions is used.
#define _GNU_SOURCE
#include <signal.h>
#include <ucontext.h>

static void skip_instruction(int signal, siginfo_t *info, void *context) {
    (void)signal;
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    registers[REG_RIP] += registers[REG_R9];
}

#define LOOP(name, length, instruction)                                                                                \
    __attribute__((noinline)) void name(void) {                                                                        \
        __asm__ volatile("mov $" #length ", %%r9d; mov $100, %%ecx; xor %%eax, %%eax\n"                                \
                         "1: " instruction "; dec %%ecx; jnz 1b" ::: "rax", "rcx", "r9", "xmm2", "cc");                \
    }

// Without its REX2 prefix this is `inc %rax`, which looks like an induction variable.
LOOP(increment_r16, 4, "inc %%r16")
LOOP(add_three_operands, 6, "add %%rcx, %%rax, %%r17")
LOOP(multiply_bytes, 6, "vpdpbssd %%zmm0, %%zmm1, %%zmm2")

// %r27 is encoded like %r11, which this function must leave as it is.
__attribute__((noinline)) void write_r27(volatile int *flag) {
    *flag = 1;
    __asm__ volatile("mov %rax, %r27");
}

int main(void) {
    struct sigaction action = {.sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO};
    sigaction(SIGILL, &action, 0);
    increment_r16();
    add_three_operands();
    multiply_bytes();
}
