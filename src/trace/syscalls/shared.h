/* What the BPF program for system calls and tally both know. It must compile for either. */
#pragma once

#include <linux/types.h>

enum {
    SYSCALL_NUMBERS = 1024, /* those below this may have a name */
    SYSCALL_ARGUMENTS = 6,
    SYSCALL_COMPAT = 1 << 20, /* added to the number of a 32-bit call, which has other numbers */
    SYSCALL_INVALID = SYSCALL_COMPAT - 1,
    HIGHEST_ERRNO = 4095,
    CALL_NAME_BYTES = 952,
    CALL_FILE_ROWS = 32768,
    CALL_TIME_ROWS = 131072,
    CALL_TIME_BITS = 5, /* the kernel's sums have 32 buckets for each power of two */
    TRACED_CPUS = 8192,
    NO_ARGUMENT = 0xff,
    IN_WORKING_DIRECTORY = 0xfe,
};

enum syscall_trait {
    CALL_IS_WANTED = 1 << 0,
    CALL_IS_EXEC = 1 << 1,
    CALL_NEVER_RETURNS = 1 << 2,
    CALL_NEVER_FAILS = 1 << 3, /* whatever its result looks like */
    CALL_HAS_PATH = 1 << 4,    /* the first string, which is relative to the file */
    CALL_NAMES_SOCKET = 1 << 5,
    CALL_MOVES_BYTES = 1 << 6, /* its result says how many */
};

/* Which arguments are read at the call. Each is an index, or NO_ARGUMENT. */
struct syscall_shape {
    __u8 traits;
    __u8 file; /* may also be IN_WORKING_DIRECTORY */
    __u8 strings[2];
};

enum call_name_kind {
    NAME_ABSENT,
    NAME_STRING,
    NAME_IN_TREE, /* the components of a path, the last first, each with a NUL */
    NAME_PSEUDO,  /* a file that is in no directory */
    NAME_PIPE,
    NAME_SOCKET, /* the text is a struct socket_ends */
};

struct call_name_head {
    __u32 inode;
    __u16 size; /* of the text */
    __u8 kind, is_cut;
};

struct call_name {
    struct call_name_head head;
    char text[CALL_NAME_BYTES];
};

struct socket_ends {
    __u16 family, protocol;
    __u16 local_port, remote_port; /* the remote one in network order */
    __u8 local[16], remote[16];
    char path[112]; /* of a Unix socket or its peer; it may begin with a NUL */
};

enum call_flag {
    CALL_UNTIMED = 1 << 0,
    CALL_WITHOUT_ARGUMENTS = 1 << 1, /* seccomp refused it before the kernel's tracepoint */
};

enum {
    FILE_NAME,
    FIRST_STRING,
    CALL_NAMES = 3,
};

/* The raw data of a sample. For a line its three names follow, each padded to 8 bytes. */
struct call_head {
    __u64 start, duration;
    __s64 result;
    __u64 arguments[SYSCALL_ARGUMENTS];
    __u32 number, flags;
    __u64 weight; /* how many calls its stack stands for; 0 in a line */
};

#define UNTIMED_BUCKET 0xffff

struct call_time_key {
    __u32 number;
    __u16 error, bucket;
    __u32 lane; /* keeps CPUs off each other's cache lines */
};

struct call_time_sum {
    __u64 calls, total_ns, max_ns;
};

struct call_file_key {
    __u64 file, path; /* keys of their names, or 0 */
    __u64 number;
};

struct call_file_sum {
    __u64 calls, errors, total_ns, results;
};

enum wanted_task {
    WANTS_THREAD = 1,
    WANTS_PROCESS,
    WANTS_FROM_EXEC,
};

struct syscall_settings {
    __u64 least_ns;
    __u32 pid_namespace; /* its inode, or 0 for the first one */
    __u32 own_pid;
    __u8 every_task, inherits, only_failures, some_cpus;
    __u8 writes_lines, sums, samples_stacks, wants_unnamed;
    __u8 has_cpu[TRACED_CPUS];
    struct syscall_shape shapes[SYSCALL_NUMBERS];
};

/* A call may end on another CPU, so only their sums over the CPUs mean anything. */
struct syscall_counters {
    __u64 unfinished; /* calls that have begun and not returned */
    __u64 written;    /* samples, with those that no ring had room for */
    __u64 unsummed, unfiled, missed_threads;
};

struct syscall_cpu {
    struct syscall_counters counters;
    __u64 window, stacks_in_window;
    __u32 seen[SYSCALL_NUMBERS];
};
