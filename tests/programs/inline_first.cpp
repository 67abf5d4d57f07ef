// With inline_second.cpp: functions that both files define, and two with identical code.
#include "shared_inline.h"

long second();

extern "C" {
DEFINE_WORK(run_first_copy)
DEFINE_WORK(run_second_copy)
}

int main() {
    shared_inline(HIDE(100));
    run_first_copy(10);
    run_second_copy(20);
    printf("%ld\n", shared_template<1>(HIDE(1)) + second());
}
