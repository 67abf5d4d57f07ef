#include "environment.h"

#include "../../base/credentials.h"
#include "../../base/text.h"
#include "../../core/process.h"
#include "kernel.h"
#include "libc.h"
#include "loader.h"

#include <sys/stat.h>

INTERNAL_DEFINITION char **initial_environment;

static const char *get_variable(const char *prefix) {
    for (char **entry = &environ ? environ : initial_environment; entry && *entry; entry++) {
        const char *value = skip_prefix(*entry, prefix);
        if (value && *value) return value;
    }
    return NULL;
}

const char *get_setting(const char *prefix) { return process->os.is_privileged ? NULL : get_variable(prefix); }

u32 parse_decimal(const char *text) {
    u32 number = 0;
    while (text && *text >= '0' && *text <= '9' && number < INT32_MAX / 10) number = number * 10 + (u32)(*text++ - '0');
    return number;
}

/* A launcher within a batch job has its own ranks, so the resource managers come last. */
static void read_mpi_rank(struct invocation *invocation) {
    static const struct {
        char rank[24], size[24]; /* `size` is empty if the launcher gives none */
        bool is_size_required;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK=", "OMPI_COMM_WORLD_SIZE=", false},
        {"MV2_COMM_WORLD_RANK=", "MV2_COMM_WORLD_SIZE=", false},
        {"PMI_RANK=", "PMI_SIZE=", false},
        {"PMI_ID=", "", false}, /* Hydra with -pmi-port */
        {"MPI_RANKID=", "MPI_NRANKS=", false},
        {"MP_CHILD=", "MP_PROCS=", false},
        {"JSM_NAMESPACE_RANK=", "JSM_NAMESPACE_SIZE=", false},
        {"PMIX_RANK=", "SLURM_STEP_NUM_TASKS=", false},
        {"PALS_RANKID=", "", false},
        {"ALPS_APP_PE=", "", false},
        {"FLUX_TASK_RANK=", "FLUX_JOB_SIZE=", false},
        /* Slurm also gives a rank, and no size, to the batch script itself. */
        {"SLURM_PROCID=", "SLURM_STEP_NUM_TASKS=", true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(launchers); i++) {
        const char *rank = get_variable(launchers[i].rank);
        if (!rank) continue;
        invocation->rank = parse_decimal(rank);
        invocation->rank_count = launchers[i].size[0] ? parse_decimal(get_variable(launchers[i].size)) : 0;
        invocation->has_rank = invocation->rank_count ? invocation->rank_count > 1 : !launchers[i].is_size_required;
        return;
    }
}

void read_invocation(void) {
    struct invocation *invocation = &process->invocation;
    process->os.is_privileged = SYSCALL(getuid, 0) != SYSCALL(geteuid, 0) || SYSCALL(getgid, 0) != SYSCALL(getegid, 0);
    process->os.stack_top = getauxval ? getauxval(AT_EXECFN) : (uintptr_t)initial_environment;
    process->os.capabilities = getauxval ? getauxval(AT_HWCAP2) : 0;
    long length = read_file("/proc/self/cmdline", invocation->command, sizeof invocation->command);
    if (length > 0 && is_started_through_loader())
        length = (long)remove_loader_arguments(invocation->command, (size_t)length);
    invocation->command_length = redact_credentials(invocation->command, length < 0 ? 0 : (size_t)length);
    invocation->fork_group_id = process->run.clocks.start_ticks ^ (u64)process->run.pid << 31;
    read_mpi_rank(invocation);
}

bool find_run_directory(char *path, size_t size) {
    enum { MAX_ANCESTOR_COUNT = 32 };
    u64 pid = (u64)SYSCALL(getppid, 0);
    for (int i = 0; i < MAX_ANCESTOR_COUNT && pid; i++) {
        char text[128] = "/proc/";
        append_number(text, sizeof text, pid);
        size_t prefix_length = get_string_length(text);
        append_string(text, sizeof text, "/fd/" STRINGIFY(RUN_DIRECTORY_DESCRIPTOR) "/");
        path[0] = 0;
        append_string(path, size, text);
        append_string(text, sizeof text, RUN_LOCK_NAME);
        struct stat64 status;
        if (!SYSCALL(newfstatat, AT_FDCWD, text, &status, 0)) return true;
        text[prefix_length] = 0;
        append_string(text, sizeof text, "/stat");
        /* "PID (NAME) STATE PARENT", where NAME may contain any character. */
        long offset = read_file(text, text, sizeof text);
        while (offset > 0 && text[offset - 1] != ')') offset--;
        const char *parent = text + offset + sizeof " S " - 1;
        pid = offset > 0 && parent < text + sizeof text ? parse_number(&parent, 10) : 0;
    }
    path[0] = 0;
    return false;
}
