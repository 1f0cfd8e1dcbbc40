/* The operators, and formulas as text. */
#include "metrics/metric/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

static const struct {
    const char *spelling;
    int precedence;
} operators[] = {
    [OP_ELAPSED] = {"duration_time"},
    [OP_SOURCE_COUNT] = {"source_count"},
    [OP_COUNTERS] = {"aggr_nr"},
    [OP_HAS_EVENT] = {"has_event"},
    [OP_CPU_IS] = {"strcmp_cpuid_str"},
    [OP_MIN] = {"min"},
    [OP_MAX] = {"max"},
    [OP_RATIO] = {"d_ratio"},
    [OP_NEGATE] = {"-"},
    [OP_IF] = {"if", 1},
    [OP_OR] = {"|", 2},
    [OP_XOR] = {"^", 3},
    [OP_AND] = {"&", 4},
    [OP_LESS] = {"<", 5},
    [OP_MORE] = {">", 5},
    [OP_ADD] = {"+", 6},
    [OP_SUBTRACT] = {"-", 6},
    [OP_MULTIPLY] = {"*", 7},
    [OP_DIVIDE] = {"/", 7},
    [OP_MODULO] = {"%", 7},
};

int formula_precedence(enum formula_op op)
{
    return operators[op].precedence;
}

const char *formula_spelling(enum formula_op op)
{
    return operators[op].spelling ?: "";
}

bool formula_is_name_char(char c)
{
    return isalnum((unsigned char)c) || char_in(c, "_.:@?");
}

/* The operands are truncated to integers, as in perf. */
static double modulo(double a, double b)
{
    bool fits = fabs(a) < 0x1p63 && fabs(b) < 0x1p63 && fabs(b) >= 1;
    return fits ? (double)((int64_t)a % (int64_t)b) : NAN;
}

double formula_apply(enum formula_op op, double a, double b)
{
    switch (op) {
    case OP_MIN:
        return a < b ? a : b;
    case OP_MAX:
        return a > b ? a : b;
    case OP_RATIO:
        return b == 0 ? 0 : a / b;
    case OP_NEGATE:
        return 0 - a;
    case OP_OR:
        return a != 0 || b != 0;
    case OP_XOR:
        return (a != 0) != (b != 0);
    case OP_AND:
        return a != 0 && b != 0;
    case OP_LESS:
        return a < b;
    case OP_MORE:
        return a > b;
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
        return b == 0 ? NAN : a / b;
    case OP_MODULO:
        return modulo(a, b);
    default:
        return NAN;
    }
}

void formula_print_name(const char *name, struct buf *out)
{
    bool needs_escape = isdigit((unsigned char)*name) || *name == '.' || streq(name, "if") ||
                        streq(name, "else") || streq(name, formula_spelling(OP_ELAPSED));
    for (const char *c = name; *c; c++) {
        bool plain = *c == '/' || (*c != '@' && formula_is_name_char(*c));
        buf_repeat(out, '\\', !plain || (needs_escape && c == name));
        buf_putc(out, (char)(*c == '/' ? '@' : *c));
    }
}

static void print_number(double number, struct buf *out)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    for (const char *c = text; *c; c++)
        buf_repeat(out, *c, *c != '+'); /* perf reads 1e20, but not 1e+20 */
}

/* NOLINTBEGIN(misc-no-recursion): LIMIT_FORMULA_DEPTH bounds it */
/* Adds parentheses if the node's precedence is below `least`. */
static void print(const struct formula *f, int least, struct buf *out)
{
    int own = formula_precedence(f->op);
    bool wrapped = own && own < least;
    buf_repeat(out, '(', wrapped);
    if (f->op == OP_NUMBER) {
        print_number(f->number, out);
    } else if (f->op == OP_INPUT) {
        formula_print_name(f->name, out);
    } else if (f->op == OP_IF) {
        print(f->args[1], own + 1, out);
        buf_puts(out, " if ");
        print(f->args[0], own + 1, out);
        buf_puts(out, " else ");
        print(f->args[2], own, out);
    } else if (own) {
        print(f->args[0], own, out);
        buf_printf(out, " %s ", formula_spelling(f->op));
        print(f->args[1], own + 1, out);
    } else {
        buf_puts(out, formula_spelling(f->op));
    }
    if (f->op == OP_NEGATE) {
        print(f->args[0], formula_precedence(OP_MULTIPLY) + 1, out);
    } else if (f->op >= OP_MIN && f->op <= OP_RATIO) {
        buf_putc(out, '(');
        print(f->args[0], 0, out);
        buf_puts(out, ", ");
        print(f->args[1], 0, out);
        buf_putc(out, ')');
    }
    buf_repeat(out, ')', wrapped);
}
/* NOLINTEND(misc-no-recursion) */

void formula_print(const struct formula *formula, struct buf *out)
{
    print(formula, 0, out);
}
