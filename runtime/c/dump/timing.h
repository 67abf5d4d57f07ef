/* The clocks of a run at one moment, and the conversions to cycles that follow from them. */
#pragma once
#include "../core/clock.h"
#include "../core/records.h"

/* Fewer samples than this say nothing about any one label. */
enum { MIN_SAMPLE_COUNT = 20 };

struct timing {
    real tick_hz, core_hz;
    bool is_core_counted; /* core_hz is from a hardware counter */
    i64 wall_ns, cpu_ns, kernel_ns;
    u32 time_modes; /* a bit for that of each loaded or unloaded module */
    struct calibration calibration;
};

INTERNAL struct timing read_timing(void);

static inline bool has_time_mode(const struct timing *timing, enum time_mode mode) {
    return timing->time_modes >> mode & 1;
}

static inline bool is_timed(const struct timing *timing) { return timing->time_modes & ~(1U << TIME_OFF); }

static inline real get_ticks_per_step(const struct timing *timing) {
    return (real)(1LL << timing->calibration.tick_shift);
}

static inline real convert_ticks_to_cycles(const struct timing *timing, real ticks) {
    return ticks * timing->core_hz / timing->tick_hz;
}

static inline real convert_ns_to_cycles(const struct timing *timing, real nanoseconds) {
    return nanoseconds * timing->core_hz / SECOND;
}

/* Returns the cost of `probe_count` probes at labels. */
static inline real get_label_probe_cycles(const struct timing *timing, i64 probe_count) {
    real ticks = clamp_to_zero((real)probe_count) * (real)timing->calibration.label_probe_256ths / 256;
    return convert_ticks_to_cycles(timing, ticks);
}

/* Returns the time in `ticks` without the probes of a label that was reached `count` times. */
static inline real get_label_cycles(const struct timing *timing, u64 ticks, i64 count) {
    return clamp_to_zero(convert_ticks_to_cycles(timing, (real)ticks) - get_label_probe_cycles(timing, count));
}
