#include "cpu.h"

#include <elf.h>
#include <err.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "memory.h"

#if defined(__x86_64__)

static const uint8_t breakpoint[] = {0xcc};

/* Unlike the register sets, these requests give an i386 thread the layout of x86-64. */
static struct user_regs_struct get_registers(pid_t tid)
{
    struct user_regs_struct regs;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &regs) < 0)
        err(1, "reading registers");
    return regs;
}

static void set_pc(pid_t tid, uint64_t pc)
{
    struct user_regs_struct regs = get_registers(tid);
    regs.rip = pc;
    if (ptrace(PTRACE_SETREGS, tid, NULL, &regs) < 0)
        err(1, "writing registers");
}

struct cpu_state cpu_read(pid_t tid)
{
    enum {
        I386_CODE_SEGMENT = 0x23
    };
    struct user_regs_struct r = get_registers(tid);
    return (struct cpu_state){r.rip,
                              r.rsp,
                              r.rbp,
                              r.cs == I386_CODE_SEGMENT ? 4 : 8,
                              {r.rax, r.rbx, r.rcx,    r.rdx, r.rsi, r.rdi, r.rbp,
                               r.rsp, r.rip, r.eflags, r.cs,  r.ss,  r.r8,  r.r9,
                               r.r10, r.r11, r.r12,    r.r13, r.r14, r.r15}};
}

static bool is_prefix(uint8_t byte, size_t word)
{
    static const uint8_t legacy[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3};
    bool is_rex = word == 8 && (byte & 0xf0) == 0x40;
    return is_rex || memchr(legacy, byte, sizeof legacy);
}

enum instruction cpu_next_instruction(const struct cpu_state *cpu)
{
    uint8_t bytes[24] = {0};
    memory_read(cpu->pc, bytes, 15);
    const uint8_t *code = bytes;
    while (is_prefix(*code, cpu->word))
        code++;
    /* i386 code calls the very next instruction to learn its own address, and never returns. */
    if (code[0] == 0xe8)
        return code[1] | code[2] | code[3] | code[4] ? INSTRUCTION_CALL : INSTRUCTION_OTHER;
    if (code[0] == 0xff && (code[1] >> 3 & 7) == 2)
        return INSTRUCTION_CALL;
    if (code[0] == 0xc2 || code[0] == 0xc3)
        return INSTRUCTION_RETURN;
    bool is_syscall_or_sysenter = code[0] == 0x0f && (code[1] == 0x05 || code[1] == 0x34);
    bool is_int_80 = code[0] == 0xcd && code[1] == 0x80;
    return is_syscall_or_sysenter || is_int_80 ? INSTRUCTION_SYSTEM_CALL : INSTRUCTION_OTHER;
}

uint64_t cpu_return_address(const struct cpu_state *cpu)
{
    return memory_word(cpu->sp, cpu->word);
}

bool cpu_emulate(pid_t tid, const struct cpu_state *cpu)
{
    return false;
}

#else

static const uint32_t breakpoint[] = {0xd4200000};

static void transfer_registers(int request, pid_t tid, struct user_regs_struct *regs)
{
    if (ptrace(request, tid, (long)NT_PRSTATUS, &(struct iovec){regs, sizeof *regs}) < 0)
        err(1, "transferring registers");
}

static void set_pc(pid_t tid, uint64_t pc)
{
    struct user_regs_struct regs;
    transfer_registers(PTRACE_GETREGSET, tid, &regs);
    regs.pc = pc;
    transfer_registers(PTRACE_SETREGSET, tid, &regs);
}

struct cpu_state cpu_read(pid_t tid)
{
    struct user_regs_struct regs;
    transfer_registers(PTRACE_GETREGSET, tid, &regs);
    struct cpu_state cpu = {regs.pc, regs.sp, regs.regs[29], 8};
    memcpy(cpu.sampled, &regs, sizeof cpu.sampled);
    return cpu;
}

/* Code does not change, and a system call costs much in the emulated guest. */
static uint32_t code_at(uint64_t pc)
{
    static struct {
        uint64_t pc;
        uint32_t code;
    } cache[4096];
    size_t slot = pc / 4 % (sizeof cache / sizeof *cache);
    if (cache[slot].pc != pc)
        cache[slot].code = (uint32_t)memory_word(pc, 4);
    cache[slot].pc = pc;
    return cache[slot].code;
}

enum instruction cpu_next_instruction(const struct cpu_state *cpu)
{
    uint32_t code = code_at(cpu->pc);
    if ((code & 0xfc000000) == 0x94000000 || (code & 0xfffffc1f) == 0xd63f0000) /* bl, blr */
        return INSTRUCTION_CALL;
    if ((code & 0xfffffc1f) == 0xd65f0000)
        return INSTRUCTION_RETURN;
    return code == 0xd4000001 ? INSTRUCTION_SYSTEM_CALL : INSTRUCTION_OTHER;
}

uint64_t cpu_return_address(const struct cpu_state *cpu)
{
    return cpu->sampled[30];
}

/*
 * A step clears the exclusive monitor, so stxr and stlxr would fail for ever. A plain store is
 * as good, since no other thread has run since the load.
 */
bool cpu_emulate(pid_t tid, const struct cpu_state *cpu)
{
    enum {
        ZERO_REGISTER = 31
    };
    uint32_t code = code_at(cpu->pc);
    if ((code & 0x3fe00000) != 0x08000000)
        return false;
    unsigned source = code & 31;
    unsigned base = code >> 5 & 31;
    unsigned status = code >> 16 & 31;
    uint64_t value = source == ZERO_REGISTER ? 0 : cpu->sampled[source];
    memory_write(cpu->sampled[base], &value, 1U << (code >> 30));
    struct user_regs_struct regs;
    transfer_registers(PTRACE_GETREGSET, tid, &regs);
    if (status != ZERO_REGISTER)
        regs.regs[status] = 0;
    regs.pc += 4;
    transfer_registers(PTRACE_SETREGSET, tid, &regs);
    return true;
}

#endif

void cpu_run_to(pid_t tid, uint64_t addr)
{
    uint64_t original = memory_word(addr, sizeof breakpoint);
    memory_write(addr, breakpoint, sizeof breakpoint);
    int status;
    if (ptrace(PTRACE_CONT, tid, NULL, NULL) < 0 || waitpid(tid, &status, 0) < 0)
        err(1, "running to the entry point");
    if (!WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
        errx(1, "the program did not reach its entry point");
    memory_write(addr, &original, sizeof breakpoint);
    set_pc(tid, addr);
}
