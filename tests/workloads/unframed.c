/*
 * Runs x86-64 code from anonymous memory, as a JIT does, and names it in a perf map. It
 * spends its time in jit_outer;jit_MIDDLE;jit_LEAF, under `run`. Only jit_outer and jit_framed set
 * the frame pointer.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__

/* The arguments are the turns of the leaf's loop, the function in the middle, and the leaf. */
__asm__(".section .rodata\n"
        "jit_outer: push %rbp; mov %rsp, %rbp; call *%rsi; leave; ret\n"
        "jit_framed: push %rbp; mov %rsp, %rbp; call *%rdx; pop %rbp; ret\n"
        "jit_frameless: sub $24, %rsp; call *%rdx; add $24, %rsp; ret\n"
        "jit_bare: 1: dec %rdi; jnz 1b; ret\n"
        "jit_pushing: push %rbx; push %rbp; mov %rdi, %rbp\n"
        "1: dec %rbp; jnz 1b; pop %rbp; pop %rbx; ret\n"
        /* The top of its stack is the return address of a call that has ended. */
        "jit_stale: push %rbp; mov %rsp, %rbp; call 2f; sub $8, %rsp\n"
        "1: dec %rdi; jnz 1b; leave; 2: ret\n"
        "jit_end: .text\n");
extern const char jit_outer[], jit_framed[], jit_frameless[], jit_bare[], jit_pushing[],
    jit_stale[], jit_end[];

static const struct {
    const char *name, *code;
} functions[] = {{"outer", jit_outer}, {"framed", jit_framed},   {"frameless", jit_frameless},
                 {"bare", jit_bare},   {"pushing", jit_pushing}, {"stale", jit_stale},
                 {NULL, jit_end}};

static char *copy_of(char *copy, const char *name)
{
    for (size_t i = 0; functions[i].name; i++)
        if (strcmp(functions[i].name, name) == 0)
            return copy + (functions[i].code - jit_outer);
    abort();
}

static __attribute__((noinline)) void run(char *outer, char *middle, char *leaf)
{
    while (clock() < 60 * CLOCKS_PER_SEC)
        ((void (*)(long, char *, char *))outer)(2000000, middle, leaf);
}

/* usage: unframed MIDDLE LEAF. It prints a line as it begins, and runs for a minute. */
int main(int argc, char **argv)
{
    char *copy =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = argc == 3 && copy != MAP_FAILED ? fopen(path, "w") : NULL;
    if (!map)
        return 2;
    memcpy(copy, jit_outer, (size_t)(jit_end - jit_outer));
    for (size_t i = 0; functions[i].name; i++)
        fprintf(map, "%p %tx jit_%s\n", (void *)copy_of(copy, functions[i].name),
                functions[i + 1].code - functions[i].code, functions[i].name);
    fclose(map);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* for Yama: tally is not its parent */
    puts("running");
    fflush(stdout);
    run(copy, copy_of(copy, argv[1]), copy_of(copy, argv[2]));
    return 0;
}

#endif
