#include "loader.h"

#include "../../base/text.h"
#include "kernel.h"
#include "libc.h"

/* The first object in the loader's list is the program. */
static int copy_program_headers_address(struct dl_phdr_info *info, size_t size, void *address) {
    (void)size;
    *(uintptr_t *)address = (uintptr_t)info->dlpi_phdr;
    return 1;
}

bool is_started_through_loader(void) {
    /* The loader modifies the auxiliary vector on the stack, but not the kernel's copy. */
    ElfW(auxv_t) entries[64] = {0};
    if (!dl_iterate_phdr || read_file("/proc/self/auxv", (char *)entries, sizeof entries - sizeof *entries) <= 0)
        return false;
    uintptr_t executed_headers = 0, program_headers = 0;
    for (const ElfW(auxv_t) *entry = entries; entry->a_type != AT_NULL; entry++) {
        /* The kernel loaded an interpreter, so the file that it executed is not one. */
        if (entry->a_type == AT_BASE && entry->a_un.a_val) return false;
        if (entry->a_type == AT_PHDR) executed_headers = entry->a_un.a_val;
    }
    dl_iterate_phdr(copy_program_headers_address, &program_headers);
    return program_headers && program_headers != executed_headers;
}

/* Covers the options with which the loaders of glibc and musl run a program. musl also accepts `--option=value`. */
static bool has_separate_value(const char *option) {
    for (const char *cursor = option; *cursor; cursor++)
        if (*cursor == '=') return false;
    return !is_same_string(option, "--inhibit-cache") && !is_same_string(option, "--");
}

size_t remove_loader_arguments(char *command, size_t length) {
    const char *end = command + length, *argument = get_next_string(command);
    for (bool is_last_option = false; !is_last_option && argument < end && skip_prefix(argument, "--");) {
        const char *option = argument;
        is_last_option = is_same_string(option, "--");
        argument = get_next_string(option);
        if (argument < end && has_separate_value(option)) argument = get_next_string(argument);
    }
    /* The command was truncated before the program's name. */
    if (argument >= end) return length;
    size_t new_length = (size_t)(end - argument);
    for (size_t i = 0; i <= new_length; i++) command[i] = argument[i];
    return new_length;
}
