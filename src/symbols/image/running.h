/*
 * A running process's files and memory, through /proc. Its first thread may have exited, and /proc
 * then shows them only under the other threads. A shortage or a disk error is kept in *failure.
 */
#pragma once

#include <sys/stat.h>

#include "symbols/image/binary.h"

/* A thread of the process that has not exited, or 0. */
pid_t running_thread(pid_t pid, int *failure);
/* How many nanoseconds ago the process was created, rounded up; UINT64_MAX if it has gone. */
uint64_t running_age(pid_t pid, int *failure);

/* One mapping of code in a process. */
struct mapped_range {
    pid_t pid;
    uint64_t start, end;
};

/* Opens the mapped file, which has that build ID, or that inode and generation; or gives -1. */
int running_open_file(struct mapped_range range, const struct file_identity *identity,
                      uint64_t generation, struct stat *info, int *failure);
/* Whether the memory holds what the binary has from that offset on. It compares samples of both. */
bool running_code_equals(struct mapped_range range, const struct binary *binary, uint64_t file_off);
