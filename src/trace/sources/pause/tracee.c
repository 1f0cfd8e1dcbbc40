#include "trace/sources/pause/tracee.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Reading memory needs the same right as tracing, and disturbs nothing. */
bool tracee_is_allowed(pid_t tid)
{
    char byte;
    return process_memory_read(tid, 0, &byte, sizeof byte) || (errno != EPERM && errno != EACCES);
}

bool tracee_read_words(const struct tracee *tracee, uint64_t addr, uint64_t *words, size_t count)
{
    if (!tracee->is_compat)
        return process_memory_read(tracee->tid, addr, words, count * 8) == count * 8;
    uint32_t narrow[8];
    if (count > ARRAY_LEN(narrow) ||
        process_memory_read(tracee->tid, addr, narrow, count * 4) != count * 4)
        return false;
    for (size_t i = 0; i < count; i++)
        words[i] = narrow[i];
    return true;
}

#if defined(__x86_64__)

enum {
    COMPAT_CODE_SEGMENT = 0x23,
    CALL_INSTRUCTION_BYTES = 2,
    /* The kernel's own results, which make it repeat a call. */
    RESTART_FIRST = 512,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_LAST = 516,
};

/* These two requests have the 64-bit layout for any thread. */
int tracee_load(struct tracee *tracee)
{
    if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->regs) < 0)
        return -errno;
    tracee->is_compat = tracee->regs.cs == COMPAT_CODE_SEGMENT;
    return 0;
}

int tracee_store(const struct tracee *tracee)
{
    return ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->regs) < 0 ? -errno : 0;
}

uint64_t tracee_pc(const struct tracee *tracee)
{
    return tracee->regs.rip;
}

uint64_t tracee_sp(const struct tracee *tracee)
{
    return tracee->regs.rsp;
}

uint64_t tracee_fp(const struct tracee *tracee)
{
    return tracee->regs.rbp;
}

bool tracee_is_at_entry(const struct tracee *tracee)
{
    const struct user_regs_struct *r = &tracee->regs;
    return tracee_call_number(tracee) == (tracee->is_compat ? I386_EXECVE : SYS_execve) &&
           !(r->rax | r->rbx | r->rdi);
}

const void *tracee_call_instruction(const struct tracee *tracee, size_t *size)
{
    *size = CALL_INSTRUCTION_BYTES;
    return tracee->is_compat ? "\xcd\x80" : "\x0f\x05";
}

uint64_t tracee_thread_pointer(const struct tracee *tracee)
{
    return tracee->regs.fs_base;
}

void tracee_go_candidates(const struct tracee *tracee, uint64_t candidates[2])
{
    candidates[0] = candidates[1] = 0;
    if (tracee->regs.fs_base)
        process_memory_read(tracee->tid, tracee->regs.fs_base - 8, candidates, sizeof *candidates);
}

void tracee_from_call(struct tracee *tracee, const struct task_call *call)
{
    tracee->regs = (struct user_regs_struct){.rsp = call->sp, .rip = call->pc};
}

int64_t tracee_call_number(const struct tracee *tracee)
{
    return (int32_t)tracee->regs.orig_rax < 0 ? -1 : (int32_t)tracee->regs.orig_rax;
}

int64_t tracee_call_result(const struct tracee *tracee)
{
    return tracee->is_compat ? (int32_t)tracee->regs.rax : (int64_t)tracee->regs.rax;
}

bool tracee_call_restarts(const struct tracee *tracee)
{
    uint64_t code = -(uint64_t)tracee_call_result(tracee);
    return tracee_call_number(tracee) >= 0 && code >= RESTART_FIRST && code <= RESTART_LAST;
}

static unsigned long long *argument(struct user_regs_struct *r, bool is_compat, size_t index)
{
    unsigned long long *native[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    unsigned long long *compat[] = {&r->rbx, &r->rcx, &r->rdx, &r->rsi, &r->rdi, &r->rbp};
    return is_compat ? compat[index] : native[index];
}

int tracee_call(const struct tracee *tracee, struct task_call *call)
{
    struct user_regs_struct regs = tracee->regs;
    *call = (struct task_call){tracee_call_number(tracee), .sp = regs.rsp, .pc = regs.rip};
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        call->args[i] =
            *argument(&regs, tracee->is_compat, i) & (tracee->is_compat ? UINT32_MAX : UINT64_MAX);
    return 0;
}

void tracee_set_result(struct tracee *tracee, int64_t result)
{
    tracee->regs.rax = (uint64_t)result;
}

void tracee_set_call(struct tracee *tracee, const struct task_call *call)
{
    for (size_t i = 0; i < CALL_ARGUMENTS; i++)
        *argument(&tracee->regs, tracee->is_compat, i) = call->args[i];
    tracee->regs.rax = (uint64_t)call->number;
    tracee->regs.orig_rax = UINT64_MAX;
    tracee->regs.rip = call->pc - CALL_INSTRUCTION_BYTES;
}

/* The kernel decides after the stop, so a signal that comes meanwhile still gives EINTR. */
void tracee_set_restart(struct tracee *tracee, const struct task_call *call)
{
    tracee_set_result(tracee, -RESTART_UNLESS_HANDLED);
}

#elif defined(__aarch64__)

enum {
    CALL_INSTRUCTION_BYTES = 4,
    NUMBER_REGISTER = 8,
    COMPAT_REGISTERS = 18,
    COMPAT_SP = 13,
    COMPAT_PC = 15,
    SIGNAL_FRAME_BYTES = 16384,
};

#define CALL_INSTRUCTION 0xd4000001U /* svc #0 */

static int transfer(int request, pid_t tid, uint64_t set, struct iovec *bytes)
{
    return syscall(SYS_ptrace, request, tid, set, bytes) < 0 ? -errno : 0;
}

int tracee_load(struct tracee *tracee)
{
    struct iovec bytes = {&tracee->regs, sizeof tracee->regs};
    TRY(transfer(PTRACE_GETREGSET, tracee->tid, NT_PRSTATUS, &bytes));
    tracee->is_compat = bytes.iov_len < sizeof tracee->regs;
    if (tracee->is_compat) {
        uint32_t narrow[COMPAT_REGISTERS];
        memcpy(narrow, &tracee->regs, sizeof narrow);
        tracee->regs = (struct user_regs_struct){.sp = narrow[COMPAT_SP], .pc = narrow[COMPAT_PC]};
    }
    return 0;
}

int tracee_store(const struct tracee *tracee)
{
    struct user_regs_struct regs = tracee->regs;
    return transfer(PTRACE_SETREGSET, tracee->tid, NT_PRSTATUS,
                    &(struct iovec){&regs, sizeof regs});
}

uint64_t tracee_pc(const struct tracee *tracee)
{
    return tracee->regs.pc;
}

uint64_t tracee_sp(const struct tracee *tracee)
{
    return tracee->regs.sp;
}

uint64_t tracee_fp(const struct tracee *tracee)
{
    return tracee->regs.regs[ARCH_FP];
}

bool tracee_is_at_entry(const struct tracee *tracee)
{
    uint64_t any = tracee->is_compat;
    array_each(value, tracee->regs.regs)
        any |= *value;
    return !any;
}

const void *tracee_call_instruction(const struct tracee *tracee, size_t *size)
{
    static const uint32_t instruction = CALL_INSTRUCTION;
    *size = sizeof instruction;
    return &instruction;
}

uint64_t tracee_thread_pointer(const struct tracee *tracee)
{
    uint64_t base = 0;
    transfer(PTRACE_GETREGSET, tracee->tid, NT_ARM_TLS, &(struct iovec){&base, sizeof base});
    return base;
}

void tracee_go_candidates(const struct tracee *tracee, uint64_t candidates[2])
{
    uint64_t base = tracee_thread_pointer(tracee);
    candidates[0] = tracee->regs.regs[28];
    candidates[1] = 0;
    if (base)
        process_memory_read(tracee->tid, base + 16, &candidates[1], sizeof *candidates);
}

void tracee_from_call(struct tracee *tracee, const struct task_call *call)
{
    tracee->regs = (struct user_regs_struct){.sp = call->sp, .pc = call->pc};
}

static bool is_call_at(const struct tracee *tracee, uint64_t addr)
{
    uint32_t word;
    return !tracee->is_compat &&
           process_memory_read(tracee->tid, addr, &word, sizeof word) == sizeof word &&
           word == CALL_INSTRUCTION;
}

/* Before the stop, the kernel forgets the call, and moves back to it if it is to be repeated. */
int64_t tracee_call_number(const struct tracee *tracee)
{
    return is_call_at(tracee, tracee->regs.pc - CALL_INSTRUCTION_BYTES) ||
                   tracee_call_restarts(tracee)
               ? (int32_t)tracee->regs.regs[NUMBER_REGISTER]
               : -1;
}

int64_t tracee_call_result(const struct tracee *tracee)
{
    return (int64_t)tracee->regs.regs[0];
}

bool tracee_call_restarts(const struct tracee *tracee)
{
    return is_call_at(tracee, tracee->regs.pc);
}

/* A thread that is back from a signal's handler looks as if it had just left the call. */
static bool may_have_left_handler(const struct tracee *tracee)
{
    uint64_t words[SIGNAL_FRAME_BYTES / sizeof(uint64_t)];
    const uint64_t saved[] = {tracee->regs.regs[ARCH_RA], tracee->regs.sp, tracee->regs.pc};
    for (size_t size = sizeof words; size >= sizeof words / 4; size -= sizeof words / 4)
        if (process_memory_read(tracee->tid, tracee->regs.sp - size, words, size) == size)
            return memmem(words, size, saved, sizeof saved);
    return false;
}

static int set_call_number(pid_t tid, int number)
{
    return transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
                    &(struct iovec){&number, sizeof number});
}

/*
 * The result has replaced the first argument. /proc has a copy while the call has a number, but
 * newer kernels, such as 6.1.195 and 6.12.122, overwrite the copy too when the number is set.
 */
int tracee_call(const struct tracee *tracee, struct task_call *call)
{
    if (may_have_left_handler(tracee))
        return -EBUSY;
    TRY(set_call_number(tracee->tid, (int)tracee->regs.regs[NUMBER_REGISTER]));
    int rc = task_call_read(tracee->pid, tracee->tid, call);
    TRY(set_call_number(tracee->tid, -1) ?: rc);
    return call->args[0] == tracee->regs.regs[0] ? -ENODATA : 0;
}

void tracee_set_result(struct tracee *tracee, int64_t result)
{
    tracee->regs.regs[0] = (uint64_t)result;
}

void tracee_set_call(struct tracee *tracee, const struct task_call *call)
{
    memcpy(tracee->regs.regs, call->args, sizeof call->args);
    tracee->regs.regs[NUMBER_REGISTER] = (uint64_t)call->number;
    tracee->regs.pc = call->pc - CALL_INSTRUCTION_BYTES;
}

void tracee_set_restart(struct tracee *tracee, const struct task_call *call)
{
    tracee_set_call(tracee, call);
}

#endif
