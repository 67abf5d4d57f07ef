// Two tables in one function, cases that fall through, and entries for unreachable cases, which
// point at the function's end.
// levels: -O0 -Os -O2
// oracle[-O2]: callgrind
// calls: run_case0=100 run_case1=200 run_case2=100 run_case3=200 run_case4=200 run_case5=400 dispatch_cases=600
#include "case.h"

#define DEFINE_CASE(name, value)                                                                   \
    OPAQUE void name(void) { sink += value; }
DEFINE_CASE(run_case0, 1)
DEFINE_CASE(run_case1, 10)
DEFINE_CASE(run_case2, 100)
DEFINE_CASE(run_case3, 1000)
DEFINE_CASE(run_case4, 10000)
DEFINE_CASE(run_case5, 100000)

OPAQUE void dispatch_cases(int first, int second) {
    switch (first) {
    case 0: run_case0(); // Falls through.
    case 1: run_case1(); break;
    case 2: run_case2(); break;
    case 4: run_case3(); break;
    case 6: run_case4(); break;
    case 7: run_case5(); break;
    default: __builtin_unreachable();
    }
    switch (second) {
    case 0: run_case3(); return;
    case 1: run_case4(); return;
    case 2: run_case5(); return;
    case 3: run_case5(); sink++; return;
    case 4: run_case5(); sink *= 1; return;
    case 9: run_case0(); sink--; return;
    }
}

int main(void) {
    static const int selectors[] = {0, 1, 2, 4, 6, 7};
    for (int i = 0; i < 600; i++)
        dispatch_cases(selectors[i % 6], i % 6);
    printf("%ld\n", sink);
}
