/*
 * Starts a program and steps through it. Each instruction gets one sample for each call path on
 * which it runs, so a loop counts no more than a prologue.
 *
 * usage: step-tracer RECORDING TRUTH COPY_BYTES LINKER_STEPS PROGRAM
 *
 * After LINKER_STEPS instructions, the rest of the dynamic linker's start-up runs unobserved.
 * Between one SIGUSR2 that the program sends itself and the next, SIGUSR1 interrupts it at every
 * instruction. It must not fork, leave a function by longjmp, or switch stacks except for a signal.
 */
#include <err.h>
#include <sched.h>
#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "memory.h"
#include "writer.h"

enum {
    MOST_THREADS = 8,
    ANY_THREAD = -1,
};

struct traced_thread {
    pid_t tid;
    struct cpu_state cpu; /* before the step that is under way */
    enum instruction next;
    bool enters_handler; /* the step delivers a signal, and runs no instruction */
    bool is_interrupted_always;
    struct shadow_stack stack;
};

static struct traced_thread threads[MOST_THREADS];
static uint64_t entry_point; /* 0 once it is reached */
static unsigned long linker_steps;

static struct traced_thread *thread_of(pid_t tid)
{
    for (size_t i = 0; i < MOST_THREADS; i++) {
        if (!threads[i].tid || threads[i].tid == tid) {
            threads[i].tid = tid;
            return &threads[i];
        }
    }
    errx(1, "too many threads");
}

static int compare_hashes(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void sample_if_new(const struct traced_thread *thread)
{
    static void *seen;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the tree's keys are the hashes themselves
    void *hash = (void *)shadow_hash(&thread->stack, thread->cpu.pc);
    if (tfind(hash, &seen, compare_hashes))
        return;
    if (!tsearch(hash, &seen, compare_hashes))
        errx(1, "out of memory");
    writer_add_sample(thread->tid, &thread->cpu, &thread->stack);
}

/* Brings the shadow stack up to date after a step, and samples. */
static void observe(struct traced_thread *thread, struct cpu_state cpu)
{
    if (thread->enters_handler)
        shadow_enter_handler(&thread->stack, &thread->cpu, &cpu);
    else
        shadow_step(&thread->stack, thread->next, &thread->cpu, &cpu);
    if (entry_point && cpu.pc != entry_point && linker_steps-- == 0) {
        cpu_run_to(thread->tid, entry_point);
        cpu = cpu_read(thread->tid);
    }
    /* musl's dynamic linker jumps there from inside its calls, and gives up their frames. */
    if (cpu.pc == entry_point) {
        thread->stack.depth = 0;
        entry_point = 0;
    }
    thread->cpu = cpu;
    thread->next = cpu_next_instruction(&cpu);
    thread->enters_handler = false;
    sample_if_new(thread);
}

/* Returns the signal that the thread is to get. */
static int handle_stop(struct traced_thread *thread, int stop_signal)
{
    if (stop_signal == SIGUSR2) {
        thread->is_interrupted_always = !thread->is_interrupted_always;
        return 0;
    }
    if (stop_signal != SIGTRAP && stop_signal != SIGSTOP) /* a new thread starts with the latter */
        return stop_signal;
    /* arm64 stops twice after a system call, and x86 at each round of a string instruction. */
    struct cpu_state cpu = cpu_read(thread->tid);
    if (cpu.pc == thread->cpu.pc && cpu.sp == thread->cpu.sp)
        return 0;
    /* After sigreturn, the interrupted instruction must get its turn. */
    bool was_in_kernel = thread->next == INSTRUCTION_SYSTEM_CALL;
    observe(thread, cpu);
    while (cpu_emulate(thread->tid, &thread->cpu))
        observe(thread, cpu_read(thread->tid));
    return thread->is_interrupted_always && !was_in_kernel && !shadow_in_handler(&thread->stack)
               ? SIGUSR1
               : 0;
}

/*
 * Returns the thread to wait for. Others get a turn only at a system call, which may block, so the
 * instructions between two system calls are atomic.
 */
static pid_t resume(struct traced_thread *thread, int signal_number)
{
    thread->enters_handler = signal_number != 0;
    if (ptrace(PTRACE_SINGLESTEP, thread->tid, NULL, (long)signal_number) < 0)
        err(1, "stepping");
    return thread->next == INSTRUCTION_SYSTEM_CALL ? ANY_THREAD : thread->tid;
}

static pid_t start(char **argv)
{
    /* Neither is needed. One CPU makes steps faster, and fixed addresses make runs alike. */
    cpu_set_t cpus = {0};
    CPU_SET(sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    personality(ADDR_NO_RANDOMIZE);

    pid_t pid = fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        if (sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
            ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execve(argv[0], argv, (char *[]){NULL});
        err(1, "%s", argv[0]);
    }
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 ||
        ptrace(PTRACE_SETOPTIONS, pid, NULL, (long)(PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL)) < 0)
        err(1, "starting %s", argv[0]);
    return pid;
}

int main(int argc, char **argv)
{
    size_t copy_size = argc == 6 ? strtoul(argv[3], NULL, 10) : 0;
    if (!copy_size || copy_size % 8 || copy_size > LARGEST_COPY)
        errx(2, "usage: step-tracer RECORDING TRUTH COPY_BYTES LINKER_STEPS PROGRAM");
    linker_steps = strtoul(argv[4], NULL, 10);
    pid_t pid = start(argv + 5);
    memory_open(pid);
    entry_point = memory_entry_point(cpu_read(pid).word);
    writer_open(argv[1], argv[2], pid, copy_size);

    pid_t awaited = resume(thread_of(pid), handle_stop(thread_of(pid), SIGTRAP));
    for (;;) {
        int status;
        pid_t tid = waitpid(awaited, &status, __WALL);
        if (tid < 0)
            err(1, "waiting");
        if (WIFSTOPPED(status)) {
            struct traced_thread *thread = thread_of(tid);
            bool is_inside_clone = status >> 16 == PTRACE_EVENT_CLONE;
            awaited = resume(thread, is_inside_clone ? 0 : handle_stop(thread, WSTOPSIG(status)));
        } else if (status) {
            errx(1, "%s ended with wait status %#x", argv[5], status);
        } else if (tid == pid) {
            writer_close();
            return 0;
        }
    }
}
