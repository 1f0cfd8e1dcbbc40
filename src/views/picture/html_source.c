/* The source lines of a page, and the stacks of lines from which it sums their costs. */
#include "base/bounds.h"
#include "base/unicode.h"
#include "views/annotate/source_file.h"
#include "views/picture/html_writer.h"

enum {
    CONTEXT_LINES = 5
};

/* A location that has a source file. */
struct source_site {
    const struct function *function;
    uint32_t line, location;
};

struct source_writer {
    struct html_writer *page;
    const char *folder;
    VEC(struct source_site) sites;
    uint32_t *files; /* for each location, the index of its file plus 1, or 0 */
    size_t bytes;
};

static void source_writer_fini(struct source_writer *writer)
{
    vec_fini(&writer->sites);
}

/* Who named a path decides whether it may be read, so each author's request is kept apart. */
static int compare_files(const struct function *a, const struct function *b)
{
    return strcmp(a->source, b->source)
               ?: COMPARE(a->source_author, b->source_author) ?: strcmp(a->path, b->path);
}

static int compare_sites(const void *left, const void *right)
{
    const struct source_site *a = left;
    const struct source_site *b = right;
    return compare_files(a->function, b->function) ?: COMPARE(a->line, b->line);
}

/* Tabs become spaces here, or they would be escaped like other control characters. */
static void put_line(struct source_writer *writer, uint64_t number, const char *text)
{
    struct html_writer *page = writer->page;
    size_t len = unicode_prefix(text, LIMIT_PAGE_LINE);
    for (size_t i = 0; i < len; i++)
        if (text[i] == '\t')
            buf_printf(&page->text, "%*s", (int)(4 - page->text.len % 4), "");
        else
            buf_putc(&page->text, text[i]);
    buf_puts(&page->text, text[len] ? "…" : "");
    writer->bytes += page->text.len + 1;
    json_open_array(&page->json, NULL, JSON_FLAT);
    json_put_u64(&page->json, NULL, number);
    html_put_pending(page, NULL);
    json_close_array(&page->json);
}

/* Writes the lines around the sites, which are in one file and in order. */
static int put_file(struct source_writer *writer, const struct source_site *site,
                    const struct source_site *end)
{
    struct html_writer *page = writer->page;
    GUARD(source_file_fini) struct source_file file = {0};
    if (writer->bytes < LIMIT_PAGE_SOURCE)
        TRY(source_file_read(&file, site->function, writer->folder, page->profile->input));
    json_open_object(&page->json, NULL, JSON_FLAT);
    html_put_text(page, "path", site->function->source);
    json_open_array(&page->json, "lines", JSON_FLAT);
    for (uint64_t next = 1; site < end; site++) {
        uint64_t last =
            site->line ? min_u64((uint64_t)site->line + CONTEXT_LINES, file.lines.len) : 0;
        next = max_u64(next, site->line - min_u64(site->line, CONTEXT_LINES));
        for (; next <= last && writer->bytes < LIMIT_PAGE_SOURCE; next++)
            put_line(writer, next, source_file_line(&file, next));
    }
    json_close_array(&page->json);
    buf_puts(&page->text, buf_text(&file.note));
    if (writer->bytes >= LIMIT_PAGE_SOURCE)
        buf_printf(&page->text,
                   "%sa page holds at most %d MiB of source; 'tally annotate' has the rest",
                   file.note.len ? "; " : "", LIMIT_PAGE_SOURCE >> 20);
    html_put_pending(page, "note");
    json_close_object(&page->json);
    return 0;
}

static int put_files(struct source_writer *writer)
{
    const struct profile *profile = writer->page->profile;
    struct arena *arena = &writer->page->flame.arena;
    bool *listed = arena_new(arena, bool, profile->table.locations.len + 1);
    writer->files = arena_new(arena, uint32_t, profile->table.locations.len + 1);
    if (!listed || !writer->files)
        return -ENOMEM;
    /* A location that is in no stack was filtered out, and its source stays private. */
    vec_each(node, &profile->stacks.nodes) {
        struct location_info location = profile_location(profile, node->frame);
        if (location.source && !listed[node->frame])
            TRY(vec_push(&writer->sites,
                         (struct source_site){location.function, location.line, node->frame}));
        listed[node->frame] = true;
    }
    vec_sort(&writer->sites, compare_sites);
    const struct source_site *sites = writer->sites.items;
    json_open_array(&writer->page->json, "files", JSON_LINES);
    uint32_t count = 0;
    for (size_t first = 0, end = 0; first < writer->sites.len; first = end) {
        count++;
        while (end < writer->sites.len &&
               !compare_files(sites[first].function, sites[end].function))
            writer->files[sites[end++].location] = count;
        TRY(put_file(writer, sites + first, sites + end));
    }
    json_close_array(&writer->page->json);
    return 0;
}

/* Each is [function, why it has no source]. */
static int put_reasons(struct html_writer *page)
{
    const struct profile *profile = page->profile;
    bool *said = arena_new(&page->flame.arena, bool, page->flame.frames.len);
    if (!said)
        return -ENOMEM;
    json_open_array(&page->json, "reasons", JSON_FLAT);
    for (uint32_t i = 0; i < profile->stacks.nodes.len; i++) {
        const struct function *function = profile_leaf(profile, i).function;
        uint32_t frame = page->flame.stacks.nodes.items[page->flame_nodes[i]].frame;
        if (!function || !function->why_no_source || said[frame])
            continue;
        said[frame] = true;
        json_open_array(&page->json, NULL, JSON_FLAT);
        json_put_u64(&page->json, NULL, frame);
        html_put_text(page, NULL, function->why_no_source);
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
    return 0;
}

int html_put_source(struct html_writer *page, const char *folder)
{
    const struct profile *profile = page->profile;
    GUARD(source_writer_fini) struct source_writer writer = {page, folder};
    json_open_object(&page->json, "source", JSON_LINES);
    TRY(put_files(&writer));
    TRY(put_reasons(page));
    /* For each of the profile's nodes: the distance to its parent or 0, and where it is. */
    for (uint32_t i = 0; i < profile->stacks.nodes.len; i++) {
        struct stack_node node = profile->stacks.nodes.items[i];
        html_pack(page, node.parent == NO_NODE ? 0 : i - node.parent);
        html_pack(page, page->flame_nodes[i]);
        html_pack(page, writer.files[node.frame]);
        html_pack(page, profile_location(profile, node.frame).line);
    }
    json_put_u64(&page->json, "count", profile->stacks.nodes.len);
    html_put_pending(page, "packed");
    json_close_object(&page->json);
    return 0;
}
