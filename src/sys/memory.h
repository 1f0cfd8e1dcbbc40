/* Another process's memory. */
#pragma once

#include "base/util.h"

/* Returns how many bytes it could read; with 0, errno says why. The thread need not be stopped. */
size_t process_memory_read(pid_t tid, uint64_t addr, void *bytes, size_t size);
