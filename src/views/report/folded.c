/* Folded stacks, one to a line, for flame-graph tools. */
#include <inttypes.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "views/report/report.h"

struct folded_line {
    const char *stack;
    uint64_t period;
};

struct folded_writer {
    struct arena arena;
    string_vec names;                      /* for each location, its escaped name */
    VEC(uint64_t) name_bytes, stack_bytes; /* for each location, and for each node */
    string_vec path;
    VEC(struct folded_line) lines;
    struct buf text;
};

static void folded_writer_fini(struct folded_writer *f)
{
    arena_fini(&f->arena);
    vec_fini(&f->names);
    vec_fini(&f->name_bytes);
    vec_fini(&f->stack_bytes);
    vec_fini(&f->path);
    vec_fini(&f->lines);
    buf_fini(&f->text);
}

static int add_name(struct folded_writer *f, const char *name)
{
    buf_clear(&f->text);
    escape_terminal(&f->text, name);
    /* A semicolon would start another frame. */
    for (size_t i = 0; i < f->text.len; i++)
        if (f->text.data[i] == ';')
            f->text.data[i] = ':';
    TRY(vec_push(&f->name_bytes, f->text.len + 1));
    return vec_push(&f->names, arena_strdup(&f->arena, buf_text(&f->text)));
}

static int add_line(struct folded_writer *f, const struct stack_node *nodes,
                    const struct stack_weight *weight)
{
    for (uint32_t node = weight->node; node != NO_NODE && f->names.len; node = nodes[node].parent)
        TRY(vec_push(&f->path, f->names.items[nodes[node].frame]));
    buf_clear(&f->text);
    while (f->path.len) {
        buf_puts(&f->text, f->path.items[--f->path.len]);
        buf_repeat(&f->text, ';', f->path.len > 0);
    }
    return vec_push(&f->lines, (struct folded_line){arena_strdup(&f->arena, buf_text(&f->text)),
                                                    weight->period});
}

/* Each line has its whole stack, so a small profile can give a huge text. */
static int check_size(struct folded_writer *f, const struct profile *profile, uint32_t event)
{
    vec_each(node, &profile->stacks.nodes) {
        uint64_t bytes = node->frame < f->name_bytes.len ? f->name_bytes.items[node->frame] : 0;
        /* A node comes after its parent. */
        bytes += node->parent < f->stack_bytes.len ? f->stack_bytes.items[node->parent] : 0;
        TRY(vec_push(&f->stack_bytes, bytes));
    }
    uint64_t total = 0;
    vec_each(weight, &profile->stacks.weights)
        if (profile_includes(profile, event, weight->event) && weight->node < f->stack_bytes.len)
            total += f->stack_bytes.items[weight->node];
    return total > LIMIT_FOLDED ? -E2BIG : 0;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct folded_line *)a)->stack, ((const struct folded_line *)b)->stack);
}

int report_folded(const struct profile *profile, uint32_t event, struct buf *out)
{
    GUARD(folded_writer_fini) struct folded_writer f = {0};
    for (uint32_t i = 0; i < profile->table.locations.len; i++)
        TRY(add_name(&f, profile_location(profile, i).name));
    TRY(check_size(&f, profile, event));
    vec_each(weight, &profile->stacks.weights)
        if (profile_includes(profile, event, weight->event))
            TRY(add_line(&f, profile->stacks.nodes.items, weight));
    /* Functions of one name in different files give equal lines, which are added up. */
    vec_sort(&f.lines, compare_lines);
    vec_each(line, &f.lines) {
        if (line < vec_last(&f.lines) && streq(line->stack, line[1].stack))
            line[1].period += line->period;
        else
            buf_printf(out, "%s %" PRIu64 "\n", line->stack, line->period);
    }
    return f.arena.failed || f.text.failed ? -ENOMEM : 0;
}
