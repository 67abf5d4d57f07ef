/* Measures the core's true frequency with a hardware counter, if there is one. */
#pragma once
#include "../../base/prelude.h"

/* Updates `counted_cycles`. Only the first thread to call it is counted. */
INTERNAL void read_cycle_counter(int tid);
