/* What the tracer must know of x86-64, i386 and arm64. Every failure ends the tracer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#if defined(__x86_64__)
#define CPU_NAME "x86_64"
#define CPU_SAMPLED_MASK 0xff0fffULL /* as perf asks: all but the data segments */
#define CPU_SAMPLED_COUNT 20
#else
#define CPU_NAME "aarch64"
#define CPU_SAMPLED_MASK 0x1ffffffffULL
#define CPU_SAMPLED_COUNT 33
#endif

struct cpu_state {
    uint64_t pc, sp, fp;
    size_t word;                         /* 4 for i386, else 8 */
    uint64_t sampled[CPU_SAMPLED_COUNT]; /* in perf's order */
};

enum instruction {
    INSTRUCTION_OTHER,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_SYSTEM_CALL,
};

struct cpu_state cpu_read(pid_t tid);
enum instruction cpu_next_instruction(const struct cpu_state *cpu);
/* Valid only at a function's first instruction. */
uint64_t cpu_return_address(const struct cpu_state *cpu);
/* Carries out the next instruction if it is one that cannot succeed when stepped. */
bool cpu_emulate(pid_t tid, const struct cpu_state *cpu);
/* Lets the only thread run freely, and stops it before the instruction at `addr`. */
void cpu_run_to(pid_t tid, uint64_t addr);
