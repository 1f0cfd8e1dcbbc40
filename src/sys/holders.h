/*
 * What else on this machine may be holding hardware counters. Each function returns how many such
 * holders there are, or a negative errno for a shortage.
 */
#pragma once

#include "base/buf.h"

int holders_nmi_watchdog(void);
/* The msr module lets tools program counters without the kernel's knowledge. */
int holders_msr_module(void);
/* Other processes that have perf events open. Appends "name (pid N)" for up to five of them. */
int holders_processes(struct buf *names);
