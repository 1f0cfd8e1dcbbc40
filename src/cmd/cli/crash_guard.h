/* Surviving a crash in another library's start-up. For the main thread, before there are others. */
#pragma once

#include <stdbool.h>

/*
 * Returns call()'s result. After a segmentation fault in it, sets *crashed, leaves errno as it was
 * at the fault, and closes the file that was being read. The library must not be used again.
 */
int crash_guard_call(int (*call)(void), bool *crashed);
