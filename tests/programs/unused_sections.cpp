// Links only if the linker discards the unused function with its jump table and exception table, and the unused variable.
void defined_nowhere(int);
struct Undefined {
    virtual ~Undefined();
};

void (*unused_pointer)(int) = defined_nowhere;
const char *used_pointer = "used";

int unused_function(int selector) try {
    switch (selector) {
    case 0: defined_nowhere(7); [[fallthrough]];
    case 1: defined_nowhere(3); [[fallthrough]];
    case 2: defined_nowhere(9); [[fallthrough]];
    case 3: defined_nowhere(1); [[fallthrough]];
    case 4: defined_nowhere(4);
    }
    return 0;
} catch (Undefined &) {
    return 1;
}

int main() { return used_pointer[0] != 'u'; }
