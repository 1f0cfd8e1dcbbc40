#include <ctype.h>
#include <math.h>

#include "base/bounds.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/unicode.h"
#include "metrics/metric/formula.h"

enum {
    MOST_HYPHENS = 4, /* in the name of an event */
};

struct formula_parser {
    const char *text, *at;
    struct name_test test;
    struct arena *arena;
    size_t depth, nodes;
    struct tally_error *err;
};

#define fail_at(p, where, ...)                                    \
    ({                                                            \
        int fail_rc = error_set((p)->err, EINVAL, __VA_ARGS__);   \
        error_locate((p)->err, (size_t)((where) - (p)->text), 1); \
        fail_rc;                                                  \
    })

static char peek(struct formula_parser *p)
{
    while (text_is_space(*p->at))
        p->at++;
    return *p->at;
}

static bool take(struct formula_parser *p, char c)
{
    bool found = peek(p) == c;
    p->at += found;
    return found;
}

static bool take_word(struct formula_parser *p, const char *word)
{
    peek(p);
    const char *end = after_prefix(p->at, word);
    if (!end || formula_is_name_char(*end) || *end == '\\')
        return false;
    p->at = end;
    return true;
}

static int expected(struct formula_parser *p, const char *what)
{
    if (!peek(p))
        return fail_at(p, p->at, "expected %s at the end of the formula", what);
    int len = (int)unicode_length(p->at);
    return fail_at(p, p->at, "expected %s, not '%.*s'", what, len, p->at);
}

static int too_deep(struct formula_parser *p)
{
    return fail_at(p, p->at, "the formula is nested more than %d deep", LIMIT_FORMULA_DEPTH);
}

static int emit(struct formula_parser *p, const char *start, struct formula node,
                const struct formula **out)
{
    node.at = (uint32_t)(start - p->text);
    array_each(arg, node.args)
        if (*arg && (*arg)->height >= node.height)
            node.height = (*arg)->height + 1;
    if (node.height > LIMIT_FORMULA_DEPTH)
        return too_deep(p);
    if (++p->nodes > LIMIT_FORMULA_NODES)
        return fail_at(p, start, "the formula has more than %d terms", LIMIT_FORMULA_NODES);
    *out = arena_copy(p->arena, &node, sizeof node);
    return *out ? 0 : error_oom(p->err);
}

/* Between two @ signs, the punctuation of terms needs no backslash. */
static const char *end_of_name(const char *start)
{
    const char *at = start;
    for (bool inside = false; at - start <= LIMIT_EVENT_WORD; at++) {
        if (*at == '@')
            inside = !inside && at[1 + strcspn(at + 1, "@ ()")] == '@';
        else if (*at == '\\' && at[1])
            at++;
        else if (!formula_is_name_char(*at) && !(inside && char_in(*at, "-,=")))
            break;
    }
    return at;
}

static const char *unescape(struct formula_parser *p, const char *at, const char *end)
{
    SCRATCH_BUF(name, p->arena->failed);
    for (; at < end; at++) {
        if (*at == '\\' && at + 1 < end)
            buf_putc(&name, *++at);
        else
            buf_putc(&name, (char)(*at == '@' ? '/' : *at));
    }
    return arena_strdup(p->arena, buf_text(&name));
}

/* Takes the longest run of hyphenated words that is an event, or else the first word. */
static int parse_name(struct formula_parser *p, const char *what, const char **name)
{
    *name = "";
    peek(p);
    const char *ends[MOST_HYPHENS + 1] = {end_of_name(p->at)};
    if (ends[0] == p->at)
        return expected(p, what);
    if (ends[0] - p->at > LIMIT_EVENT_WORD)
        return fail_at(p, p->at, "a name is longer than %d bytes", LIMIT_EVENT_WORD);
    size_t last = 0;
    for (; p->test.is_event && last < MOST_HYPHENS && ends[last][0] == '-' &&
           isalpha((unsigned char)ends[last][1]);
         last++)
        ends[last + 1] = end_of_name(ends[last] + 1);
    while (last && !p->test.is_event(p->test.context, unescape(p, p->at, ends[last])))
        last--;
    *name = unescape(p, p->at, ends[last]);
    p->at = ends[last];
    return 0;
}

/* A CPU's id is a regular expression, so it is taken as it stands. */
static const char *parse_pattern(struct formula_parser *p)
{
    peek(p);
    const char *start = p->at;
    for (int depth = 0; *p->at && !text_is_space(*p->at) && (depth || *p->at != ')'); p->at++) {
        depth += (*p->at == '(') - (*p->at == ')');
        p->at += *p->at == '\\' && p->at[1];
    }
    return unescape(p, start, p->at);
}

/* NOLINTBEGIN(misc-no-recursion): LIMIT_FORMULA_DEPTH bounds it */
static int parse_expression(struct formula_parser *p, int least, const struct formula **out);

static int parse_call(struct formula_parser *p, const char *start, const char *name,
                      const struct formula **out)
{
    struct formula node = {OP_SOURCE_COUNT};
    while (node.op <= OP_RATIO && !streq(name, formula_spelling(node.op)))
        node.op++;
    if (node.op > OP_RATIO) {
        int rc = fail_at(p, start, "unknown function '%.100s'", name);
        error_hint(p->err, "there are min, max, d_ratio, source_count, aggr_nr, has_event and "
                           "strcmp_cpuid_str");
        return rc;
    }
    if (node.op == OP_CPU_IS) {
        node.name = parse_pattern(p);
    } else if (node.op < OP_MIN) {
        TRY(parse_name(p, "an event", &node.name));
    } else {
        TRY(parse_expression(p, 0, &node.args[0]));
        if (!take(p, ','))
            return expected(p, "',' and a second value");
        TRY(parse_expression(p, 0, &node.args[1]));
    }
    return take(p, ')') ? emit(p, start, node, out) : expected(p, "')'");
}

/* False for a name that begins with a digit. */
static bool take_number(struct formula_parser *p, double *number)
{
    char *end = (char *)p->at;
    if (isdigit((unsigned char)*p->at) || *p->at == '.')
        *number = strtod(p->at, &end); /* the command never leaves the C locale */
    if (end == p->at || formula_is_name_char(*end) || *end == '\\')
        return false;
    p->at = end;
    return true;
}

static int parse_operand(struct formula_parser *p, const struct formula **out)
{
    peek(p);
    const char *start = p->at;
    struct formula node = {OP_NUMBER};
    if (take(p, '(')) {
        TRY(parse_expression(p, 0, out));
        return take(p, ')') ? 0 : expected(p, "an operator or ')'");
    }
    if (take(p, '-')) {
        node.op = OP_NEGATE;
        TRY(parse_expression(p, formula_precedence(OP_MULTIPLY) + 1, &node.args[0]));
    } else if (take(p, '#')) {
        node.op = OP_LITERAL;
        TRY(parse_name(p, "a name such as num_cpus", &node.name));
    } else if (take_number(p, &node.number)) {
        if (!isfinite(node.number))
            return fail_at(p, start, "the number is too large");
    } else if (take_word(p, formula_spelling(OP_ELAPSED))) {
        node.op = OP_ELAPSED;
    } else {
        node.op = OP_NAME;
        TRY(parse_name(p, "a number, a name or '('", &node.name));
        if (take(p, '('))
            return parse_call(p, start, node.name, out);
    }
    return emit(p, start, node, out);
}

/*
 * Takes the next operator if its precedence is at least `least`. Returns OP_NUMBER if there is
 * none.
 */
static enum formula_op take_operator(struct formula_parser *p, int least)
{
    for (enum formula_op op = OP_IF; op <= OP_MODULO; op++)
        if (formula_precedence(op) >= least &&
            (op == OP_IF ? take_word(p, "if") : take(p, *formula_spelling(op))))
            return op;
    return OP_NUMBER;
}

static int parse_expression(struct formula_parser *p, int least, const struct formula **out)
{
    if (++p->depth > 2 * (size_t)LIMIT_FORMULA_DEPTH) /* an operand and its parentheses */
        return too_deep(p);
    TRY(parse_operand(p, out));
    for (enum formula_op op; (op = take_operator(p, least));) {
        const char *start = p->at - 1;
        struct formula node = {op};
        node.args[op == OP_IF] = *out;
        TRY(parse_expression(p, formula_precedence(op) + 1, &node.args[op != OP_IF]));
        if (op == OP_IF && !take_word(p, "else"))
            return expected(p, "'else'");
        if (op == OP_IF)
            TRY(parse_expression(p, 0, &node.args[2]));
        TRY(emit(p, start, node, out));
    }
    p->depth--;
    return 0;
}
/* NOLINTEND(misc-no-recursion) */

int formula_parse(const char *text, struct name_test test, struct arena *arena,
                  const struct formula **formula, struct tally_error *err)
{
    struct formula_parser p = {text, text, test, arena, .err = err};
    int rc = parse_expression(&p, 0, formula);
    if (rc == 0 && peek(&p))
        rc = expected(&p, "an operator");
    if (rc < 0 && p.at > text && (p.at[-1] == '/' || *p.at == '=') && strchr(text, '/'))
        error_hint(err, "in a formula, write the event pmu/name/ as pmu@name@");
    return arena->failed ? error_oom(err) : rc;
}
