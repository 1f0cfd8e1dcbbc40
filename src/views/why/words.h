/* Times, stacks and command lines in few columns. The results are in the arena. */
#pragma once

#include "model/timeline/summary.h"

const char *words_time(struct arena *arena, uint64_t ns);
/* The innermost functions that fit, as "main > parse > read". */
const char *words_stack(struct arena *arena, const struct profile *profile, uint32_t node,
                        size_t columns);
/* The name of the thread at a stack's root. */
const char *words_comm(const struct profile *profile, uint32_t node);
/* If it is too long, what other runs of the same program also have is left out first. */
const char *words_command(struct arena *arena, const struct timeline *timeline,
                          const struct timeline_process *process, size_t columns);

struct cause_words {
    const char *key, *text;
};

struct cause_words words_cause(enum cause cause);
