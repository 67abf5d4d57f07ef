// Usage: jumping_host keep|remove PLUGIN. The host's own handler jumps out of the plugin's counted loop.
#include "case.h"
#include <dlfcn.h>
#include <setjmp.h>

static sigjmp_buf jump_buffer;

static void handle_fault(int signal_number) { siglongjmp(jump_buffer, signal_number); }

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    CHECK(plugin);
    void (*fill)(long *, long) = (void (*)(long *, long))dlsym(plugin, "fill");
    void (*run_unaffected_loop)(long) = (void (*)(long))dlsym(plugin, "run_unaffected_loop");
    long *values = allocate_guarded_array(1000);
    install_handler(SIGSEGV, handle_fault, 0);
    if (!sigsetjmp(jump_buffer, 1))
        fill(values, 5000);
    if (strcmp(argv[1], "remove") == 0)
        install_handler(SIGSEGV, SIG_DFL, 0);
    run_unaffected_loop(100);
    printf("%ld\n", values[999]);
}
