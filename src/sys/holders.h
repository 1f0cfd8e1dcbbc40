/* What else on this machine may be holding hardware counters. */
#pragma once

#include "base/buf.h"

bool holders_nmi_watchdog(void);
/* Whether /dev/cpu/N/msr exists, through which tools program counters behind the kernel's back. */
bool holders_msr_module(void);
/* Joins "name (pid N)" for up to five other processes with perf events open; returns how many have.
 */
size_t holders_processes(struct buf *names);
