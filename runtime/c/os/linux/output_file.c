#include "output_file.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "../../dump/header.h"
#include "environment.h"
#include "kernel.h"

#include <sys/file.h>
#include <sys/stat.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* What the last line of a profile says of the process that wrote it. */
struct end_record {
    int pid; /* 0 if the file has no such line */
    bool is_partial, is_before_exec;
};

static struct file_identity get_file_identity(const char *path) {
    struct stat64 status;
    if (SYSCALL(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW)) return (struct file_identity){0, 0};
    return (struct file_identity){status.st_ino, status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec};
}

static bool has_identity(const char *path, struct file_identity expected) {
    struct file_identity actual = get_file_identity(path);
    return actual.inode == expected.inode && actual.modification_ns == expected.modification_ns;
}

static bool is_existing_path(const char *path) { return !has_identity(path, (struct file_identity){0, 0}); }

static bool is_special_file(const char *path) {
    struct stat64 status;
    return !SYSCALL(newfstatat, AT_FDCWD, path, &status, 0) &&
           (!S_ISREG(status.st_mode) || skip_prefix(path, "/dev/std") || skip_prefix(path, "/dev/fd/"));
}

/* Whether there is no file at `path`, or one that is empty or a profile. Any other file is the user's. */
static bool is_replaceable(const char *path) {
    struct stat64 status;
    if (SYSCALL(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW)) return true;
    if (!S_ISREG(status.st_mode)) return false;
    char start[sizeof BYTE_ORDER_MARK + sizeof PROFILE_SIGNATURE] = {0};
    read_file(path, start, sizeof start);
    return !status.st_size || skip_prefix(start, PROFILE_SIGNATURE) ||
           skip_prefix(start, BYTE_ORDER_MARK PROFILE_SIGNATURE);
}

static void append_to_path(char *path, const char *suffix) { append_string(path, OUTPUT_PATH_BYTES, suffix); }

static void append_numbered_suffix(char *path, const char *suffix, u64 number) {
    append_to_path(path, suffix);
    append_number(path, OUTPUT_PATH_BYTES, number);
}

static char *copy_path(char *destination, const char *source) {
    destination[0] = 0;
    append_to_path(destination, source);
    return destination;
}

/* Ranks exit together, so each needs its own name. */
static void append_rank(const struct output_file *output, char *path) {
    if (process->invocation.has_rank && !output->has_pid_in_pattern && !output->has_rank_in_pattern)
        append_numbered_suffix(path, ".rank", process->invocation.rank);
}

/* Keeps the part of `path` up to its last slash. */
static void remove_file_name(char *path) {
    size_t length = get_string_length(path);
    while (length && path[length - 1] != '/') length--;
    path[length] = 0;
}

/* Replaces the path of a symbolic link with that of its target, which need not exist. */
static void follow_links(struct output_file *output) {
    enum { MAX_LINK_COUNT = 40 };
    struct stat64 status;
    /* The kernel refuses a cycle, and another user's link in a world-writable directory. */
    long error = SYSCALL(newfstatat, AT_FDCWD, output->path, &status, 0);
    for (int i = 0; (!error || error == -ENOENT) && i < MAX_LINK_COUNT; i++) {
        char *target = output->scratch_path;
        long length = SYSCALL(readlinkat, AT_FDCWD, output->path, target, PATH_BYTES);
        if (length <= 0) return;
        target[length] = 0;
        if (target[0] == '/') output->path[0] = 0;
        remove_file_name(output->path);
        append_to_path(output->path, target);
        output->length_without_rank = get_string_length(output->path);
        output->has_rank_in_pattern = true;
    }
}

static void expand_pattern(struct output_file *output) {
    const struct output_config *config = &process->os.output;
    char *path = copy_path(output->path, "");
    if (config->pattern[0] != '/' && config->directory[0] == '/') {
        append_to_path(path, config->directory);
        append_to_path(path, "/");
    }
    for (const char *cursor = config->pattern; *cursor; cursor++) {
        char literal[2] = {*cursor, 0};
        if (skip_prefix(cursor, "%p")) {
            append_numbered_suffix(path, "", (u64)process->run.pid);
            output->has_pid_in_pattern = true, cursor++;
        } else if (skip_prefix(cursor, "%r")) {
            append_numbered_suffix(path, "", process->invocation.rank);
            output->has_rank_in_pattern = true, cursor++;
        } else if (config->is_under_run && skip_prefix(cursor, "%u")) {
            append_numbered_suffix(path, "", process->run.clocks.start_ticks);
            cursor++;
        } else if (skip_prefix(cursor, "%h")) {
            append_to_path(path, get_host_name(output->host_name_buffer));
            cursor++;
        } else {
            append_to_path(path, literal);
            cursor += skip_prefix(cursor, "%%") != NULL;
        }
    }
    output->length_without_rank = get_string_length(path);
    output->is_special = is_special_file(path);
    if (output->is_special) return;
    append_rank(output, path);
    follow_links(output);
}

void configure_output(void) {
    struct output_config *config = &process->os.output;
    const char *pattern = get_setting("INSTRCC_OUT=");
    if (!pattern && !process->os.is_privileged && find_run_directory(config->pattern, sizeof config->pattern))
        pattern = PROFILE_PATTERN;
    append_string(config->pattern, sizeof config->pattern, pattern ? pattern : "prof.out");
    for (const char *cursor = config->pattern; *cursor; cursor++)
        config->is_under_run |= is_same_string(cursor, "/" PROFILE_PATTERN);
    if (SYSCALL(getcwd, config->directory, sizeof config->directory) < 0) config->directory[0] = 0;
    struct output_file *output = map_memory(sizeof *output);
    if (!output) return;
    expand_pattern(output);
    config->file_at_start = get_file_identity(output->path);
    unmap_memory(output, sizeof *output);
}

const char *get_marker_path(struct output_file *output) {
    expand_pattern(output);
    append_to_path(output->path, MARKER_SUFFIX);
    return output->path;
}

const char *get_run_lock_path(struct output_file *output) {
    expand_pattern(output);
    remove_file_name(output->path);
    append_to_path(output->path, RUN_LOCK_NAME);
    return output->path;
}

long open_output_file(struct output_file *output) {
    expand_pattern(output);
    if (output->is_special) {
        /* A pipe with no reader must not block the program. */
        long file = SYSCALL(openat, AT_FDCWD, output->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (file >= 0) SYSCALL(fcntl, file, F_SETFL, O_APPEND);
        return file;
    }
    char *directory = copy_path(output->directory, output->path);
    remove_file_name(directory);
    append_to_path(directory, ".");
    append_numbered_suffix(copy_path(output->temporary_path, directory), "instrcc-", read_ticks());
    bool can_link = is_existing_path("/proc/thread-self/fd");
    long file = can_link ? SYSCALL(openat, AT_FDCWD, directory, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
    output->is_unnamed = file >= 0;
    if (output->is_unnamed) return file;
    return SYSCALL(openat, AT_FDCWD, output->temporary_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static struct end_record read_end_record(const char *path) {
    enum { TAIL_BYTES = 64 };
    char tail[TAIL_BYTES + 1] = {0};
    long file = SYSCALL(openat, AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0) {
        SYSCALL(lseek, file, -TAIL_BYTES, SEEK_END);
        SYSCALL(read, file, tail, TAIL_BYTES);
        SYSCALL(close, file);
    }
    const char *cursor = NULL;
    for (const char *start = tail; *start && !cursor; start++) cursor = skip_prefix(start, "{\"end\":{\"pid\":");
    if (!cursor) return (struct end_record){0, false, false};
    int pid = (int)parse_decimal(cursor);
    while (*cursor >= '0' && *cursor <= '9') cursor++;
    return (struct end_record){pid, skip_prefix(cursor, ",\"partial\":true"),
                               skip_prefix(cursor, ",\"partial\":false,\"exec\"")};
}

/* NAME.PID, or NAME.PID.1 and so on if an earlier process had the same pid. */
static const char *find_unused_path(struct output_file *output, int pid) {
    for (u64 attempt = 0;; attempt++) {
        char *path = copy_path(output->scratch_path, output->path);
        append_numbered_suffix(path, ".", (u64)pid);
        if (attempt) append_numbered_suffix(path, ".", attempt);
        if (!is_existing_path(path)) return path;
    }
}

static long rename_file(const char *old_path, const char *new_path) {
    return SYSCALL(renameat, AT_FDCWD, old_path, AT_FDCWD, new_path);
}

static const char *get_old_path(struct output_file *output) {
    char *old_path = copy_path(output->scratch_path, output->path);
    old_path[output->length_without_rank] = 0;
    append_to_path(old_path, ".old");
    append_rank(output, old_path);
    return old_path;
}

/* Chooses this process's path, and renames the file that is there. Returns NULL, and sets `*error`, on failure. */
static const char *reserve_final_path(struct output_file *output, long *error) {
    const struct output_history *history = &process->run.os.output;
    int pid = process->run.pid;
    if (history->path[0] && has_identity(history->path, history->identity)) return history->path;
    if (process->is_forked && !output->has_pid_in_pattern) return find_unused_path(output, pid);
    if (!is_existing_path(output->path)) return output->path;
    if (!is_replaceable(output->path)) {
        print_error(output->path, " is not a profile and stays as it is; writing ", find_unused_path(output, pid));
        return output->scratch_path;
    }
    struct end_record existing = read_end_record(output->path);
    bool is_running = existing.is_partial && existing.pid != pid && SYSCALL(kill, existing.pid, 0) != -ESRCH;
    if (output->has_pid_in_pattern || is_running || (existing.is_before_exec && existing.pid == pid))
        return find_unused_path(output, pid);
    /* Of processes that overlap, the last to exit keeps the plain name: a parent, not its children. */
    bool is_from_earlier_run = has_identity(output->path, process->os.output.file_at_start) || !existing.pid;
    if (is_from_earlier_run && is_replaceable(get_old_path(output))) {
        /* ext4 flushes a file at once when it is renamed over another. */
        SYSCALL(unlinkat, AT_FDCWD, output->scratch_path, 0);
    } else {
        find_unused_path(output, existing.pid);
    }
    *error = rename_file(output->path, output->scratch_path);
    return *error ? NULL : output->path;
}

long commit_output_file(struct output_file *output, long file, long error) {
    enum { MAX_LOCK_ATTEMPTS = 500 };
    if (output->is_unnamed && !error) {
        append_numbered_suffix(copy_path(output->scratch_path, ""), "/proc/thread-self/fd/", (u64)file);
        error = SYSCALL(linkat, AT_FDCWD, output->scratch_path, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW);
    }
    long close_error = SYSCALL(close, file);
    error = error ? error : close_error;
    if (output->is_special) return error;
    long directory = SYSCALL(openat, AT_FDCWD, output->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (int i = 0; i < MAX_LOCK_ATTEMPTS && SYSCALL(flock, directory, LOCK_EX | LOCK_NB) == -EAGAIN; i++)
        sleep_nanoseconds(MILLISECOND);
    const char *path = error ? NULL : reserve_final_path(output, &error);
    if (path && !(error = rename_file(output->temporary_path, path))) {
        struct output_history *history = &process->run.os.output;
        history->identity = get_file_identity(path);
        if (path != history->path) {
            history->path[0] = 0;
            append_string(history->path, sizeof history->path, path);
        }
    }
    if (error) SYSCALL(unlinkat, AT_FDCWD, output->temporary_path, 0);
    /* A child that another thread forks meanwhile would otherwise keep the lock. */
    SYSCALL(flock, directory, LOCK_UN);
    SYSCALL(close, directory);
    return error;
}

const char *describe_output_error(long error) {
    switch (-error) {
    case EACCES:
    case EPERM: return ": permission denied";
    case EROFS: return ": the file system is read-only";
    case ENOENT:
    case ENOTDIR: return ": its directory does not exist";
    case EISDIR: return ": it is a directory";
    case ENOSPC:
    case EDQUOT: return ": no space is left";
    case EFBIG: return ": it exceeds the file size limit";
    case ENAMETOOLONG: return ": the name is too long";
    case EMFILE:
    case ENFILE: return ": too many files are open";
    case ENOMEM: return ": out of memory";
    case ENXIO:
    case EPIPE: return ": the pipe has no reader";
    default: return ": input/output error";
    }
}
