/* What the kernel lets this process do with perf events. It is mostly read to explain a failure. */
#pragma once

#include "base/util.h"

struct privilege {
    int paranoid; /* 2 if the sysctl cannot be read */
    bool has_sysctl;
    bool perfmon;    /* CAP_PERFMON or CAP_SYS_ADMIN, in the initial user namespace */
    bool sys_admin;  /* CAP_SYS_ADMIN, likewise */
    bool all_denied; /* paranoid is above 2, which Debian and Ubuntu kernels enforce */
    bool ipc_lock;
    bool user_namespace; /* capabilities held inside one do not count */
    bool seccomp;
    int shortage; /* an errno; if it is not 0, the other fields may be wrong */
};

struct privilege privilege_read(void);

struct capabilities {
    uint64_t effective, permitted, inheritable;
};

struct capabilities capabilities_read(void);

/* Reads /proc/sys/kernel/NAME. */
int sysctl_read(const char *name, int64_t *value);
