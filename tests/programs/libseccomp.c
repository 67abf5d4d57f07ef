// Usage: libseccomp library|strict. Runs `work`, allows only `write` and `exit`, and runs it again.
#include "case.h"
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

DEFINE_WORK(work)

int main(int argc, char **argv) {
    work(1000);
    if (strcmp(argv[argc - 1], "strict") == 0) {
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    } else {
        scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
        CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_write, 0) == 0);
        CHECK(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_exit, 0) == 0);
        CHECK(seccomp_load(filter) == 0);
    }
    work(40000000);
    syscall(SYS_exit, write(1, "done\n", 5) != 5);
}
