#include "trace/recorder/blocked_stacks.h"

#include "base/bounds.h"
#include "symbols/image/binary.h"
#include "sys/clock.h"
#include "trace/sources/pause/tracee.h"

struct blocked_copy {
    pid_t tid;
    uint64_t start, end; /* the times between which it was made */
    struct task_call call;
    char *bytes;
    size_t size, snapshot_size; /* the snapshot follows the stack's bytes */
};

void blocked_stacks_fini(struct blocked_stacks *stacks)
{
    vec_each(copy, &stacks->copies)
        free(copy->bytes);
    vec_fini(&stacks->copies);
    free(stacks->room);
}

int blocked_stacks_copy(struct blocked_stacks *stacks, struct runtimes *runtimes,
                        const struct thread *thread, uint64_t clock_offset)
{
    if (stacks->bytes > LIMIT_BLOCKED_COPIES)
        return 0;
    struct blocked_copy copy = {thread->tid, clock_now() - clock_offset};
    int rc = task_call_read(thread->process->pid, thread->tid, &copy.call);
    if (rc < 0 || !copy.call.sp)
        return error_if_shortage(NULL, rc);
    stacks->room = stacks->room ?: malloc(LIMIT_BLOCKED_STACK);
    if (!stacks->room)
        return -ENOMEM;
    copy.size = process_memory_read(thread->tid, copy.call.sp, stacks->room, LIMIT_BLOCKED_STACK);
    GUARD(buf_fini) struct buf snapshot = {0};
    TRY(runtimes_copy_blocked(runtimes, thread, &snapshot));
    copy.snapshot_size = snapshot.len;
    copy.end = clock_now() - clock_offset;
    if (!copy.size)
        return 0;
    copy.bytes = malloc(copy.size + snapshot.len);
    if (!copy.bytes || vec_push(&stacks->copies, copy) < 0) {
        free(copy.bytes);
        return -ENOMEM;
    }
    memcpy(copy.bytes, stacks->room, copy.size);
    memcpy(copy.bytes + copy.size, buf_text(&snapshot), snapshot.len);
    stacks->bytes += copy.size + snapshot.len;
    return 0;
}

uint64_t blocked_stacks_due(const struct blocked_stacks *stacks)
{
    return stacks->copies.len ? stacks->copies.items[stacks->taken].end : UINT64_MAX;
}

static int unwind_copy(const struct blocked_copy *copy, struct stack_builder *builder,
                       struct off_cpu *off_cpu)
{
    const struct thread *thread = thread_by_tid(off_cpu->processes, copy->tid);
    if (!thread || !off_cpu_lacks_stack(off_cpu, thread, copy->start))
        return 0;
    /* The vDSO of a 32-bit process has no binary. */
    struct tracee tracee = {.is_compat =
                                copy->call.sp <= UINT32_MAX && copy->call.pc <= UINT32_MAX};
    const struct mapping *code = process_find(thread->process, copy->call.pc);
    if (code && code->image->binary)
        tracee.is_compat = gelf_getclass(code->image->binary->elf) == ELFCLASS32;
    tracee_from_call(&tracee, &copy->call);
    uint64_t registers[ARCH_REGISTERS];
    user_regs_sample(&tracee.regs, registers);
    struct sample sample = {.ip = copy->call.pc,
                            .time = copy->end,
                            .register_abi = tracee.is_compat ? PERF_SAMPLE_REGS_ABI_32
                                                             : PERF_SAMPLE_REGS_ABI_64,
                            .registers = registers,
                            .stack = copy->bytes,
                            .stack_size = copy->size,
                            .snapshot = copy->bytes + copy->size,
                            .snapshot_size = copy->snapshot_size};
    struct call_stack stack;
    TRY(stack_builder_unwind(builder, thread, &sample, &stack));
    return off_cpu_supply_stack(off_cpu, thread, stack,
                                copy->call.number >= 0 ? copy->call.args[0] : 0);
}

int blocked_stacks_take(struct blocked_stacks *stacks, struct stack_builder *builder,
                        struct off_cpu *off_cpu)
{
    struct blocked_copy *copy = &stacks->copies.items[stacks->taken++];
    int rc = unwind_copy(copy, builder, off_cpu);
    stacks->bytes -= copy->size + copy->snapshot_size;
    free(copy->bytes);
    copy->bytes = NULL;
    if (2 * stacks->taken >= stacks->copies.len) {
        stacks->copies.len -= stacks->taken;
        memmove(stacks->copies.items, copy + 1, stacks->copies.len * sizeof *copy);
        stacks->taken = 0;
    }
    return rc;
}
