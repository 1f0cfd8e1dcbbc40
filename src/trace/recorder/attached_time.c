#include "trace/recorder/attached_time.h"

#include "sys/clock.h"

void attached_time_fini(struct attached_time *time)
{
    vec_fini(&time->tasks);
}

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now - min_u64(before, now);
}

int attached_time_read(struct attached_time *time, const struct target *target)
{
    for (size_t i = 0; i < target->id_count; i++) {
        struct attached_task *task = vec_reach(&time->tasks, i);
        if (!task)
            return -ENOMEM;
        struct cpu_times now;
        int rc = target->kind == TARGET_THREADS ? proc_thread_times(target->ids[i], &now)
                                                : proc_process_times(target->ids[i], &now);
        if (error_is_shortage(-rc))
            return rc;
        if (rc < 0)
            continue;
        if (task->was_read) {
            time->used.user_ns += growth(task->latest.user_ns, now.user_ns);
            time->used.system_ns += growth(task->latest.system_ns, now.system_ns);
        }
        *task = (struct attached_task){now, true};
        time->until = clock_now();
        time->since = time->since ?: time->until;
    }
    return 0;
}
