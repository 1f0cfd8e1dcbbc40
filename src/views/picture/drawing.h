/*
 * An SVG document, written from the top down: lines of text, a legend and flame graphs. It has no
 * script, and every text given here is escaped. Colours are 0xRRGGBB.
 */
#pragma once

#include "views/picture/layout.h"

/* Set `flame`, zero the rest. */
struct drawing {
    const struct flame *flame;
    struct buf body;
    unsigned y;
    bool has_narrow, has_hidden_rows;
};

struct legend_entry {
    uint32_t colour;
    const char *meaning;
};

/* Returns a frame's colour, and writes the part of its tooltip that follows the name. */
typedef uint32_t describe_frame(const void *context, uint32_t node, struct buf *tip);

enum svg_text_style {
    LINE_TITLE,
    LINE_HEADING,
    LINE_PLAIN,
    LINE_WARNING,
};

/* The smallest period that gets a frame of its own, if `whole` spans the page. */
uint64_t drawing_min_period(uint64_t whole);

/* Long text is wrapped. */
void drawing_line(struct drawing *drawing, enum svg_text_style style, const char *text);
void drawing_legend(struct drawing *drawing, const struct legend_entry *entries, size_t count);
void drawing_graph(struct drawing *drawing, const char *id, const struct flame_layout *layout,
                   uint64_t whole, describe_frame *describe, const void *context);
int drawing_finish(struct drawing *drawing, struct buf *out);
void drawing_fini(struct drawing *drawing);
