/*
 * The least program that does the work of `tally stat -e task-clock,page-faults,cs,migrations
 * COMMAND`.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    static const uint64_t configs[] = {PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS,
                                       PERF_COUNT_SW_CONTEXT_SWITCHES,
                                       PERF_COUNT_SW_CPU_MIGRATIONS};
    int fds[4];
    for (int i = 0; i < 4; i++) {
        struct perf_event_attr attr = {.size = sizeof attr,
                                       .type = PERF_TYPE_SOFTWARE,
                                       .config = configs[i],
                                       .disabled = 1,
                                       .inherit = 1,
                                       .enable_on_exec = 1};
        fds[i] = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    }
    if (argc < 2)
        return 2;
    if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
        execv(argv[1], argv + 1);
        _exit(127);
    }
    wait(NULL);
    unsigned long long counts[4];
    for (int i = 0; i < 4; i++)
        if (read(fds[i], &counts[i], sizeof counts[i]) < 0)
            return 1;
    fprintf(stderr, "%llu\n%llu\n%llu\n%llu\n", counts[0], counts[1], counts[2], counts[3]);
    return 0;
}
