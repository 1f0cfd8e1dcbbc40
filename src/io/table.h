/*
 * One typed table behind every format. The owner supplies cells through a function, and each
 * format's columns pick the fields that it shows. The renderers do all escaping and quoting.
 */
#pragma once

#include "base/json.h"

enum value_kind {
    VALUE_NONE,    /* an empty field; no member in JSON */
    VALUE_MISSING, /* `text` stands in for it; null in JSON */
    VALUE_TEXT,
    VALUE_WHOLE,
    VALUE_REAL,
    VALUE_FLAG,
};

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD,
    STYLE_ACCENT,
};

struct table_value {
    enum value_kind kind;
    enum style style;
    const char *text;
    uint64_t whole;
    double real;
    int decimals;
};

struct column {
    int field;
    const char *key;             /* in JSON */
    const char *title;           /* in text, if the table has titles */
    const char *prefix, *suffix; /* for values that are present, in text and CSV */
    unsigned width;              /* the minimum, in text and CSV */
    bool right;
    bool grouped;      /* in text, digits may be grouped */
    bool tight;        /* in text, no space before it */
    bool as_string;    /* in JSON lines: perf's quoted number */
    bool zero_if_none; /* in JSON lines: 0 or "" in place of no member */
    int decimals;      /* if not 0, in place of the value's own */
};

enum {
    TABLE_COLUMNS = 128
};

/* `scratch` is empty, and may hold the value's text. */
typedef struct table_value table_getter(void *context, size_t row, int field, struct buf *scratch);

struct table {
    table_getter *get;
    void *context;
    size_t rows;
    struct column columns[TABLE_COLUMNS];
    size_t column_count;
};

/* The colour and number format of a text's destination. */
struct look {
    bool colour;
    const char *thousands, *point; /* NULL: no grouping, and "." */
    bool titles;
};

void table_add(struct table *table, struct column column);

void table_to_text(const struct table *table, const struct look *look, struct buf *out);
/* The table always has titles. The look must have no colour. */
void table_to_markdown(const struct table *table, const struct look *look, struct buf *out);
void table_to_csv(const struct table *table, const char *separator, struct buf *out);
/* An object a line, spaced as perf spaces it. */
void table_to_json_lines(const struct table *table, struct buf *out);
/* An array of objects. */
void table_to_json(const struct table *table, const char *key, struct json *json);
/* One row's members, into an object that is open. */
void table_row_to_json(const struct table *table, size_t row, struct json *json);

/* Escaped for a terminal, and coloured if the look allows. */
void look_text(const struct look *look, enum style style, const char *text, struct buf *out);
/* Whether colour is right for this descriptor: a terminal, unless NO_COLOR or TERM says no. */
bool look_wants_colour(int fd);

static inline struct table_value value_text(const char *text)
{
    return (struct table_value){.kind = text ? VALUE_TEXT : VALUE_NONE, .text = text};
}

static inline struct table_value value_missing(const char *text)
{
    return (struct table_value){.kind = VALUE_MISSING, .text = text};
}

static inline struct table_value value_whole(uint64_t whole)
{
    return (struct table_value){.kind = VALUE_WHOLE, .whole = whole};
}

static inline struct table_value value_real(double real, int decimals)
{
    return (struct table_value){.kind = VALUE_REAL, .real = real, .decimals = decimals};
}

static inline struct table_value value_flag(bool flag)
{
    return (struct table_value){.kind = VALUE_FLAG, .whole = flag};
}

static inline struct table_value value_none(void)
{
    return (struct table_value){.kind = VALUE_NONE};
}

static inline struct table_value value_styled(struct table_value value, enum style style)
{
    value.style = style;
    return value;
}
