#include "case.h"

void call_overridden(void) { puts("strong"); }

OPAQUE static void run_helper(void) { puts("the other helper"); }

void call_other_helper(void) { run_helper(); }
