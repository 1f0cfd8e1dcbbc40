/*
 * Names from outside (threads, paths, cgroups, regions) are escaped wherever they are written. The
 * result is valid UTF-8 and holds nothing that a terminal or a spreadsheet would act on.
 */
#pragma once

#include "base/buf.h"

/* For people: control characters and bad bytes become \n, \t or \xNN. */
void escape_terminal(struct buf *out, const char *text);
/* A JSON string with its quotes; bad bytes become U+FFFD. */
void escape_json(struct buf *out, const char *text);
/* One RFC 4180 field, quoted if it needs to be. */
void escape_csv(struct buf *out, const char *text, const char *separator);
/* The same for text from outside: a leading formula sign gets an apostrophe. */
void escape_csv_name(struct buf *out, const char *text, const char *separator);
/* Markdown that shows the text as it is: in a paragraph or a table, and as code in a paragraph. */
void escape_markdown(struct buf *out, const char *text);
void escape_markdown_code(struct buf *out, const char *text);

/* The terminal columns that the first `len` bytes take. */
size_t escape_width(const char *text, size_t len);
