// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Times the system calls of the target's threads and reads their paths and descriptors. It adds
 * them up in maps, or gives each to the recorder as a sample. For any other task it only finds out
 * that the task is not in the target.
 */
#include "trace/syscalls/name_file.h"

char licence[] SEC("license") = "Dual MIT/GPL";

struct pt_regs___calls {
    unsigned long di, si, dx, r10, r8, r9, bx, cx, bp, orig_ax; /* x86-64 */
    __u64 regs[31];                                             /* arm64 */
    int syscallno;                                              /* arm64 */
} __attribute__((preserve_access_index));

enum {
    X86_COMPAT_STATUS = 2,
    ARM_32_BIT_FLAG = 1 << 22,
    MOST_PID_LEVELS = 33,
    LANES = 8,
    STACK_EVERY_NS = 1000000,
    LEAST_COST_NS = 500,
    EARLY_STACKS = 32, /* so many calls of each kind all give their stacks */
    WINDOW_SHIFT = 26, /* 67 ms */
    STACKS_IN_WINDOW = 128,
};

struct traced_thread {
    __u8 is_starting; /* tally's child, before its exec */
    __u8 has_entered, is_inside, is_wanted;
    struct syscall_shape shape;
    struct call_file_key key;
    struct call_head head;
    struct call_name names[CALL_NAMES];
    char slack[sizeof(struct call_name)];
};

#define MAP(name, kind, entries, flags, key_type, value_type) \
    struct {                                                  \
        __uint(type, kind);                                   \
        __uint(max_entries, entries);                         \
        __uint(map_flags, flags);                             \
        __type(key, key_type);                                \
        __type(value, value_type);                            \
    } name SEC(".maps")
#define HASH(name, entries, key, value) \
    MAP(name, BPF_MAP_TYPE_HASH, entries, BPF_F_NO_PREALLOC, key, value)

MAP(tally_threads, BPF_MAP_TYPE_TASK_STORAGE, 0, BPF_F_NO_PREALLOC, int, struct traced_thread);
MAP(tally_settings, BPF_MAP_TYPE_ARRAY, 1, 0, __u32, struct syscall_settings);
MAP(tally_cpus, BPF_MAP_TYPE_PERCPU_ARRAY, 1, 0, __u32, struct syscall_cpu);
HASH(tally_wanted, 32768, __u32, __u32);
HASH(tally_times, CALL_TIME_ROWS, struct call_time_key, struct call_time_sum);
HASH(tally_files, CALL_FILE_ROWS, struct call_file_key, struct call_file_sum);
HASH(tally_names, CALL_FILE_ROWS, __u64, struct call_name);

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} tally_rings SEC(".maps");

struct call_job {
    void *context;
    const struct syscall_settings *settings;
    struct syscall_cpu *cpu;
    struct task_struct___calls *task;
    struct traced_thread *thread;
};

static __always_inline int begin_job(struct call_job *job, void *context)
{
    job->context = context;
    job->task = (void *)bpf_get_current_task_btf();
    job->thread = bpf_task_storage_get(&tally_threads, (void *)job->task, 0, 0);
    job->settings = bpf_map_lookup_elem(&tally_settings, &(__u32){0});
    job->cpu = bpf_map_lookup_elem(&tally_cpus, &(__u32){0});
    return job->settings && job->cpu;
}

/* The task's id as tally sees it, or 0. */
static __noinline __u32 visible_id(const struct task_struct___calls *task, __u32 namespace)
{
    if (!namespace)
        return (__u32)task->pid;
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    __u32 level = BPF_CORE_READ(pid, level);
    const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
    for (__u64 i = 1; i <= level && i < MOST_PID_LEVELS; i++) {
        const struct upid *id = (const void *)(numbers + i * bpf_core_type_size(struct upid));
        if (BPF_CORE_READ(id, ns, ns.inum) == namespace)
            return (__u32)BPF_CORE_READ(id, nr);
    }
    return 0;
}

static __always_inline struct traced_thread *follow(const struct call_job *job,
                                                    struct task_struct___calls *task)
{
    struct traced_thread *thread =
        bpf_task_storage_get(&tally_threads, (void *)task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!thread)
        job->cpu->counters.missed_threads++;
    return thread;
}

/* Begins to follow the current thread, if the target has it. */
static __always_inline struct traced_thread *adopt(const struct call_job *job)
{
    __u32 pid = visible_id(job->task->group_leader, job->settings->pid_namespace);
    if (job->settings->every_task)
        return pid == job->settings->own_pid ? 0 : follow(job, job->task);
    const __u32 *wanted = bpf_map_lookup_elem(&tally_wanted, &pid);
    if (!wanted || *wanted != WANTS_PROCESS) {
        __u32 tid = visible_id(job->task, job->settings->pid_namespace);
        wanted = tid == pid ? wanted : bpf_map_lookup_elem(&tally_wanted, &tid);
    }
    struct traced_thread *thread = wanted ? follow(job, job->task) : 0;
    if (thread)
        thread->is_starting = *wanted == WANTS_FROM_EXEC;
    return thread;
}

static __always_inline int is_arm(void)
{
    return bpf_core_field_exists(((struct pt_regs___calls *)0)->syscallno);
}

static __always_inline void identify(const struct call_job *job, long id)
{
    struct traced_thread *thread = job->thread;
    const struct thread_info *info = &job->task->thread_info;
    __u64 is_compat = is_arm() ? info->flags & ARM_32_BIT_FLAG : info->status & X86_COMPAT_STATUS;
    __u64 number = (__u64)id < SYSCALL_INVALID ? (__u64)id : SYSCALL_INVALID;
    number += is_compat ? SYSCALL_COMPAT : 0;
    thread->head.number = (__u32)number;
    barrier_var(number);
    if (number < SYSCALL_NUMBERS)
        thread->shape = job->settings->shapes[number];
    else
        thread->shape = (struct syscall_shape){job->settings->wants_unnamed ? CALL_IS_WANTED : 0,
                                               NO_ARGUMENT,
                                               {NO_ARGUMENT, NO_ARGUMENT}};
    thread->is_wanted = thread->shape.traits & CALL_IS_WANTED;
    thread->key = (struct call_file_key){.number = number};
    for (int i = 0; i < CALL_NAMES; i++)
        thread->names[i].head = (struct call_name_head){0};
}

static __always_inline void read_arguments(struct call_head *head,
                                           const struct pt_regs___calls *regs)
{
    __u64 *to = head->arguments;
    if (is_arm()) {
        bpf_core_read(to, sizeof head->arguments, &regs->regs);
        return;
    }
    to[0] = regs->di;
    to[1] = regs->si;
    to[2] = regs->dx;
    to[3] = regs->r10;
    to[4] = regs->r8;
    to[5] = regs->r9;
}

static __always_inline __u64 argument(const struct traced_thread *thread, __u64 index)
{
    barrier_var(index);
    return index < SYSCALL_ARGUMENTS ? thread->head.arguments[index] : 0;
}

static __always_inline void remember(__u64 key, const struct call_name *name)
{
    if (name->head.kind && !bpf_map_lookup_elem(&tally_names, &key))
        bpf_map_update_elem(&tally_names, &key, name, BPF_NOEXIST);
}

/* Reads the strings that have not been read. */
static __always_inline void read_strings(struct traced_thread *thread)
{
    for (int i = 0; i < 2; i++) {
        struct call_name *name = &thread->names[FIRST_STRING + i];
        __u64 address = argument(thread, thread->shape.strings[i]);
        if (!address || name->head.kind)
            continue;
        const __u32 most = CALL_NAME_BYTES - 8;
        __u64 size = (__u64)bpf_probe_read_user_str(name->text, most, (const void *)address);
        barrier_var(size);
        if (size > most)
            continue;
        __builtin_memset(name->text + size, 0, 8);
        name->head = (struct call_name_head){0, (__u16)size, NAME_STRING, size == most};
    }
}

/* It is global so that the verifier checks it once. */
__noinline int tally_read_file(int is_for_lines)
{
    struct task_struct___calls *task = (void *)bpf_get_current_task_btf();
    struct traced_thread *thread = bpf_task_storage_get(&tally_threads, (void *)task, 0, 0);
    if (!thread)
        return 0;
    int fd = thread->shape.file == IN_WORKING_DIRECTORY ? WORKING_DIRECTORY_FD
                                                        : (int)argument(thread, thread->shape.file);
    struct open_file file;
    if (find_file(task, fd, thread->shape.traits & CALL_HAS_PATH, &file))
        thread->key.file =
            name_file(task, &file, &tally_names, is_for_lines, &thread->names[FILE_NAME]);
    return 0;
}

static __always_inline int has_absolute_path(const struct traced_thread *thread)
{
    const struct call_name *path = &thread->names[FIRST_STRING];
    return thread->shape.traits & CALL_HAS_PATH && path->head.kind && path->text[0] == '/';
}

/* Durations that share a bucket differ by at most a part in 32. */
static __always_inline __u16 bucket_of(__u64 ns)
{
    __u32 shift = 0;
    /* Without branches, each of which would double the verifier's work. */
    for (__u32 step = 32; step; step /= 2) {
        __u64 above = ns >> shift >> step >> CALL_TIME_BITS;
        __u64 negated = -above;
        barrier_var(negated);
        shift += (__u32)(negated >> 63) * step;
    }
    return (__u16)((shift << CALL_TIME_BITS) + (ns >> shift));
}

static __always_inline void *find_or_add(void *map, const void *key, const void *zero)
{
    void *found = bpf_map_lookup_elem(map, key);
    if (found)
        return found;
    bpf_map_update_elem(map, key, zero, BPF_NOEXIST);
    return bpf_map_lookup_elem(map, key);
}

static __always_inline void add_time(const struct call_job *job, __u16 error)
{
    const struct call_head *head = &job->thread->head;
    __u64 ns = head->duration;
    struct call_time_key key = {head->number, error,
                                head->flags & CALL_UNTIMED ? UNTIMED_BUCKET : bucket_of(ns),
                                bpf_get_smp_processor_id() % LANES};
    struct call_time_sum *sum = find_or_add(&tally_times, &key, &(struct call_time_sum){0});
    if (!sum) {
        job->cpu->counters.unsummed++;
        return;
    }
    __sync_fetch_and_add(&sum->calls, 1);
    __sync_fetch_and_add(&sum->total_ns, ns);
    /* If another CPU has just put a larger one there, this puts it back. */
    for (int tries = 0; tries < 4 && ns > *(volatile __u64 *)&sum->max_ns; tries++)
        ns = __sync_lock_test_and_set(&sum->max_ns, ns);
}

static __always_inline void add_to_file(const struct call_job *job, __u16 error)
{
    struct traced_thread *thread = job->thread;
    const struct call_name *path = &thread->names[FIRST_STRING];
    if (thread->shape.traits & CALL_HAS_PATH && path->head.kind) {
        thread->key.path = hash_name(path);
        remember(thread->key.path, path);
    } else if (thread->shape.traits & CALL_HAS_PATH && argument(thread, thread->shape.strings[0])) {
        return;
    }
    if (has_absolute_path(thread))
        thread->key.file = 0;
    else
        remember(thread->key.file, &thread->names[FILE_NAME]);
    if (!thread->key.file && !thread->key.path)
        return;
    struct call_file_sum *sum = find_or_add(&tally_files, &thread->key, &(struct call_file_sum){0});
    if (!sum) {
        job->cpu->counters.unfiled++;
        return;
    }
    __sync_fetch_and_add(&sum->calls, 1);
    __sync_fetch_and_add(&sum->total_ns, thread->head.duration);
    if (error)
        __sync_fetch_and_add(&sum->errors, 1);
    else if (thread->shape.traits & CALL_MOVES_BYTES)
        __sync_fetch_and_add(&sum->results, (__u64)thread->head.result);
}

static __always_inline void write_sample(const struct call_job *job, __u64 weight, __u64 size)
{
    job->thread->head.weight = weight;
    job->cpu->counters.written++;
    bpf_perf_event_output(job->context, &tally_rings, BPF_F_CURRENT_CPU, &job->thread->head, size);
}

/*
 * Takes one stack in `weight`, at random, so that estimates of calls and of time have no bias. Slow
 * and rare calls get a low weight, and a flood of samples raises it.
 */
static __always_inline void sample_stack(const struct call_job *job)
{
    const struct call_head *head = &job->thread->head;
    struct syscall_cpu *cpu = job->cpu;
    __u64 window = (head->start + head->duration) >> WINDOW_SHIFT;
    if (window > cpu->window) {
        cpu->window = window;
        cpu->stacks_in_window = 0;
    }
    __u64 by_count = cpu->seen[head->number % SYSCALL_NUMBERS]++ / EARLY_STACKS;
    __u64 by_time = STACK_EVERY_NS / (head->duration + LEAST_COST_NS);
    __u64 weight = (1 + (by_count < by_time ? by_count : by_time))
                   << (cpu->stacks_in_window / STACKS_IN_WINDOW & 15);
    if (bpf_get_prandom_u32() % weight)
        return;
    cpu->stacks_in_window++;
    write_sample(job, weight, sizeof *head);
}

/* Moves the names up to each other, and writes them with the head. */
static __always_inline void write_line(const struct call_job *job)
{
    struct traced_thread *thread = job->thread;
    __u64 used = 0;
    for (int i = 0; i < CALL_NAMES; i++) {
        __u64 size = (sizeof(struct call_name_head) + thread->names[i].head.size + 7) & ~7ULL;
        barrier_var(size);
        if (size > sizeof(struct call_name))
            return;
        if (i)
            bpf_probe_read_kernel((char *)thread->names + used, (__u32)size, &thread->names[i]);
        used += size;
    }
    write_sample(job, 0, sizeof thread->head + used);
}

/* It is global so that the verifier checks it once. */
__noinline int tally_add(int error)
{
    struct call_job job;
    if (!begin_job(&job, 0) || !job.thread)
        return 0;
    add_time(&job, (__u16)error);
    add_to_file(&job, (__u16)error);
    return 0;
}

static __always_inline void finish(const struct call_job *job, long result)
{
    const struct syscall_settings *settings = job->settings;
    struct traced_thread *thread = job->thread;
    int has_failed =
        result < 0 && result >= -HIGHEST_ERRNO && !(thread->shape.traits & CALL_NEVER_FAILS);
    thread->head.result = result;
    if (thread->head.duration < settings->least_ns || (settings->only_failures && !has_failed) ||
        (settings->some_cpus && !settings->has_cpu[bpf_get_smp_processor_id() % TRACED_CPUS]))
        return;
    if (settings->sums)
        tally_add(has_failed ? (int)-result : 0);
    if (settings->writes_lines)
        write_line(job);
    else if (settings->samples_stacks && !(thread->shape.traits & CALL_IS_EXEC && !has_failed))
        sample_stack(job);
}

SEC("tp_btf/sys_enter")
int tally_enter(__u64 *context)
{
    struct call_job job;
    if (!begin_job(&job, context) || !(job.thread = job.thread ?: adopt(&job)))
        return 0;
    struct traced_thread *thread = job.thread;
    identify(&job, (long)context[1]);
    if (thread->is_starting && !(thread->shape.traits & CALL_IS_EXEC))
        return 0;
    thread->has_entered = thread->is_inside = 1;
    if (!thread->is_wanted)
        return 0;
    read_arguments(&thread->head, (const struct pt_regs___calls *)context[0]);
    read_strings(thread);
    if (thread->shape.file != NO_ARGUMENT && !has_absolute_path(thread))
        tally_read_file(job.settings->writes_lines);
    thread->head.flags = thread->shape.traits & CALL_NEVER_RETURNS ? CALL_UNTIMED : 0;
    thread->head.duration = 0;
    thread->head.start = bpf_ktime_get_ns();
    if (thread->head.flags)
        finish(&job, 0);
    else
        job.cpu->counters.unfinished++;
    return 0;
}

SEC("tp_btf/sys_exit")
int tally_exit(__u64 *context)
{
    struct call_job job;
    if (!begin_job(&job, context) || !job.thread || !job.thread->has_entered)
        return 0;
    struct traced_thread *thread = job.thread;
    const struct pt_regs___calls *regs = (const void *)context[0];
    long result = (long)context[1];
    __u64 now = bpf_ktime_get_ns();
    if (!thread->is_inside) {
        identify(&job, is_arm() ? regs->syscallno : (long)regs->orig_ax);
        thread->head.flags = CALL_UNTIMED | CALL_WITHOUT_ARGUMENTS;
        thread->head.start = now;
    } else if (thread->is_wanted) {
        job.cpu->counters.unfinished--;
    }
    thread->is_inside = 0;
    /* The search along PATH is tally's own. */
    if (thread->is_starting && result < 0) {
        thread->has_entered = 0;
        return 0;
    }
    thread->is_starting = 0;
    if (!thread->is_wanted)
        return 0;
    thread->head.duration = now - thread->head.start;
    if (!thread->head.flags) {
        /* A string's page may have been absent until the kernel itself read it. */
        if (result < 0 || !(thread->shape.traits & CALL_IS_EXEC))
            read_strings(thread);
        if (thread->shape.traits & CALL_NAMES_SOCKET)
            tally_read_file(job.settings->writes_lines);
    }
    finish(&job, result);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int tally_fork(__u64 *context)
{
    struct call_job job;
    if (!begin_job(&job, context) || job.settings->every_task)
        return 0;
    struct task_struct___calls *child = (void *)context[1];
    /* If the target had this id, that task has ended. */
    __u32 id = visible_id(child, job.settings->pid_namespace);
    if (bpf_map_lookup_elem(&tally_wanted, &id))
        bpf_map_delete_elem(&tally_wanted, &id);
    if (job.settings->inherits && (job.thread || adopt(&job)))
        follow(&job, child);
    return 0;
}
