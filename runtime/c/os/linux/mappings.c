#include "mappings.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "elf_file.h"
#include "kernel.h"

#include <sys/stat.h>

struct mapping {
    struct range range;
    u64 offset, inode;
    bool is_readable, is_writable, is_executable;
    const char *path;
};

struct mapping_search {
    struct mapping result;
    struct mapping file_start; /* the last readable mapping up to `result` that is at offset 0 of a file */
    char text[MAPPING_SEARCH_BYTES - 256];
};
_Static_assert(sizeof(struct mapping_search) <= MAPPING_SEARCH_BYTES, "callers provide the buffer");

/* "start-end r-xp offset major:minor inode    path" */
static struct mapping parse_mapping(const char *cursor) {
    struct mapping mapping = {0};
    mapping.range.start = (uintptr_t)parse_number(&cursor, 16);
    mapping.range.end = (uintptr_t)parse_number(&cursor, 16);
    mapping.is_readable = cursor[0] == 'r';
    mapping.is_writable = cursor[1] == 'w';
    mapping.is_executable = cursor[2] == 'x';
    cursor += 5;
    mapping.offset = parse_number(&cursor, 16);
    parse_number(&cursor, 16);
    parse_number(&cursor, 16);
    mapping.inode = parse_number(&cursor, 10);
    while (*cursor == ' ') cursor++;
    mapping.path = cursor;
    return mapping;
}

static bool search_maps_file(const char *path, uintptr_t address, struct mapping_search *search) {
    long file = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return false;
    struct mapping *mapping = &search->result;
    char *text = search->text;
    mapping->range.end = 0;
    for (size_t kept_bytes = 0; mapping->range.end <= address;) {
        long read_bytes = SYSCALL(read, file, text + kept_bytes, sizeof search->text - kept_bytes);
        if (read_bytes <= 0) break;
        char *line = text, *end = text + kept_bytes + read_bytes;
        for (char *cursor = line; cursor < end && mapping->range.end <= address; cursor++) {
            if (*cursor != '\n') continue;
            *cursor = 0;
            *mapping = parse_mapping(line);
            if (!mapping->offset && mapping->is_readable && mapping->path[0]) search->file_start = *mapping;
            line = cursor + 1;
        }
        kept_bytes = (size_t)(end - line);
        if (mapping->range.end <= address) copy_bytes(text, line, kept_bytes);
    }
    SYSCALL(close, file);
    return mapping->range.end > address && mapping->range.start <= address;
}

/* An emulator shows the program's own mappings only in the first file, which is empty once the main thread exits. */
static bool find_mapping(uintptr_t address, struct mapping_search *search) {
    return search && (search_maps_file("/proc/self/maps", address, search) ||
                      search_maps_file("/proc/thread-self/maps", address, search));
}

bool find_file_mapping(uintptr_t address, void *buffer, struct range *range) {
    struct mapping_search *search = buffer;
    bool is_found = find_mapping(address, search);
    *range = is_found ? search->result.range : (struct range){0, UINTPTR_MAX};
    return is_found && search->result.inode && !search->result.is_writable;
}

#ifndef INSTRCC_SHARED
bool find_mapped_path(uintptr_t address, char *path, size_t size) {
    struct mapping_search *search = map_memory(sizeof *search);
    bool is_found = find_mapping(address, search) && search->result.inode;
    if (is_found) append_string(path, size, search->result.path);
    if (search) unmap_memory(search, sizeof *search);
    return is_found;
}
#endif

static struct mapped_object *add_object(const struct mapping *mapping, const struct mapping *file_start) {
    struct mapped_object *object = allocate_for_samples(sizeof *object + get_string_length(mapping->path) + 1);
    if (!object) return NULL;
    object->code = mapping->range;
    object->load_bias = mapping->range.start;
    append_string(object->path, PATH_BYTES, mapping->path);
    struct stat64 status;
    if (!SYSCALL(newfstatat, AT_FDCWD, object->path, &status, 0)) {
        object->file_size = (u64)status.st_size;
        object->modification_time = status.st_mtim.tv_sec;
    }
    if (file_start->inode == mapping->inode) read_elf_file(object, mapping->offset, file_start->range);
    PUSH(process->objects, object);
    return object;
}

bool is_still_mapped(struct mapped_object *object) {
    if (object->signature_word && !is_mapped_word_equal(object->signature_word, object->signature))
        object->is_unmapped = true;
    return !object->is_unmapped;
}

struct mapped_object *find_object(uintptr_t address) {
    for (struct mapped_object *object = LOAD(process->objects); object; object = object->next)
        if (is_in_range(object->code, address) && !object->is_unmapped && is_still_mapped(object)) return object;
    /* Wrong unwind rules lead to invalid addresses, and a search for one reads every mapping. */
    enum { INITIAL_FAILURE_LIMIT = 8, SAMPLES_PER_FAILURE = 64 };
    if (process->os.failed_object_lookups > INITIAL_FAILURE_LIMIT + process->run.samples.count / SAMPLES_PER_FAILURE)
        return NULL;
    /* Only the object that contains the address is read: any other might be unmapped meanwhile. */
    struct mapping_search *search = map_memory(sizeof *search);
    bool is_code = find_mapping(address, search) && search->result.is_executable;
    struct mapped_object *object = is_code ? add_object(&search->result, &search->file_start) : NULL;
    if (search) unmap_memory(search, sizeof *search);
    if (!object) ADD(process->os.failed_object_lookups, 1);
    return object;
}
