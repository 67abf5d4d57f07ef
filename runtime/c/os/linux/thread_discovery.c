#include "thread_discovery.h"

#include "../../base/text.h"
#include "../../core/process.h"
#include "kernel.h"
#include "sampler.h"
#include "signal_stacks.h"

/* With many threads a listing is slow. The pause after one is at least this multiple of its CPU time. */
enum { LISTING_PAUSE_FACTOR = 20 };
#define EXIT_CHECK_PERIOD (100 * MILLISECOND)

/* The kernel's struct linux_dirent64. */
struct directory_entry {
    u64 inode, offset;
    uint16_t size;
    u8 type;
    char name[];
};

static bool reserve_thread_entry(struct thread_discovery *discovery) {
    if (discovery->count < discovery->capacity) return true;
    size_t size = discovery->capacity * sizeof *discovery->threads, new_size = size ? 2 * size : PAGE_BYTES;
    void *threads = size ? grow_mapping(discovery->threads, size, new_size) : map_memory(new_size);
    if (!threads) return false;
    discovery->threads = threads;
    discovery->capacity = new_size / sizeof *discovery->threads;
    return true;
}

/* Deletes the timers of the threads from index `start` to `end`, and removes their entries. */
static void forget_threads(struct thread_discovery *discovery, size_t start, size_t end) {
    if (start == end) return;
    for (size_t i = start; i < end; i++) SYSCALL(timer_delete, discovery->threads[i].timer_id);
    for (size_t i = end; i < discovery->count; i++) discovery->threads[i - (end - start)] = discovery->threads[i];
    discovery->count -= end - start;
}

/* Makes `tid` the entry at `index`. The entries that precede it in the old list are of threads that have exited.
 * Returns false if there is no memory. */
static bool update_thread_entry(struct thread_discovery *discovery, size_t index, int tid) {
    size_t old_index = index;
    while (old_index < discovery->count && discovery->threads[old_index].tid != tid) old_index++;
    forget_threads(discovery, index, old_index);
    if (index < discovery->count) return true;
    if (!reserve_thread_entry(discovery)) return false;
    discovery->threads[discovery->count++] = (struct discovered_thread){tid, request_discovery_signal(tid)};
    return true;
}

static void list_threads(struct thread_discovery *discovery) {
    long directory = SYSCALL(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return;
    int own_tid = get_thread_id();
    size_t count = 0;
    u64 buffer[256];
    for (long length; (length = SYSCALL(getdents64, directory, buffer, sizeof buffer)) > 0;) {
        for (long offset = 0; offset < length;) {
            const struct directory_entry *entry = (const struct directory_entry *)((const char *)buffer + offset);
            const char *name = entry->name;
            int tid = (int)parse_number(&name, 10);
            if (tid && tid != own_tid) count += update_thread_entry(discovery, count, tid);
            offset += entry->size;
        }
    }
    SYSCALL(close, directory);
    forget_threads(discovery, count, discovery->count);
}

/* If the program's last thread has ended by the system call `exit`, only the caller keeps the process alive. */
static void exit_if_last_thread(struct thread_discovery *discovery) {
    char text[1024];
    /* The main thread stays listed, without an address space. */
    if (read_task_file(process->run.pid, "/statm", text, sizeof text) <= 0 || !skip_prefix(text, "0 ")) return;
    list_threads(discovery);
    if (discovery->count != 1) return;
    /* The last field is the thread's wait status. */
    long offset = read_task_file(process->run.pid, "/stat", text, sizeof text);
    while (offset > 0 && text[offset - 1] != ' ') offset--;
    const char *status = offset > 0 ? text + offset : "0";
    SYSCALL(exit_group, parse_number(&status, 10) >> 8);
}

void discover_threads(struct thread_discovery *discovery) {
    i64 now = read_wall_clock();
    if (now < discovery->next_listing_ns) return;
    i64 start_cpu_ns = read_own_cpu_clock();
    list_threads(discovery);
    discovery->next_listing_ns = now + LISTING_PAUSE_FACTOR * (read_own_cpu_clock() - start_cpu_ns);
    if (discovery->count != 1 || now < discovery->next_exit_check_ns) return;
    discovery->next_exit_check_ns = now + EXIT_CHECK_PERIOD;
    exit_if_last_thread(discovery);
}

void finish_thread_discovery(struct thread_discovery *discovery) {
    forget_threads(discovery, 0, discovery->count);
    if (discovery->threads) unmap_memory(discovery->threads, discovery->capacity * sizeof *discovery->threads);
}

struct thread_slot *adopt_discovered_thread(ucontext_t *context) {
    struct thread_slot *slot = find_current_slot();
    if ((slot && slot->os.sampler.is_running) || !(slot = acquire_thread_slot())) return NULL;
    keep_signal_stack(slot, context);
    include_earlier_time(slot);
    return slot;
}
