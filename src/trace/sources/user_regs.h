/* A thread's registers as ptrace and BPF give them, turned into those of a sample. */
#pragma once

#include <sys/user.h>

#include "stacks/native/arch.h"

/* In the order of ARCH_SAMPLED_REGISTERS. */
static inline void user_regs_sample(const struct user_regs_struct *r,
                                    uint64_t registers[ARCH_REGISTERS])
{
#if defined(__x86_64__)
    const uint64_t sampled[ARCH_REGISTERS] = {r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi,
                                              r->rbp, r->rsp, r->rip, r->r8,  r->r9,  r->r10,
                                              r->r11, r->r12, r->r13, r->r14, r->r15};
    memcpy(registers, sampled, sizeof sampled);
#else
    memcpy(registers, r, ARCH_REGISTERS * sizeof *registers);
#endif
}

/* The first argument of the system call that a thread is in; 0 if it is known to be in none. */
static inline uint64_t sampled_call_argument(const uint64_t registers[ARCH_REGISTERS],
                                             bool is_compat)
{
#if defined(__x86_64__)
    /* Until the call returns its result is ENOSYS, or after a stop one of the ERESTART codes. */
    uint32_t code = -(uint32_t)registers[0];
    if (code != ENOSYS && (code < 512 || code > 516))
        return 0;
    return is_compat ? (uint32_t)registers[1] : registers[5];
#else
    return is_compat ? (uint32_t)registers[0] : registers[0];
#endif
}

/* Whether they are those of 32-bit code. */
static inline bool user_regs_are_compat(const struct user_regs_struct *r)
{
#if defined(__x86_64__)
    return (uint16_t)r->cs == 0x23; /* __USER32_CS */
#else
    return r->pstate & 0x10; /* PSR_MODE32_BIT */
#endif
}
