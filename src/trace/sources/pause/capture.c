/* From a thread's registers to a queued sample, with the mappings and the name that it needs. */
#include "base/error.h"
#include "stacks/goroutine.h"
#include "stacks/python/python.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "trace/sources/pause/pauser.h"

enum {
    MAPS_SHARE = 10,  /* unless they must be read, they take one part in this many of the time */
    ABOVE_STACK = 64, /* what an unwinder may read beyond the first frame */
};

static int write_mapping(void *output, const struct sideband *change)
{
    return output_sideband(output, change);
}

static bool has_new_program(const struct followed_thread *thread)
{
    const struct followed_process *process = thread->process;
    return memcmp(&process->layout, &thread->state.layout, sizeof process->layout) != 0 ||
           (process->is_new && !process->regions_are_known && !process->is_forked);
}

static int write_name(struct pauser *pauser, struct followed_thread *thread)
{
    if (streq(thread->comm, thread->state.comm))
        return 0;
    memcpy(thread->comm, thread->state.comm, COMM_SIZE);
    return output_sideband(&pauser->output,
                           &(struct sideband){PERF_RECORD_COMM, thread->process->pid, thread->tid,
                                              .comm = thread->comm});
}

/* An exec ends all other threads, but this record is late, and the program may have new ones. */
static int write_exec(struct pauser *pauser, const struct followed_thread *seen)
{
    pid_t pid = seen->process->pid;
    char comm[COMM_SIZE];
    memcpy(comm, seen->state.comm, COMM_SIZE);
    if (seen->tid != pid)
        TRY(proc_comm(pid, comm));
    TRY(output_sideband(&pauser->output, &(struct sideband){PERF_RECORD_COMM, pid, pid,
                                                            .comm = comm, .is_exec = true}));
    vec_each(item, &pauser->family.threads) {
        struct followed_thread *thread = *item;
        if (thread->process != seen->process || thread->has_ended)
            continue;
        memcpy(thread->comm, comm, COMM_SIZE);
        if (thread->tid != pid)
            TRY(output_sideband(&pauser->output,
                                &(struct sideband){PERF_RECORD_FORK, pid, thread->tid, pid, pid}));
    }
    return 0;
}

static int read_mappings(struct pauser *pauser, struct followed_thread *thread)
{
    struct followed_process *process = thread->process;
    uint64_t start = clock_now();
    buf_clear(&pauser->maps);
    GUARD(fd_close) int fd = task_file_open(process->pid, thread->tid, "maps");
    int rc = fd < 0 ? fd : file_read_rest(fd, &pauser->maps);
    if (rc < 0 || !pauser->maps.len)
        return error_if_shortage(NULL, rc);
    /* Otherwise they could be those of the next program, while the sample is of this one. */
    struct program_layout layout = thread->state.layout;
    rc = pauser_read_state(pauser, thread);
    if (rc < 0 || memcmp(&layout, &thread->state.layout, sizeof layout) != 0) {
        thread->state.layout = layout;
        return error_if_shortage(NULL, rc);
    }
    if (has_new_program(thread)) {
        mappings_fini(&process->mappings);
        TRY(write_exec(pauser, thread));
    }
    process->layout = layout;
    process->regions_are_known = true;
    process->has_faulted = false;
    rc = mappings_update(&process->mappings, process->pid, pauser->maps.data, write_mapping,
                         &pauser->output);
    uint64_t end = clock_now();
    process->mappings_due = end + min_u64((end - start) * MAPS_SHARE, NS_PER_SEC);
    return rc;
}

/* Code faults before it first runs, so without a fault there is none that is new. */
int pauser_describe(struct pauser *pauser, struct followed_thread *thread)
{
    const struct followed_process *process = thread->process;
    if (process->has_faulted && clock_now() >= process->mappings_due)
        TRY(read_mappings(pauser, thread));
    return write_name(pauser, thread);
}

static bool is_placed(const struct followed_thread *thread, const struct tracee *tracee)
{
    const struct known_mappings *mappings = &thread->process->mappings;
    const struct known_region *code = mappings_find(mappings, tracee_pc(tracee));
    const struct known_region *stack = mappings_find(mappings, tracee_sp(tracee));
    return code && code->is_code && stack && !has_new_program(thread);
}

static size_t stack_size(const struct pauser *pauser, const struct followed_thread *thread,
                         uint64_t sp)
{
    const struct followed_process *process = thread->process;
    uint64_t size = min_u64(mappings_stack_size(&process->mappings, sp), pauser->most_stack);
    /* On any other stack, the difference is huge. */
    return min_u64(size, process->layout.stack_start + ABOVE_STACK - sp);
}

/* As the kernel does it: each frame holds its caller's frame pointer, and then a return address. */
static size_t follow_frame_pointers(const struct tracee *tracee, struct captured_stack *stack)
{
    const struct sample *sample = &stack->sample;
    size_t word = tracee->is_compat ? sizeof(uint32_t) : sizeof(uint64_t);
    size_t len = 0;
    stack->chain[len++] = (uint64_t)PERF_CONTEXT_USER;
    stack->chain[len++] = sample->ip;
    uint64_t sp = tracee_sp(tracee);
    uint64_t offset = tracee_fp(tracee) - sp;
    while (len < ARRAY_LEN(stack->chain) && offset < sample->stack_size &&
           sample->stack_size - offset >= 2 * word) {
        uint64_t fp = 0;
        uint64_t caller = 0;
        memcpy(&fp, sample->stack + offset, word);
        memcpy(&caller, sample->stack + offset + word, word);
        stack->chain[len++] = arch_code_address(caller);
        if (fp <= sp + offset)
            break;
        offset = fp - sp;
    }
    return len;
}

static long read_memory(void *tid, void *to, __u32 size, __u64 addr)
{
    return process_memory_read(*(const pid_t *)tid, addr, to, size) != size;
}

/* It goes after the largest stack in the sampler's buffer. */
static void copy_goroutine(const struct pauser *pauser, const struct tracee *tracee,
                           struct sample *sample)
{
    pid_t tid = tracee->tid;
    uint64_t candidates[2];
    tracee_go_candidates(tracee, candidates);
    struct go_g g;
    int found = goroutine_find(read_memory, &tid, candidates[0], &g)
                    ?: goroutine_find(read_memory, &tid, candidates[1], &g);
    if (found != 2 || tracee_sp(tracee) - g.low < g.high - g.low)
        return;
    struct goroutine_head *head = (void *)(pauser->stack + LIMIT_LIVE_STACK);
    uint64_t size = goroutine_describe(&g, head);
    sample->goroutine = (const char *)head;
    sample->goroutine_size = sizeof *head + process_memory_read(tid, head->start, head + 1, size);
}

static int copy_python(struct pauser *pauser, const struct followed_thread *thread,
                       const struct tracee *tracee, struct sample *sample)
{
    const struct program_layout *layout = &thread->process->layout;
    struct python_key key = {layout->code_start, layout->code_end, layout->stack_start};
    if (!queue_find_python(&pauser->output.source->queue, &key, &pauser->walk.layout))
        return 0;
    struct remote memory = {thread->tid};
    remote_begin(&memory, thread->tid);
    python_walk_begin(&pauser->walk, tracee_thread_pointer(tracee), sample->pid, key.stack_start,
                      clock_now());
    buf_clear(&pauser->snapshot);
    python_copy_frames(&pauser->walk, &memory, &pauser->snapshot);
    sample->snapshot = pauser->snapshot.data;
    sample->snapshot_size = pauser->snapshot.len;
    return pauser->snapshot.failed ? -ENOMEM : 0;
}

int pauser_capture(struct pauser *pauser, struct followed_thread *thread,
                   const struct tracee *tracee, struct captured_stack *stack)
{
    if (!is_placed(thread, tracee)) {
        TRY(error_if_shortage(NULL, pauser_read_state(pauser, thread)));
        TRY(read_mappings(pauser, thread));
    }
    if (!thread->process->regions_are_known || has_new_program(thread))
        return 0;
    struct sample *sample = &stack->sample;
    *sample = (struct sample){.ip = tracee_pc(tracee),
                              .pid = (uint32_t)thread->process->pid,
                              .tid = (uint32_t)thread->tid,
                              .cpu = thread->state.cpu};
    if (pauser->setup->stacks == STACKS_NONE)
        return 1;
    uint64_t sp = tracee_sp(tracee);
    sample->stack = pauser->stack;
    sample->stack_size =
        process_memory_read(thread->tid, sp, pauser->stack, stack_size(pauser, thread, sp));
    if (pauser->setup->stacks == STACKS_BY_FRAME_POINTER) {
        sample->chain = stack->chain;
        sample->chain_len = follow_frame_pointers(tracee, stack);
        return 1;
    }
    copy_goroutine(pauser, tracee, sample);
    TRY(copy_python(pauser, thread, tracee, sample));
    user_regs_sample(&tracee->regs, stack->registers);
    sample->registers = stack->registers;
    sample->register_abi = tracee->is_compat ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    return 1;
}

int pauser_write(struct pauser *pauser, struct followed_thread *thread,
                 struct captured_stack *stack, uint64_t weight)
{
    TRY(pauser_describe(pauser, thread));
    thread->charged_until += weight;
    pauser->report.totals.sampled_ns += weight;
    stack->sample.period = weight;
    TRY(output_sample(&pauser->output, &pauser->output.on_cpu, &stack->sample, 0));
    if (!pauser->setup->wall || thread->preempted_ns < pauser->period)
        return 0;
    stack->sample.period = thread->preempted_ns;
    thread->preempted_ns = 0;
    return output_sample(&pauser->output, &pauser->output.off_cpu, &stack->sample,
                         PAUSED_PREEMPTED);
}
