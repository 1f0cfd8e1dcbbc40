/* One function for each shape of frame, and one for each way to be called. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))

static volatile int sink;
static volatile int three = 3;
static void *volatile escaped;

FUNCTION int leaf(int n)
{
    sink = n;
    return sink + 1;
}

static int (*volatile by_pointer)(int) = leaf;

/* On x86-64 its array is in the red zone, below the stack pointer. */
FUNCTION int leaf_with_locals(int n)
{
    volatile int locals[8];
    locals[n & 7] = n;
    return locals[n & 7];
}

/* So many values outlive a call that the frame pointer's register holds one, where it is free. */
FUNCTION int saves_registers(int n)
{
    int a = by_pointer(n);
    int b = by_pointer(a);
    int c = by_pointer(b);
    int d = by_pointer(c);
    int e = by_pointer(d);
    int f = by_pointer(e);
    return (by_pointer(f) ^ a) * b + (c ^ d) * e + f * n;
}

FUNCTION int tail_call(int n)
{
    return saves_registers(leaf(n));
}

FUNCTION int indirect_tail_call(int n)
{
    return by_pointer(n + 1);
}

/* The prologue can move past the first return, and an epilogue lies in the middle. */
FUNCTION int returns_early(int n)
{
    if (n < 3)
        return n;
    int first = by_pointer(n);
    if (first == 4)
        return first * n;
    return by_pointer(first) + n;
}

FUNCTION int allocates(int n)
{
    escaped = alloca((size_t)n * 40);
    int result = saves_registers(n);
    escaped = NULL;
    return result;
}

FUNCTION int realigns(int n)
{
    _Alignas(64) char aligned[64];
    escaped = aligned;
    int result = by_pointer(n);
    escaped = NULL;
    return result;
}

/* gcc's rules for this one are DWARF expressions, and clang gives it a third pointer. */
FUNCTION int realigns_and_allocates(int n)
{
    _Alignas(64) char aligned[64];
    char variable[n * 24];
    escaped = aligned;
    escaped = variable;
    int result = realigns(n);
    escaped = NULL;
    return result;
}

/* It leaves the array as it finds it, full of the return addresses of earlier calls. */
FUNCTION int large_frame(int n)
{
    char unwritten[4400];
    escaped = unwritten;
    int result = tail_call(n);
    escaped = NULL;
    return result;
}

FUNCTION int recurses(int n) // NOLINT(misc-no-recursion)
{
    sink = n ? recurses(n - 1) : leaf(n);
    return sink;
}

FUNCTION int variadic(int count, ...)
{
    va_list arguments;
    va_start(arguments, count);
    int sum = 0;
    while (count--)
        sum += leaf(va_arg(arguments, int));
    va_end(arguments);
    return sum;
}

FUNCTION __attribute__((cold)) void rarely(void)
{
    sink++;
}

/* It jumps through a table, and gcc moves the cold case to a function of its own. */
FUNCTION int switches(int n)
{
    switch (n) {
    case 0:
        return leaf(n) + 2;
    case 1:
        return leaf_with_locals(n) * 3;
    case 2:
        rarely();
        return by_pointer(n) - n;
    case 3:
        return returns_early(n) ^ n;
    case 4:
        return indirect_tail_call(n);
    case 5:
        return by_pointer(by_pointer(n) + n); /* an indirect tail call after an epilogue */
    default:
        return 0;
    }
}

FUNCTION void every_shape(void)
{
    for (int n = 0; n < three + 4; n++)
        sink = switches(n) + returns_early(n);
    sink = tail_call(three) + allocates(three) + realigns_and_allocates(three);
    sink = recurses(three) + large_frame(three) + variadic(three, 1, 2, 3, 4, 5, 6, 7, 8);
}

static int compare(const void *a, const void *b)
{
    return leaf(*(const int *)a) - *(const int *)b;
}

/* The first call of each goes through lazy binding. */
FUNCTION int calls_libraries(void)
{
    int numbers[] = {three, 1, 2};
    qsort(numbers, 3, sizeof *numbers, compare);
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time); /* the vDSO makes a system call for it */
    static char text[32];
    snprintf(text, sizeof text, "%d", numbers[0]);
    return (int)strlen(text);
}

static void *thread_main(void *unused)
{
    sink = allocates(three);
    return NULL;
}

FUNCTION void starts_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, thread_main, NULL) || pthread_join(thread, NULL))
        abort();
}

static void short_handler(int number)
{
    sink = number;
}

static void calling_handler(int number, siginfo_t *info, void *context)
{
    sink = realigns(number);
}

FUNCTION void send(int number)
{
    if (kill(getpid(), number) < 0)
        abort();
}

FUNCTION void takes_signals(void)
{
    static char own_stack[65536];
    /* i386 has another signal frame for a handler without SA_SIGINFO. */
    struct sigaction plain = {.sa_handler = short_handler};
    struct sigaction with_info = {.sa_sigaction = calling_handler, .sa_flags = SA_SIGINFO};
    struct sigaction elsewhere = {.sa_sigaction = calling_handler,
                                  .sa_flags = SA_SIGINFO | SA_ONSTACK};
    if (sigaltstack(&(stack_t){.ss_sp = own_stack, .ss_size = sizeof own_stack}, NULL) ||
        sigaction(SIGUSR1, &plain, NULL) || sigaction(SIGALRM, &with_info, NULL) ||
        sigaction(SIGURG, &elsewhere, NULL))
        abort();
    send(SIGALRM);
    send(SIGURG);
    /* The tracer keeps SIGUSR2, and sends SIGUSR1 at each instruction between the two. */
    send(SIGUSR2);
    sink = realigns_and_allocates(three);
    send(SIGUSR2);
    sink++;
}

static __attribute__((constructor)) void before_main(void)
{
    sink = saves_registers(three);
}

static __attribute__((destructor)) void after_main(void)
{
    sink = saves_registers(three);
}

/* The call is its last instruction, so the return address lies outside it. */
FUNCTION __attribute__((noreturn)) void never_returns(void)
{
    exit(leaf(three) != 4);
}

int main(void)
{
    every_shape();
    sink = calls_libraries();
    starts_thread();
    takes_signals();
    never_returns();
}
