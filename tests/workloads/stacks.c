/* Programs whose stacks are hard to unwind. The tests build it in many ways, also for i386. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define FRAME __attribute__((noipa)) static
#else
#define FRAME __attribute__((noinline)) static
#endif
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

static volatile unsigned long sink;

static long cpu_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME void spin(long us)
{
    for (long end = cpu_us() + us; cpu_us() < end;)
        for (int i = 0; i < 20000; i++)
            sink++;
}

FRAME void middle(long us)
{
    spin(us);
    AFTER_CALL();
}

/* chain: 100 ms in chain;middle;spin. */
FRAME void chain(void)
{
    middle(100000);
    AFTER_CALL();
}

FRAME void walk(int depth, long each_us, long last_us) // NOLINT(misc-no-recursion)
{
    volatile char locals[1000];
    locals[0] = 1;
    spin(depth ? each_us : each_us + last_us);
    if (depth)
        walk(depth - 1, each_us, last_us);
    sink += (unsigned long)locals[0];
}

FRAME void phase_a(int depth)
{
    walk(depth - 1, 100000 / depth, 0);
    AFTER_CALL();
}

FRAME void phase_b(int depth)
{
    walk(depth - 1, 0, 300000);
    AFTER_CALL();
}

/* deep and deeper: two callers reach one recursion of 50 or 100 KB, for 100 and 300 ms. */
FRAME void deep(void)
{
    phase_a(50);
    phase_b(50);
    AFTER_CALL();
}

FRAME void deeper(void)
{
    phase_a(100);
    phase_b(100);
    AFTER_CALL();
}

/* These have no unwind table, type or size. `pushing` uses the frame pointer as its counter. */
void bare(unsigned long turns);
void pushing(unsigned long turns);
#if defined(__x86_64__)
__asm__(".text\n"
        "bare: 1: dec %rdi; jnz 1b; ret\n"
        "pushing: push %rbx; push %rbp; sub $24, %rsp; mov %rdi, %rbp\n"
        "1: dec %rbp; jnz 1b; add $24, %rsp; pop %rbp; pop %rbx; ret\n");
#elif defined(__i386__)
__asm__(".text\n"
        "bare: mov 4(%esp), %eax; 1: dec %eax; jnz 1b; ret\n"
        "pushing: push %ebx; push %ebp; mov 12(%esp), %ebp\n"
        "1: dec %ebp; jnz 1b; pop %ebp; pop %ebx; ret\n");
#else
__asm__(".text\n"
        "bare: 1: subs x0, x0, #1; b.ne 1b; ret\n"
        "pushing: stp x29, x30, [sp, #-32]!; mov x29, x0\n"
        "1: subs x29, x29, #1; b.ne 1b; ldp x29, x30, [sp], #32; ret\n");
#endif

FRAME void call_assembly(void)
{
    bare(1000000);
    pushing(1000000);
    AFTER_CALL();
}

/* assembly: 100 ms in assembly;call_assembly, below which are the two functions above. */
FRAME void assembly(void)
{
    for (long end = cpu_us() + 100000; cpu_us() < end;)
        call_assembly();
}

FRAME void *in_thread(void *unused)
{
    chain();
    AFTER_CALL();
    return unused;
}

/* thread: chain, in a thread of its own. */
FRAME void thread(void)
{
    pthread_t id;
    if (pthread_create(&id, NULL, in_thread, NULL) == 0)
        pthread_join(id, NULL);
}

FRAME void handler(int number)
{
    chain();
    sink += (unsigned long)number;
}

/* signal: chain, in a handler. */
FRAME void signalled(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    AFTER_CALL();
}

/* calls: 100 ms of system calls. */
FRAME void calls(void)
{
    for (long end = cpu_us() + 100000; cpu_us() < end;)
        sink += (unsigned long)getppid();
}

#ifdef __GLIBC__
FRAME void in_fiber(void)
{
    chain();
    AFTER_CALL();
}

/* fiber: chain, on a stack that lies within the thread's and is full of garbage; then here. */
FRAME void fiber(void)
{
    char stack[16384];
    ucontext_t home;
    ucontext_t context;
    getcontext(&context);
    context.uc_stack =
        (stack_t){.ss_sp = memset(stack, 0x5a, sizeof stack), .ss_size = sizeof stack};
    context.uc_link = &home;
    makecontext(&context, in_fiber, 0);
    swapcontext(&home, &context);
    chain();
    AFTER_CALL();
}
#endif

FRAME void probed(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        probed(depth - 1);
    else
        spin(2000);
    AFTER_CALL();
}

FRAME void once(void)
{
    probed(0);
    AFTER_CALL();
}

FRAME void thrice(void)
{
    for (int i = 0; i < 3; i++)
        probed(1);
    AFTER_CALL();
}

/* returns: 50 ms in once;probed;spin, and 150 ms in thrice;probed;probed;spin. */
FRAME void returns(void)
{
    for (int i = 0; i < 25; i++) {
        once();
        thrice();
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } programs[] = {
        {"chain", chain},   {"deep", deep},        {"deeper", deeper}, {"assembly", assembly},
        {"thread", thread}, {"signal", signalled}, {"calls", calls},   {"returns", returns},
#ifdef __GLIBC__
        {"fiber", fiber},
#endif
    };
    for (size_t i = 0; argc > 1 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) == 0) {
            programs[i].run();
            return 0;
        }
    }
    fputs("usage: stacks NAME; the source lists the names\n", stderr);
    return 2;
}
