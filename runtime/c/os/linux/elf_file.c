#include "elf_file.h"

#include "../../base/text.h"
#include "eh_frame.h"
#include "kernel.h"

#include <link.h>

/* The first `size` bytes of a file. */
struct file_view {
    const u8 *bytes;
    size_t size;
};

/* Returns NULL unless `view` contains all `size` bytes at `offset`. */
static const void *get_file_bytes(struct file_view view, size_t offset, size_t size) {
    return view.bytes && offset <= view.size && size <= view.size - offset ? view.bytes + offset : NULL;
}

/* Returns an empty view if the file was deleted, or cannot be read. */
static struct file_view map_whole_file(const struct mapped_object *object) {
    size_t size = (size_t)object->file_size;
    long file = size ? SYSCALL(openat, AT_FDCWD, object->path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) return (struct file_view){NULL, 0};
    const u8 *bytes = to_mapping(SYSCALL(mmap, 0, size, PROT_READ, MAP_PRIVATE, file));
    SYSCALL(close, file);
    return (struct file_view){bytes, bytes ? size : 0};
}

static bool is_readable_range(struct range range) {
    const uintptr_t word_mask = ~(uintptr_t)(sizeof(u32) - 1);
    return range.start < range.end && compare_word_safely((const void *)(range.start & word_mask), 0) != -EFAULT &&
           compare_word_safely((const void *)((range.end - 1) & word_mask), 0) != -EFAULT;
}

/* Segments can share a page of the file, so that several are mapped from one offset. The source of `object->code` is an
 * executable segment that it contains, or that it overlaps if mprotect has split it. Returns false if there is none. */
static bool find_load_bias(struct mapped_object *object, u64 code_offset, const ElfW(Phdr) * segments, size_t count) {
    u64 code_end_offset = code_offset + (object->code.end - object->code.start);
    bool is_found = false;
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        if (segment->p_offset >= code_end_offset || segment->p_offset + segment->p_filesz <= code_offset) continue;
        object->load_bias = object->code.start - (uintptr_t)code_offset - (segment->p_vaddr - segment->p_offset);
        is_found = true;
        if (segment->p_offset >= code_offset && segment->p_offset + segment->p_filesz <= code_end_offset) break;
    }
    return is_found;
}

/* Returns the first word of the build id among `notes`, or NULL. */
static const u32 *find_build_id(struct range notes, u64 alignment) {
    for (u64 address = notes.start; address + sizeof(ElfW(Nhdr)) <= notes.end;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(uintptr_t)address;
        u64 descriptor = round_up(address + sizeof *note + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && descriptor + sizeof(u32) <= notes.end)
            return (const u32 *)(uintptr_t)descriptor;
        address = round_up(descriptor + note->n_descsz, alignment);
    }
    return NULL;
}

static void read_segments(struct mapped_object *object, const ElfW(Phdr) * segments, size_t count) {
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type != PT_GNU_EH_FRAME && segment->p_type != PT_NOTE) continue;
        uintptr_t start = object->load_bias + segment->p_vaddr;
        struct range range = {start, start + segment->p_filesz};
        if (start % sizeof(u32) || !is_readable_range(range)) continue;
        if (segment->p_type == PT_GNU_EH_FRAME && has_search_table((const u8 *)start))
            object->unwind_tables.index = (const u8 *)start;
        if (segment->p_type == PT_NOTE && !object->signature_word)
            object->signature_word = find_build_id(range, segment->p_align == 8 ? 8 : 4);
    }
}

/* Linkers put .plt, .plt.got and .plt.sec next to each other. */
static void add_plt_section(struct range *plt, struct range section) {
    enum { MAX_PADDING_BYTES = 64 };
    if (!plt->end)
        *plt = section;
    else if (section.start - plt->end < MAX_PADDING_BYTES)
        plt->end = section.end;
}

static void read_sections(struct mapped_object *object, const ElfW(Ehdr) * header, struct file_view file) {
    const ElfW(Shdr) *sections = get_file_bytes(file, header->e_shoff, header->e_shnum * sizeof *sections);
    if (!sections || header->e_shstrndx >= header->e_shnum) return;
    size_t names_size = sections[header->e_shstrndx].sh_size;
    const char *names = get_file_bytes(file, sections[header->e_shstrndx].sh_offset, names_size);
    if (!names || !names_size || names[names_size - 1]) return;
    for (const ElfW(Shdr) *section = sections; section < sections + header->e_shnum; section++) {
        if (!(section->sh_flags & SHF_ALLOC) || section->sh_name >= names_size) continue;
        uintptr_t start = object->load_bias + section->sh_addr;
        struct range range = {start, start + section->sh_size};
        if (skip_prefix(names + section->sh_name, ".plt")) add_plt_section(&object->unwind_tables.plt, range);
        if (!is_same_string(names + section->sh_name, ".eh_frame")) continue;
        /* The path can lead to a different file, for example after chroot. */
        const u32 *first_word = get_file_bytes(file, section->sh_offset, sizeof *first_word);
        if (first_word && is_readable_range(range) && is_mapped_word_equal((const void *)start, *first_word))
            object->unwind_tables.eh_frame = range;
    }
}

void read_elf_file(struct mapped_object *object, u64 code_offset, struct range file_start) {
    enum { ELF_MAGIC = 0x464c457f };
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file_start.start;
    if (!is_mapped_word_equal(header, ELF_MAGIC)) return;
    /* Section headers are never loaded. Program headers need not be, but they are all that a deleted file has. */
    struct file_view file = map_whole_file(object), loaded = {(const u8 *)header, file_start.end - file_start.start};
    const ElfW(Phdr) *segments = get_file_bytes(loaded, header->e_phoff, header->e_phnum * sizeof *segments);
    if (!segments) segments = get_file_bytes(file, header->e_phoff, header->e_phnum * sizeof *segments);
    if (segments && find_load_bias(object, code_offset, segments, header->e_phnum)) {
        read_segments(object, segments, header->e_phnum);
        read_sections(object, header, file);
        if (!object->signature_word) object->signature_word = find_distinctive_word(&object->unwind_tables);
        if (object->signature_word) object->signature = *object->signature_word;
    }
    if (file.bytes) unmap_memory((void *)file.bytes, file.size);
}
