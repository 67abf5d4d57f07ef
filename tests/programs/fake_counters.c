// Usage: fake_counters PROGRAM ARGS... Runs a program as if the machine had hardware counters: each
// is the kernel's CPU clock, and so counts one event a nanosecond. With COUNTED_CPU set, it counts only
// on that processor, as on one kind of core of a hybrid processor.
#include "case.h"
#include <linux/perf_event.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>

static void replace_event(pid_t thread) {
    struct user_regs_struct registers;
    if (ptrace(PTRACE_GETREGS, thread, 0, &registers) || registers.orig_rax != SYS_perf_event_open)
        return;
    char *attributes = (char *)registers.rdi;
    long type_and_size = ptrace(PTRACE_PEEKDATA, thread, attributes, 0);
    if ((int)type_and_size == PERF_TYPE_SOFTWARE)
        return;
    ptrace(PTRACE_POKEDATA, thread, attributes, (type_and_size & ~0xffffffffL) | PERF_TYPE_SOFTWARE);
    ptrace(PTRACE_POKEDATA, thread, attributes + offsetof(struct perf_event_attr, config), PERF_COUNT_SW_CPU_CLOCK);
    if (getenv("COUNTED_CPU")) {
        registers.rdx = atoi(getenv("COUNTED_CPU"));
        ptrace(PTRACE_SETREGS, thread, 0, &registers);
    }
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    pid_t child = fork();
    if (!child) {
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        execv(argv[1], argv + 1);
        return 127;
    }
    wait_for_child(child);
    CHECK(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE) == 0);
    int status = 0, forwarded_signal = 0;
    for (pid_t thread = child; thread != child || !status || WIFSTOPPED(status);) {
        ptrace(PTRACE_SYSCALL, thread, 0, forwarded_signal);
        CHECK((thread = waitpid(-1, &status, __WALL)) > 0);
        if (thread == child && WIFEXITED(status))
            return WEXITSTATUS(status);
        int stop_signal = WIFSTOPPED(status) ? WSTOPSIG(status) : SIGTRAP;
        if (stop_signal == (SIGTRAP | 0x80))
            replace_event(thread);
        forwarded_signal = (stop_signal & 0x7f) == SIGTRAP || stop_signal == SIGSTOP ? 0 : stop_signal;
    }
    return 128 + WTERMSIG(status);
}
