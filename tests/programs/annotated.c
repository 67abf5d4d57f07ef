// Loops with known counts. The tests find lines by the names in their comments.
#define OPAQUE __attribute__((noinline))
#define HIDE(value) __asm__ volatile("" : "+r"(value))

volatile long sink;

enum { NODES = 64, ELEMENTS = 1003 };

static struct node {
    struct node *next;
} nodes[NODES];
static float xs[ELEMENTS], ys[ELEMENTS];

OPAQUE struct node *chase(struct node *at, long steps) {
    while (steps--) // CHASE
        at = at->next;
    return at;
}

static inline long square(long value) {
    return value * value;
}

OPAQUE void store_every_fourth(long iterations) {
    for (long i = 0; i < iterations; i++) { // FOURTH
        HIDE(i);
        if (i % 4 == 0)
            sink = square(i);
        if (i == 7) {
            sink = 1111; // COLD
            sink = 2222;
            sink = 3333;
        }
    }
}

OPAQUE void scale(float *restrict to, const float *restrict from, int count) {
    for (int i = 0; i < count; i++) // SCALE
        to[i] += 3 * from[i];
}

int main(void) {
    for (int i = 0; i < NODES; i++)
        nodes[i].next = &nodes[(i + 1) % NODES];
    long steps = 5000;
    int count = ELEMENTS;
    HIDE(steps);
    HIDE(count);
    sink = chase(nodes, steps) - nodes;
    store_every_fourth(steps - 1000);
    scale(xs, ys, count);
}
