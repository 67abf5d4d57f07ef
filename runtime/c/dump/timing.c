#include "timing.h"

#include "../core/process.h"

/* The cycle counter advances in steps of about 4 ms. */
#define MIN_COUNTED_NS (400 * MILLISECOND)

struct timing read_timing(void) {
    enum { ATTEMPT_COUNT = 6 };
    const struct run_clocks *clocks = &process->run.clocks;
    struct timing timing = {.time_modes = process->modules.time_modes, .calibration = process->calibration};
    const struct calibration *calibration = &timing.calibration;
    timing.cpu_ns = read_process_cpu_clock() - clocks->start_cpu - clocks->monitor_thread_cpu;
    i64 kernel_ns = get_process_usage().kernel_ns - clocks->start_kernel - clocks->monitor_thread_cpu;
    if (clocks->last_observed_cpu) {
        i64 observed_ns = clocks->last_observed_cpu - clocks->start_cpu,
            sampled_ns = (i64)process->run.samples.total_ns;
        timing.cpu_ns = observed_ns > sampled_ns ? observed_ns : sampled_ns;
        kernel_ns = 0;
    }
    timing.kernel_ns = kernel_ns < 0 ? 0 : (i64)get_min((u64)kernel_ns, (u64)timing.cpu_ns);
    timing.wall_ns = read_wall_clock() - clocks->start_wall;

    size_t hundreds = (size_t)get_max(200, 8ULL << get_min(calibration->tick_shift, 10));
    u64 chain_ticks = is_timed(&timing) ? (u64)time_addition_chain(hundreds, ATTEMPT_COUNT) : 0;
    i64 elapsed = read_wall_clock() - clocks->start_wall;
    timing.tick_hz = (real)get_max(read_ticks() - clocks->start_ticks, 1) * SECOND / (real)get_max((u64)elapsed, 1);
    timing.core_hz = is_timed(&timing) ? timing.tick_hz * (real)hundreds * 100 / (real)get_max(chain_ticks, 1) : 0;
    if (process->run.samples.count >= MIN_SAMPLE_COUNT && calibration->chain_ticks)
        timing.core_hz = timing.tick_hz * (real)calibration->chain_cycles / (real)calibration->chain_ticks;
    timing.is_core_counted = clocks->counted_cycles && clocks->counted_ns >= MIN_COUNTED_NS;
    if (timing.is_core_counted) timing.core_hz = (real)clocks->counted_cycles * SECOND / (real)clocks->counted_ns;
    return timing;
}
