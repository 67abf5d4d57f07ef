// Children start from zero in the middle of their parent's loop, so nothing is counted twice.
// flags[clang]: -mllvm -rotation-max-header-size=0
// processes: 4
// calls: main=1 spawn_children=1 run_in_parent=2 run_in_child=3
// loop: run_in_parent entries=2 iterations=2000
// loop: run_in_child entries=3 iterations=300
#include "case.h"

DEFINE_WORK(run_in_parent)
DEFINE_WORK(run_in_child)

OPAQUE int spawn_children(int children) {
    for (int i = 0; i < HIDE(children); i++) {
        sink = i; // count: 3
        pid_t child = fork();
        sink = -i; // count: 6
        if (child == 0)
            return 0;
        CHECK(wait_for_child(child) == 0);
    }
    return 1;
}

int main(void) {
    run_in_parent(1000);
    if (spawn_children(3))
        run_in_parent(1000);
    else
        run_in_child(100);
}
