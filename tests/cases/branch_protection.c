// With indirect branch tracking, `endbr64` must stay the first instruction at its target.
// flags: -fcf-protection=full
// calls: run_target=10 dispatch_labels=1
#include "case.h"

static int starts_with_endbr(const void *code) {
    const volatile unsigned char *bytes = HIDE((const unsigned char *)code);
    return bytes[0] == 0xf3 && bytes[1] == 0x0f && bytes[2] == 0x1e && (bytes[3] | 1) == 0xfb;
}

OPAQUE void run_target(void) { sink = 1; }

static void (*volatile pointer)(void) = run_target;

OPAQUE void dispatch_labels(int remaining) {
    static void *volatile labels[] = {&&again, &&done};
    CHECK(starts_with_endbr(labels[0]) && starts_with_endbr(labels[1]));
    goto *labels[0];
again:
    pointer();
    goto *labels[--remaining == 0];
done:
    sink = 2; // count: 1
}

int main(void) {
    CHECK(starts_with_endbr((const void *)run_target));
    dispatch_labels(10);
}
