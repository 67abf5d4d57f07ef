/* Reads what unwinding needs from the headers of a mapped ELF file (System V ABI, chapters 4 and 5). */
#pragma once
#include "../../core/stack_tree.h"

/* Sets the `load_bias`, `unwind_tables` and signature of `object`, whose `code` is mapped from `code_offset` in its
 * file. `file_start` is a readable mapping of that file at offset 0. Changes nothing if it is not an ELF file. */
INTERNAL void read_elf_file(struct mapped_object *object, u64 code_offset, struct range file_start);
