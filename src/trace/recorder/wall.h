/*
 * The recorder's work for --wall that no record sets off: it looks at /proc while threads wait, and
 * it marks the times in which switches are missing. What it learns ahead of the records is applied
 * when they reach that time.
 */
#pragma once

#include "trace/recorder/arguments.h"
#include "trace/recorder/blocked_stacks.h"
#include "trace/recorder/recent_stacks.h"
#include "trace/recorder/wakers.h"

/* It points into itself, so it must not be moved. */
struct wall {
    const struct setup *setup;
    struct stack_builder *builder;
    uint64_t clock_offset;
    struct off_cpu off_cpu;
    struct wakers wakers;
    struct argument_store arguments;
    struct blocked_stacks blocked;
    struct recent_stacks recent;

    VEC(struct sampling_change) changes; /* in order of time */
    uint64_t start;                      /* of the recording */
    uint64_t catch_up_due;               /* the time of the first change or copy */
    uint64_t off_since;                  /* 0 while sampling is on */
    uint64_t poll_due;                   /* by clock_now(); UINT64_MAX if it never polls */
    uint64_t queues_due;                 /* by the same clock */
    size_t next_queued, next_blocked;    /* the threads at which the next poll begins */
    VEC(struct queued_reading) readings; /* that have not been written */
    pid_t command;
};

void wall_init(struct wall *wall, const struct setup *setup, struct stack_builder *builder,
               struct record_sink *sink, uint64_t clock_offset);
void wall_fini(struct wall *wall);

/* Call it once the target's existing threads are known. */
int wall_start(struct wall *wall, bool enabled, uint64_t time);
/* Call it before the first record, with the pid of the command that has been started, or 0. */
void wall_set_command(struct wall *wall, pid_t pid);
int wall_enable(struct wall *wall, bool on, uint64_t time);
/* Call it as soon as the batch is there. */
int wall_look_ahead(struct wall *wall, const struct record_batch *batch);
/* Every record before that time has been taken. Nothing happens before `catch_up_due`. */
int wall_catch_up(struct wall *wall, uint64_t time);
/* Call it at `poll_due`. Its work is bounded. */
int wall_poll(struct wall *wall);
/* The command may have ended, and its figures go when it is reaped. */
int wall_read_command(struct wall *wall);
/* Call it before the source stops, since no record will show whose a later copy is. */
static inline void wall_stop_polling(struct wall *wall)
{
    wall->poll_due = UINT64_MAX;
}
/* Writes every wait up to that time, after which the recording is cut. */
int wall_end_part(struct wall *wall, uint64_t time);
/* What follows reads as a recording of tasks that ran already. */
int wall_begin_part(struct wall *wall);
int wall_finish(struct wall *wall, uint64_t time);
