// Its constructor runs before any of the program's, and its destructor after all of them.
#include "case.h"

DEFINE_WORK(run_library_loop)

__attribute__((constructor)) OPAQUE static void initialize_library(void) { run_library_loop(100); }
__attribute__((destructor)) OPAQUE static void finalize_library(void) { run_library_loop(100); }
