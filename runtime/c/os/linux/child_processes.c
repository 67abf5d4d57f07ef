#include "child_processes.h"

#include "kernel.h"

#include <sys/stat.h>
#include <sys/wait.h>

/* The first child after unshare(CLONE_NEWPID) is the new namespace's init, and its exit would end the namespace. */
static bool has_own_pid_namespace_for_children(void) {
    struct stat64 own, for_children;
    return !SYSCALL(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid", &own, 0) &&
           !SYSCALL(newfstatat, AT_FDCWD, "/proc/thread-self/ns/pid_for_children", &for_children, 0) &&
           own.st_ino == for_children.st_ino;
}

long start_child_process(unsigned long flags, void *stack_top, void (*function)(void *), void *argument) {
    /* valgrind aborts on a process that shares memory. */
    if (is_under_valgrind() || !has_own_pid_namespace_for_children()) return -EPERM;
    return clone_if_permitted(flags | CLONE_VM, stack_top, function, argument);
}

void wait_for_child_process(long pid) {
    if (pid > 0) SYSCALL(wait4, pid, 0, __WCLONE);
}
