#include "header.h"

#include "../core/process.h"

enum { MAX_COMMAND_COLUMNS = 100 };

const char *describe_inexact_reason(u32 reason) {
    switch (reason) {
    case INEXACT_FOREIGN_HANDLER:
        return "A signal handler was installed where the runtime could not see it. Counts are off by one for each time "
               "that it jumped out of a function.";
    case INEXACT_UNOBSERVED_EXIT:
        return "A function was left half-way where the runtime could not see it, as by a signal handler that it does "
               "not know.";
    case INEXACT_RUNNING_THREAD: return "A thread could not be stopped while its counts were read.";
    case INEXACT_SHARED_COUNTERS: return "Some threads had to share their counters.";
    case INEXACT_MIGRATED_FIBER: return "A fiber moved to a thread that had no counters of its own yet.";
    case INEXACT_CANCELLED: return "A thread may have been cancelled in the middle of a function.";
    case INEXACT_INTERRUPTED_IR:
        return "A function was left half-way, by a signal or the end of the process. Only --level=asm can repair its "
               "counts.";
    case INEXACT_UNOBSERVED_END:
        return "A process was killed, or called _exit or exec where the runtime could not see it. Counts are off by "
               "one in a function that it was executing.";
    default: return "The runtime ran out of memory.";
    }
}

static void write_duration(struct writer *out, i64 nanoseconds) {
    char text[NUMBER_TEXT_BYTES];
    int decimal_count = nanoseconds < 10 * MILLISECOND || nanoseconds >= SECOND ? 3 : 1;
    write_string(out, format_decimal((real)nanoseconds / (nanoseconds < SECOND ? 1e6 : 1e9), decimal_count, text));
    write_string(out, nanoseconds < SECOND ? " ms" : " s");
}

static void write_frequency(struct writer *out, real hertz) {
    char text[NUMBER_TEXT_BYTES];
    write_string(out, format_decimal(hertz / (hertz < 9e8 ? 1e6 : 1e9), 2, text));
    write_string(out, hertz < 9e8 ? " MHz" : " GHz");
}

static void write_command_line(struct writer *out, const struct dump *dump) {
    const struct invocation *invocation = &process->invocation;
    const char *end = invocation->command + get_min(invocation->command_length, MAX_COMMAND_COLUMNS);
    for (const char *argument = invocation->command; argument < end; argument = get_next_string(argument)) {
        write_printable_text(out, argument);
        write_string(out, " ");
    }
    write_string(out, "  ");
    if (dump->summaries)
        write_string(out, dump->hottest_unit);
    else
        write_string(out, process->modules.has_probe_free_code ? "no sample in your code" : "no instrumented code ran");
    write_string(out, dump->has_other_units ? " and others   " : "   ");
    write_string(out, dump->request->termination);
    write_string(out, "   ");
    write_grouped_number(out, count_threads());
    write_string(out, count_threads() == 1 ? " thread\n" : " threads\n");
}

static void write_time_line(struct writer *out, const struct dump *dump) {
    const struct timing *timing = dump->totals.timing;
    write_string(out, "time    ");
    write_duration(out, timing->cpu_ns);
    write_string(out, " of CPU");
    if (is_timed(timing)) {
        write_string(out, " = ");
        write_grouped_number(out, round_to_integer(convert_ns_to_cycles(timing, (real)timing->cpu_ns)));
        write_string(out, " cycles");
    }
    write_string(out, ", ");
    write_duration(out, timing->wall_ns);
    write_string(out, process->modules.has_probe_free_code ? " on the wall\n" : " on the wall; ");
    if (process->modules.has_probe_free_code) return;
    write_grouped_number(out, dump->totals.instruction_count);
    write_string(out, dump->is_hottest_ir ? " IR instructions\n" : " instructions\n");
}

static void write_clock_lines(struct writer *out, const struct dump *dump) {
    const struct timing *timing = dump->totals.timing;
    if (!is_timed(timing)) {
        write_string(out, "clocks  none: --time=off only counts\n");
        return;
    }
    write_string(out, "clocks  core ");
    write_frequency(out, timing->core_hz);
    write_string(out, timing->is_core_counted ? " (counted), " CLOCK_NAME " " : " (calibrated), " CLOCK_NAME " ");
    write_frequency(out, timing->tick_hz / get_ticks_per_step(timing));
    if (has_time_mode(timing, TIME_LABELS)) {
        write_string(out, "\n        a timestamp at every label, less ");
        write_grouped_number(out, round_to_integer(get_label_probe_cycles(timing, 1)));
        write_string(out, " cycles for each probe; labels shorter than that are rough");
    }
    if (has_time_mode(timing, TIME_AUTO)) {
        u64 sample_count = dump->totals.all_samples.count;
        bool is_probe_free = process->modules.has_probe_free_code;
        write_string(out, is_probe_free ? "\n        " : "\n        timestamps around loops, and ");
        write_grouped_number(out, sample_count);
        write_string(out, sample_count == 1 ? " sample" : " samples");
        write_string(out, dump->snapshot->has_perf_samples ? " from perf_event" : " from a CPU-time timer");
        if (sample_count < MIN_SAMPLE_COUNT)
            write_string(out,
                         is_probe_free
                             ? "\n        this run was too short to time: run it for longer"
                             : "\n        this run was too short to time its labels: run it for longer, or build with "
                               "--time=labels");
    }
    write_string(out, "\n");
}

static void write_event_lines(struct writer *out) {
    for (u32 measure = MEASURE_WAIT; measure < MAX_MEASURES; measure++) {
        if (!process->measures[measure].name[0]) continue;
        const char *reason = get_unavailable_reason(measure);
        write_string(out, "events  ");
        write_printable_text(out, process->measures[measure].name);
        write_string(out, reason ? " is unavailable: " : ": see instrcc report");
        write_string(out, reason ? reason : "");
        write_string(out, "\n");
    }
}

static void write_exactness_lines(struct writer *out, const struct dump *dump) {
    u32 reasons = dump->totals.inexact_reasons;
    if (process->modules.has_probe_free_code)
        write_string(out, "trust   code built with --counters=none has no counts, which ? stands for");
    else
        write_string(out, reasons ? "trust   counts marked * are not exact, and ? is a count that is withheld"
                                  : "trust   counts are exact");
    if (is_timed(dump->totals.timing))
        write_string(out, "; cycles are estimates, \xc2\xb1 is their 95% error, - was not measured");
    write_string(out, "\n");
    for (u32 reason = 1; reason <= reasons; reason <<= 1) {
        if (!(reasons & reason)) continue;
        write_string(out, "        ");
        write_string(out, describe_inexact_reason(reason));
        write_string(out, "\n");
    }
    if (dump->request->is_partial)
        write_string(out, "        This profile is partial: the program was still running.\n");
}

void write_header(struct writer *out, const struct dump *dump) {
    write_string(out, PROFILE_SIGNATURE "1\n\n");
    write_command_line(out, dump);
    write_time_line(out, dump);
    write_clock_lines(out, dump);
    write_event_lines(out);
    write_exactness_lines(out, dump);
}
