#include "stacks/native/abi.h"

#include <elf.h>

/* The order of the kernel's struct sigcontext. */
static const uint8_t x86_64_context[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
static const uint8_t i386_context[] = {7, 6, 5, 4, 3, 2, 1, 0, ABI_REGISTERS, ABI_REGISTERS, 8};

const struct abi abi_x86_64 = {
    .elf_machine = EM_X86_64,
    .word = 8,
    .address_mask = UINT64_MAX,
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .link = 16,
    .preserved = 0xf048, /* rbx, rbp and r12 to r15 */
    .shortest_call = 2,
    .longest_call = 7,
    .decode = decode_x86_64,
    /* mov $15, %rax or %eax; syscall */
    .signal_returns = {{"\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 40, 17, x86_64_context},
                       {"\xb8\x0f\0\0\0\x0f\x05", 7, 40, 17, x86_64_context}},
};

const struct abi abi_i386 = {
    .elf_machine = EM_386,
    .word = 4,
    .address_mask = UINT32_MAX,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .link = 8,
    .preserved = 0xe8, /* ebx, ebp, esi and edi */
    .shortest_call = 2,
    .longest_call = 7,
    .decode = decode_i386,
    /* pop %eax; mov $119, %eax; int $0x80. With siginfo: mov $173, %eax; int $0x80 */
    .signal_returns = {{"\x58\xb8\x77\0\0\0\xcd\x80", 8, 20, 11, i386_context},
                       {"\xb8\xad\0\0\0\xcd\x80", 7, 176, 11, i386_context}},
};

const struct abi abi_arm64 = {
    .elf_machine = EM_AARCH64,
    .word = 8,
    .address_mask = UINT64_MAX,
    .sp = 31,
    .fp = 29,
    .pc = 32,
    .link = 30,
    .preserved = 0x3ff80000, /* x19 to x29 */
    .shortest_call = 4,
    .longest_call = 4,
    .decode = decode_arm64,
    /* mov x8, #139; svc #0. The vDSO leaves this out of its unwind table on purpose. */
    .signal_returns = {{"\x68\x11\x80\xd2\x01\0\0\xd4", 8, 312, 33}},
};
