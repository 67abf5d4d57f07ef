// A weak definition is counted only if it is not overridden. An alias shares its target's counts.
// with: strong_definitions.c
// calls: call_overridden=3 call_weak=2 call_other_helper=1
#include "case.h"

void call_other_helper(void);

__attribute__((weak)) void call_overridden(void) {
    sink = 1; // count: 0
}

__attribute__((weak)) void call_weak(void) {
    sink = 2; // count: 2
}

// The other file has a static function of this name too.
OPAQUE static void run_helper(void) {
    sink = 3; // count: 3
}
void run_helper_alias(void) __attribute__((alias("run_helper")));
static void (*volatile alias_pointer)(void) = run_helper_alias;

int main(void) {
    call_overridden(), call_overridden(), call_overridden();
    call_weak(), call_weak();
    run_helper(), run_helper(), alias_pointer();
    call_other_helper();
}
