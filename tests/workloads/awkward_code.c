/* x86-64 code that a probe would damage, or that the kernel will not probe. Exits 1 if damaged. */
#include <stdio.h>

#define FUNCTION(name, body)                                                         \
    __asm__(".pushsection .text\n.type " #name ", @function\n" #name ":\n" body "\n" \
            ".size " #name ", . - " #name "\n.popsection");                          \
    unsigned name(int *counter)

/* 0xc3 is also a return instruction. */
FUNCTION(odd_reads_itself, "mov 1f(%rip), %eax; ret; 1: .long 0xc3c3c3c3");
FUNCTION(odd_points_at_itself, "lea 1f(%rip), %rax; mov (%rax), %eax; ret; 1: .long 0xc3c3c3c3");
__asm__(".pushsection .text\n.globl odd_label\nodd_label: .long 0xc3c3c3c3\n.popsection");
extern const volatile unsigned odd_label;
FUNCTION(odd_plain, "lea odd_plain(%rip), %rax; ret");

FUNCTION(locks, "lock incl (%rdi); ret");
FUNCTION(locks_in_a_loop, "1: lock incl (%rdi); testl $3, (%rdi); jnz 1b; ret");
FUNCTION(switches, "lea 1f(%rip), %rax; notrack jmp *%rax; 1: ret");
FUNCTION(leaves, "jmp getpid@PLT");
FUNCTION(locks_after_a_call, "push %rdi; call leaves; lock orl $0, (%rsp); pop %rdi; ret");
FUNCTION(prefixed_return, "nop; .byte 0x3e; ret");

int main(int argc, char **argv)
{
    if (argc > 1 && (puts(argv[1]) < 0 || fflush(stdout) || getchar() == EOF))
        return 0;
    int counter = 0;
    for (int i = 0; i < 5; i++) {
        locks(&counter);
        locks_in_a_loop(&counter);
        switches(&counter);
        locks_after_a_call(&counter);
    }
    return counter != 20 || odd_label != 0xc3c3c3c3 || odd_reads_itself(NULL) != 0xc3c3c3c3 ||
           odd_points_at_itself(NULL) != 0xc3c3c3c3;
}
