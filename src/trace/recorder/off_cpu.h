/*
 * For --wall: turns the time from a thread's leaving a CPU to its return into a sample, whose
 * period is that time and whose stack is the one that the thread left with. A zeroed struct needs
 * only its first four members.
 */
#pragma once

#include "trace/perfdata/waits.h"
#include "trace/recorder/objects.h"
#include "trace/recorder/sink.h"
#include "trace/sources/setup.h"

struct off_cpu {
    const struct setup *setup;
    const struct process_table *processes;
    struct record_sink *sink;
    struct object_store objects;
    VEC(struct off_cpu_thread) threads;    /* by the thread's index */
    uint64_t enabled_since, enabled_until; /* the latest span of sampling; UINT64_MAX if it lasts */
    uint64_t lost_until; /* the end of the latest loss of switches that has begun */
    /* Time without a stack: of threads that slept when sampling began, and for lack of a sample. */
    uint64_t asleep_ns, unsampled_ns;
};

struct wait_end {
    uint64_t time; /* of the wake-up; 0 if none was seen */
    enum wait_ending ending;
    uint32_t waker;
};

void off_cpu_fini(struct off_cpu *off_cpu);

/* The kernel writes this sample just before the record of the switch. */
int off_cpu_take_stack(struct off_cpu *off_cpu, const struct thread *thread, uint32_t cpu,
                       struct call_stack stack, uint64_t argument);
int off_cpu_switch(struct off_cpu *off_cpu, const struct thread *thread, uint64_t time,
                   const struct context_switch *change);
int off_cpu_wake(struct off_cpu *off_cpu, const struct thread *thread, struct wait_end end);
/* A new thread is runnable until it first arrives. */
int off_cpu_fork(struct off_cpu *off_cpu, const struct thread *thread, uint64_t time);
/* For a source without switches: writes the sample's period with the stack last taken. */
int off_cpu_add(struct off_cpu *off_cpu, const struct thread *thread, const struct sample *sample,
                bool preempted);
void off_cpu_exit(struct off_cpu *off_cpu, const struct thread *thread);

/* Sampling was turned on. False if it was on already. */
bool off_cpu_enable(struct off_cpu *off_cpu, uint64_t time);
/*
 * Call it next for each thread, unless there are no switches. `is_now` is false if that time is
 * well past. Returns 1 if the thread is in the target.
 */
int off_cpu_start_thread(struct off_cpu *off_cpu, const struct thread *thread, bool is_now);
int off_cpu_disable(struct off_cpu *off_cpu, uint64_t time);

/* True once after any of the thread's waits has ended with no wake-up that was seen. */
bool off_cpu_take_unseen(struct off_cpu *off_cpu, const struct thread *thread);
/* True once for each wait that has no stack, while it lasts. */
bool off_cpu_take_stackless(struct off_cpu *off_cpu, const struct thread *thread);
/* Whether to look for a wait that the records do not show yet. Seldom so for a long sleeper. */
bool off_cpu_take_guess(struct off_cpu *off_cpu, const struct thread *thread, uint64_t now);
/* Whether the thread has been in such a wait since that time at least. */
bool off_cpu_lacks_stack(const struct off_cpu *off_cpu, const struct thread *thread,
                         uint64_t since);
/* Gives that wait its stack. */
int off_cpu_supply_stack(struct off_cpu *off_cpu, const struct thread *thread,
                         struct call_stack stack, uint64_t argument);

/* Writes a sample up to `time` for each thread that has been off the CPU for `least_ns`. */
int off_cpu_flush(struct off_cpu *off_cpu, uint64_t time, uint64_t least_ns);
