/*
 * For --wall: the command line of each process. /proc has it only while the program runs, so it is
 * read ahead of the records' turn. It is stored once the records up to that reading show that the
 * process still ran the same program. A zeroed struct needs only `writer`.
 */
#pragma once

#include "trace/perfdata/writer.h"

struct argument_store {
    struct writer *writer;
    VEC(struct pending_arguments) pending;
    pid_t command; /* until its first exec has been seen */
    char *const *command_argv;
};

void argument_store_fini(struct argument_store *store);
/* The process called exec at that time; 0 if it ran already. */
int argument_store_expect(struct argument_store *store, pid_t pid, uint64_t time);
/* The same, unless it is expected already. */
int argument_store_expect_again(struct argument_store *store, pid_t pid, uint64_t time);
/* Reads those that are expected. `clock_offset` is the source's. */
int argument_store_read(struct argument_store *store, uint64_t clock_offset);
/* Call it for each change, in order. */
void argument_store_see(struct argument_store *store, const struct sideband *change, uint64_t time);
/* Records of tasks were lost, so no reading can be checked. */
void argument_store_see_loss(struct argument_store *store);
/* Writes what was read up to that time, whose records have all been seen. */
void argument_store_write(struct argument_store *store, uint64_t time);
