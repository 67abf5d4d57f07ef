/* Seccomp filters. The runtime evaluates the program's filters itself, and makes no system call that one refuses. */
#pragma once
#include "../../base/prelude.h"

#include <linux/filter.h>

/* Two instructions of a filter that has loaded the system call's number. */
#define ALLOW_SYSCALL(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* Needs the process lock. Copies a filter that the program is about to install. Ignores an invalid pointer. */
INTERNAL void record_seccomp_filter(const struct sock_fprog *program);
/* Whether the recorded filters allow a system call. */
INTERNAL bool is_syscall_permitted(long number, const long arguments[6]);
/* Whether they allow every system call that a sample needs. */
INTERNAL bool is_sampling_permitted(void);
/* Whether they allow the system calls that create the profile's file. */
INTERNAL bool is_output_permitted(void);
/* Restricts the calling process and its children to computing, and to the descriptors that it has. Returns whether it
 * could. */
INTERNAL bool confine_own_process(void);
