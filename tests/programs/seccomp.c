// Usage: seccomp prctl|syscall minimal|read-only|no-perf. Runs `work`, installs a filter that kills, and runs it again.
#include "case.h"
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

DEFINE_WORK(work)

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define SKIP_UNLESS(test, value, count) BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, count)
#define PROGRAM(code) ((struct sock_fprog){sizeof code / sizeof *code, code})

int main(int argc, char **argv) {
    static struct sock_filter minimal[] = {LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_write, 1), RETURN(ALLOW),
                                           SKIP_UNLESS(BPF_JEQ, SYS_exit_group, 1), RETURN(ALLOW), RETURN(KILL_PROCESS)};
    static struct sock_filter read_only[] = {LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_openat, 4), LOAD(args[2]),
                                             BPF_STMT(BPF_ALU | BPF_AND | BPF_K, O_ACCMODE),
                                             SKIP_UNLESS(BPF_JGT, O_RDONLY, 1), RETURN(KILL_PROCESS), RETURN(ALLOW)};
    static struct sock_filter no_perf[] = {LOAD(nr), SKIP_UNLESS(BPF_JEQ, SYS_perf_event_open, 1), RETURN(KILL_PROCESS),
                                           RETURN(ALLOW)};
    char kind = argv[argc - 1][0];
    struct sock_fprog program = kind == 'm' ? PROGRAM(minimal) : kind == 'r' ? PROGRAM(read_only) : PROGRAM(no_perf);
    work(40000000);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    // libseccomp probes for support in this way.
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) == -1);
    if (argv[1][0] == 'p')
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
    else
        CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0);
    work(60000000);
    return write(1, "done\n", 5) != 5;
}
