/* The profile's file. It is written in full without a name, and then given one that no other process's profile
 * has. The previous run's profile becomes NAME.old. An MPI rank writes NAME.rankN, and keeps NAME.old.rankN, so
 * that NAME.rank* matches one job. A file that is not a profile is never renamed or replaced. */
#pragma once
#include "../os.h"

enum { OUTPUT_PATH_BYTES = PATH_BYTES + 64 };

/* Too large for the stack. It must start zeroed. */
struct output_file {
    char path[OUTPUT_PATH_BYTES], directory[OUTPUT_PATH_BYTES];
    char temporary_path[OUTPUT_PATH_BYTES], scratch_path[OUTPUT_PATH_BYTES];
    char host_name_buffer[HOST_NAME_BUFFER_BYTES];
    size_t length_without_rank;
    bool has_pid_in_pattern, has_rank_in_pattern;
    bool is_unnamed; /* opened with O_TMPFILE */
    bool is_special; /* a device or a pipe, which is written in place */
};

/* Reads INSTRCC_OUT and the working directory, before the program can change either. */
INTERNAL void configure_output(void);
/* Under `instrcc run`. These return a path in `output`. */
INTERNAL const char *get_marker_path(struct output_file *output);
INTERNAL const char *get_run_lock_path(struct output_file *output);
/* Returns a descriptor. */
INTERNAL long open_output_file(struct output_file *output);
/* Closes `file`, and gives it its name unless there was an `error`. Returns that error, or a new one, or 0. */
INTERNAL long commit_output_file(struct output_file *output, long file, long error);
/* Returns the end of the message "cannot write PATH". */
INTERNAL const char *describe_output_error(long error);
