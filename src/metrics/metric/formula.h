/*
 * The expression language of the kernel's pmu-events JSON. Parsing reads no files and gives names
 * no meaning; bind.c does, and leaves a tree of numbers, inputs and operators.
 */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

enum formula_op {
    OP_NUMBER,
    OP_INPUT,   /* only after binding */
    OP_ELAPSED, /* duration_time, in seconds */
    /* Only before binding. */
    OP_NAME,
    OP_LITERAL,
    OP_SOURCE_COUNT,
    OP_COUNTERS, /* aggr_nr */
    OP_HAS_EVENT,
    OP_CPU_IS,
    /* With operands. */
    OP_MIN,
    OP_MAX,
    OP_RATIO,
    OP_NEGATE,
    OP_IF, /* the condition, then the two values */
    OP_OR,
    OP_XOR,
    OP_AND,
    OP_LESS,
    OP_MORE,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_MODULO,
};

struct formula {
    enum formula_op op;
    uint32_t at; /* its offset in the text */
    uint32_t height;
    uint32_t input;
    double number;
    const char *name; /* without escapes, and with slashes for its @ signs */
    const struct formula *args[3];
};

/* Tells whether text such as "topdown-retiring" is one event, or a subtraction. */
struct name_test {
    bool (*is_event)(void *context, const char *name);
    void *context;
};

/* An error carries its column. */
int formula_parse(const char *text, struct name_test test, struct arena *arena,
                  const struct formula **formula, struct tally_error *err);

/* Prints a bound formula as text that parses to the same tree. */
void formula_print(const struct formula *formula, struct buf *out);
void formula_print_name(const char *name, struct buf *out);

/* Applies an operator other than OP_IF. The result may be infinite or NaN. */
double formula_apply(enum formula_op op, double a, double b);

/* A higher precedence binds tighter; 0 means that it is not an infix operator. */
int formula_precedence(enum formula_op op);
const char *formula_spelling(enum formula_op op);
bool formula_is_name_char(char c);
