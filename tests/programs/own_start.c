// A program without the C library. It exits by the system call, or through _exit where one is linked in.
long work(long iterations);
__attribute__((weak)) void _exit(int status);

__attribute__((force_align_arg_pointer)) void _start(void) {
    int status = work(1000) == 499500 ? 7 : 1;
    if (_exit)
        _exit(status);
    __asm__ volatile("syscall" : : "a"(231), "D"(status));
    __builtin_unreachable();
}
