#include "views/picture/drawing.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/unicode.h"
#include "symbols/image/demangle.h"

enum {
    PAGE_WIDTH = 1200,
    MARGIN = 12,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 17,
    PADDING = 3,
    NARROW_COLOUR = 0xd5d8dd,
    MAX_LINES = 4, /* of one text; a command can be megabytes long */
};

/* All text is monospaced, since without a script nothing can measure it. */
#define LETTER_WIDTH(font_size) (0.605 * (font_size))
#define FRAME_LETTER LETTER_WIDTH(11)

static const char style_sheet[] =
    "text{font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;fill:#1b1f26;"
    "white-space:pre}\n"
    ".frame text{pointer-events:none}.frame:hover rect{stroke:#1b1f26}\n"
    ".title{font-size:15px;font-weight:bold}.heading{font-size:12px;font-weight:bold}\n"
    ".plain{fill:#58606d}.warning{fill:#b42318}\n"
    "@media (prefers-color-scheme:dark){svg:root{background:#14171c}.page{fill:#14171c}"
    ".title,.heading{fill:#e6e9ee}.plain{fill:#9da6b4}.warning{fill:#ff9186}}\n";

/* The text must come from escape_terminal(). XML also forbids U+FFFE and U+FFFF. */
static void add_xml(struct buf *out, const char *text, size_t len)
{
    for (size_t at = 0, length; at < len; at += length) {
        uint32_t point;
        length = unicode_decode(text + at, &point);
        if (point == '<' || point == '>' || point == '&')
            buf_puts(out, point == '<' ? "&lt;" : point == '>' ? "&gt;" : "&amp;");
        else if (point == 0xfffe || point == 0xffff)
            buf_puts(out, point == 0xfffe ? "\\xef\\xbf\\xbe" : "\\xef\\xbf\\xbf");
        else
            buf_add(out, text + at, length);
    }
}

static void add_escaped(struct buf *out, const char *text)
{
    GUARD(buf_fini) struct buf visible = {0};
    escape_terminal(&visible, text);
    add_xml(out, buf_text(&visible), visible.len);
    out->failed |= visible.failed;
}

static void add_length(struct buf *out, const char *attribute, double pixels)
{
    buf_printf(out, " %s=\"", attribute);
    buf_fixed(out, pixels, 2);
    buf_putc(out, '"');
}

/* The length of the first wrapped line. It ends at a space if it can, and splits no character. */
static size_t line_length(const char *text, size_t columns)
{
    if (strnlen(text, columns + 1) <= columns)
        return strlen(text);
    const char *space = memrchr(text, ' ', columns);
    if (space && space > text + columns / 2)
        return (size_t)(space - text) + 1;
    return unicode_prefix(text, columns);
}

void drawing_line(struct drawing *drawing, enum svg_text_style style, const char *text)
{
    static const struct {
        const char *name;
        unsigned font_size, gap;
    } styles[] = {{"title", 15, 8}, {"heading", 12, 12}, {"plain", 11, 0}, {"warning", 11, 0}};
    struct buf *out = &drawing->body;
    GUARD(buf_fini) struct buf visible = {0};
    escape_terminal(&visible, text);
    out->failed |= visible.failed;
    size_t columns = (size_t)(GRAPH_WIDTH / LETTER_WIDTH(styles[style].font_size)) - 1;
    drawing->y += styles[style].gap;
    const char *at = buf_text(&visible);
    for (int line = 1; *at && line <= MAX_LINES; line++) {
        size_t len = line_length(at, columns);
        drawing->y += styles[style].font_size + 6;
        buf_printf(out, "<text class=\"%s\" x=\"%d\" y=\"%u\">", styles[style].name, MARGIN,
                   drawing->y - 4);
        add_xml(out, at, len);
        at += len;
        buf_printf(out, "%s</text>\n", *at && line == MAX_LINES ? "…" : "");
    }
}

void drawing_legend(struct drawing *drawing, const struct legend_entry *entries, size_t count)
{
    struct buf *out = &drawing->body;
    unsigned x = MARGIN;
    buf_puts(out, "<g id=\"legend\">\n");
    for (const struct legend_entry *entry = entries; entry < entries + count; entry++) {
        buf_printf(out,
                   "<rect x=\"%u\" y=\"%u\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
                   "<text class=\"plain\" x=\"%u\" y=\"%u\">",
                   x, drawing->y + 8, entry->colour, x + 16, drawing->y + 18);
        add_escaped(out, entry->meaning);
        buf_puts(out, "</text>\n");
        x += 32 + (unsigned)(FRAME_LETTER * (double)strlen(entry->meaning));
    }
    buf_puts(out, "</g>\n");
    drawing->y += 22;
}

uint64_t drawing_min_period(uint64_t whole)
{
    return whole / GRAPH_WIDTH / 2;
}

struct svg_frame {
    const char *name, *tip;
    uint32_t colour;
    double x, width;
    unsigned y;
};

static void add_frame(struct buf *out, const struct svg_frame *frame)
{
    buf_puts(out, "<g class=\"frame\"><title>");
    add_escaped(out, frame->name);
    add_escaped(out, frame->tip);
    buf_puts(out, "</title><rect");
    add_length(out, "x", frame->x);
    add_length(out, "width", frame->width > 2 ? frame->width - 0.5 : frame->width);
    buf_printf(out, " y=\"%u\" height=\"%d\" rx=\"1.5\" fill=\"#%06x\"/>", frame->y, ROW_HEIGHT - 1,
               frame->colour);
    double columns = (frame->width - 2 * PADDING) / FRAME_LETTER;
    if (columns >= 6 || columns >= (double)strlen(frame->name) + 1) {
        GUARD(buf_fini) struct buf fitted = {0};
        name_fit(frame->name, (size_t)columns, &fitted);
        buf_puts(out, "<text");
        add_length(out, "x", frame->x + PADDING);
        buf_printf(out, " y=\"%u\">", frame->y + 12);
        add_xml(out, buf_text(&fitted), fitted.len);
        buf_puts(out, "</text>");
        out->failed |= fitted.failed;
    }
    buf_puts(out, "</g>\n");
}

void drawing_graph(struct drawing *drawing, const char *id, const struct flame_layout *layout,
                   uint64_t whole, describe_frame *describe, const void *context)
{
    const struct flame *flame = drawing->flame;
    if (!layout->costs[FLAME_TOP].period) {
        drawing_line(drawing, LINE_PLAIN, "There are no samples to draw.");
        return;
    }
    double scale = GRAPH_WIDTH / (double)whole;
    drawing->y += 8 + layout->rows * ROW_HEIGHT;
    drawing->has_narrow |= layout->has_narrow;
    drawing->has_hidden_rows |= layout->has_hidden_rows;
    buf_printf(&drawing->body, "<g id=\"%s\">\n", id);
    for (const struct flame_box *box = layout->boxes; box < layout->boxes + layout->box_count;
         box++) {
        GUARD(buf_fini) struct buf text = {0};
        struct svg_frame frame = {.x = MARGIN + scale * (double)box->start,
                                  .width = scale * (double)box->width,
                                  .y = drawing->y - (box->depth + 1) * ROW_HEIGHT};
        if (box->narrow) {
            buf_printf(&text, "[%" PRIu32 " narrow frames]", box->narrow);
            frame.colour = NARROW_COLOUR;
            frame.name = buf_text(&text);
            frame.tip = "";
        } else {
            frame.colour = describe(context, box->node, &text);
            frame.name = flame->frames.items[flame->stacks.nodes.items[box->node].frame].name;
            frame.tip = buf_text(&text);
        }
        add_frame(&drawing->body, &frame);
        drawing->body.failed |= text.failed;
    }
    buf_puts(&drawing->body, "</g>\n");
}

int drawing_finish(struct drawing *drawing, struct buf *out)
{
    drawing->y += 4;
    if (drawing->has_narrow)
        drawing_line(drawing, LINE_PLAIN,
                     "Frames under half a pixel wide are joined in grey or left out. "
                     "Their callers' widths include them.");
    if (drawing->has_hidden_rows)
        drawing_line(drawing, LINE_PLAIN,
                     "The top rows are left out, since no frame in them is 8 pixels wide.");
    unsigned height = drawing->y + MARGIN;
    buf_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
               "viewBox=\"0 0 %d %u\">\n<style>\n%s</style>\n"
               "<rect class=\"page\" width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
               PAGE_WIDTH, height, PAGE_WIDTH, height, style_sheet);
    buf_puts(out, buf_text(&drawing->body));
    buf_puts(out, "</svg>\n");
    return drawing->body.failed || out->failed ? -ENOMEM : 0;
}

void drawing_fini(struct drawing *drawing)
{
    buf_fini(&drawing->body);
}
