// A host that prints which signals have a handler after it has called `work`.
#include "case.h"

long work(long iterations);

int main(void) {
    work(1000);
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL) printf("%d\n", number);
    }
}
