/* A comparison for people. */
#pragma once

#include "cmd/compare/comparison.h"
#include "io/table.h"

void print_text(const struct comparison *comparison, bool colour, struct buf *out);
void print_markdown(const struct comparison *comparison, struct buf *out);
/* One sentence, not escaped, on what a gate found for a command. */
void print_gate(const struct comparison *comparison, const struct gate *gate,
                const struct compared_command *command, struct buf *out);
