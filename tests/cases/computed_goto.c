// An interpreter that dispatches through label addresses, and one that adds label differences.
// oracle[-O2]: callgrind
#include "case.h"

static volatile long added, doubled, jumped, ended;

OPAQUE long interpret_bytecode(const unsigned char *code, long remaining) {
    static const void *const labels[] = {&&add, &&twice, &&repeat, &&end};
    const unsigned char *program_counter = code;
    long value = 0;
    goto *labels[*program_counter++];
add:
    added = ++value; // count: 2000
    goto *labels[*program_counter++];
twice:
    doubled = value = value * 2 % 1009; // count: 1000
    goto *labels[*program_counter++];
repeat:
    jumped = --remaining; // count: 1000
    program_counter = remaining > 0 ? code : program_counter;
    goto *labels[*program_counter++];
end:
    ended = 1; // count: 1
    return value;
}

OPAQUE void jump_by_offset(int index) {
    static const int offsets[] = {0, &&second - &&first, &&third - &&first};
    goto *(&&first + offsets[index]);
first:
    added = 1; // count: 10
second:
    doubled = 2; // count: 20
third:
    jumped = 3; // count: 30
}

int main(void) {
    static const unsigned char code[] = {0, 1, 0, 2, 3};
    printf("%ld\n", interpret_bytecode(code, 1000));
    for (int i = 0; i < 30; i++)
        jump_by_offset(i % 3);
}
