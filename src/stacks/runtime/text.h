/* A runtime's strings, as UTF-8. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

/* Appends characters of 1, 2 or 4 bytes each. Pairs of surrogates are joined. */
void runtime_text_add(struct buf *to, struct cursor characters, size_t width);
