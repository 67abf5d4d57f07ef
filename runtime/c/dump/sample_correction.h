/* Turns the samples of a snapshot into the program's time: scales each thread's samples to its CPU clock, and subtracts
 * the effect of the probes. The profile holds only corrected samples, so every table and export agrees. */
#pragma once
#include "model.h"

/* The three steps, in order. The second is for each function that has pc records, once its counts are known. */
INTERNAL void scale_samples(struct snapshot *snapshot);
INTERNAL void subtract_probes_from_samples(struct function_result *result, const struct timing *timing);
/* Gives each call the samples of the stacks that pass through it. Returns false if there is no memory. */
INTERNAL bool sum_callee_samples(const struct snapshot *snapshot, struct arena *arena);

/* The corrected samples of the frame `id`, whose measure is time. */
INTERNAL struct sample_stats get_frame_samples(const struct snapshot *snapshot, u32 id);
