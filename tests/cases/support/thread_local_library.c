__thread long shared_total;
static __thread long local_total, local_calls;

long increment_in_library(void) {
    local_total += ++local_calls;
    return ++shared_total + local_total;
}
