/* What the unwinder must know of the architecture. Registers are named by their DWARF numbers. */
#pragma once

#include "stacks/native/abi.h"

#if defined(__x86_64__)

enum {
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_RA = 16, /* no real register: only a column of the unwind table */
    ARCH_PC = 16,
    ARCH_REGISTERS = 17,
    ARCH_HAS_LINK_REGISTER = 0,
    ARCH_SAMPLED_SP = 7, /* its place among the sampled registers */
};

#define ARCH_NAME "x86_64"
#define ARCH_ABI (&abi_x86_64)
#define ARCH_COMPAT_ABI (&abi_i386) /* of a 32-bit process */

/* ax, bx, cx, dx, si, di, bp, sp, ip and r8 to r15, in perf's numbering. */
#define ARCH_SAMPLED_REGISTERS 0xff01ffULL

static inline void arch_load(const uint64_t *sampled, uint64_t *registers)
{
    static const uint8_t numbers[ARCH_REGISTERS] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                    8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < ARCH_REGISTERS; i++)
        registers[numbers[i]] = sampled[i];
}

static inline void arch_load_compat(const uint64_t *sampled, uint64_t *registers)
{
    static const uint8_t numbers[] = {0, 3, 1, 2, 6, 7, 5, 4, 8};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        registers[numbers[i]] = (uint32_t)sampled[i];
}

static inline uint64_t arch_code_address(uint64_t address)
{
    return address;
}

#elif defined(__aarch64__)

enum {
    ARCH_FP = 29,
    ARCH_RA = 30,
    ARCH_SP = 31,
    ARCH_PC = 32,
    ARCH_REGISTERS = 33,
    ARCH_HAS_LINK_REGISTER = 1,
    ARCH_SAMPLED_SP = 31,
};

#define ARCH_NAME "aarch64"
#define ARCH_ABI (&abi_arm64)
#define ARCH_COMPAT_ABI NULL
#define ARCH_SAMPLED_REGISTERS ((1ULL << ARCH_REGISTERS) - 1)

static inline void arch_load(const uint64_t *sampled, uint64_t *registers)
{
    memcpy(registers, sampled, ARCH_REGISTERS * sizeof *registers);
}

#define arch_load_compat arch_load

/* Without the signature that pointer authentication puts in the top bits. */
static inline uint64_t arch_code_address(uint64_t address)
{
    return address & ((1ULL << 48) - 1);
}

#else
#error "the unwinder knows x86-64 and arm64"
#endif
