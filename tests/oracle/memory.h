/* The memory of the one traced process. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

void memory_open(pid_t pid);
/* Returns how many bytes there were before the first that the process itself cannot read. */
size_t memory_read(uint64_t addr, void *bytes, size_t size);
/* 0 if it cannot be read. */
uint64_t memory_word(uint64_t addr, size_t size);
/* Writes to code too. */
void memory_write(uint64_t addr, const void *bytes, size_t size);
/* The program's entry point, at which the dynamic linker's work ends. */
uint64_t memory_entry_point(size_t word);
