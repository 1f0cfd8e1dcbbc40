#include "views/picture/html_writer.h"

#include "base/embedded.h"
#include "base/escape.h"
#include "model/profile/summary.h"

extern const struct embedded_text picture_texts[];

#define DATA_MARK "@PROFILE@"

void html_writer_fini(struct html_writer *page)
{
    flame_fini(&page->flame);
    buf_fini(&page->data);
    buf_fini(&page->visible);
    buf_fini(&page->text);
}

void html_put_text(struct html_writer *page, const char *key, const char *text)
{
    escape_terminal(&page->visible, text);
    json_put_string(&page->json, key, buf_text(&page->visible));
    page->data.failed |= page->visible.failed;
    buf_clear(&page->visible);
}

void html_put_pending(struct html_writer *page, const char *key)
{
    html_put_text(page, key, buf_text(&page->text));
    page->data.failed |= page->text.failed;
    buf_clear(&page->text);
}

static void put_list(struct html_writer *page, const char *key, const string_vec *texts)
{
    json_open_array(&page->json, key, JSON_FLAT);
    vec_each(text, texts)
        html_put_text(page, NULL, *text);
    json_close_array(&page->json);
}

/* A base64 varint: five bits a letter, lowest first. The sixth bit says that more follow. */
void html_pack(struct html_writer *page, uint64_t number)
{
    static const char letters[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        buf_putc(&page->text, letters[32 + number % 32]);
    buf_putc(&page->text, letters[number]);
}

void html_put_recording(struct html_writer *page, const struct profile *profile)
{
    summary_origin(profile, &page->text);
    html_put_pending(page, "origin");
    html_put_text(page, "damage", profile->damage ? profile->damage : "");
    put_list(page, "notes", &profile->notes.lines);
    put_list(page, "header", &profile->header);
}

/* Each is [name, file, kind]. */
static void put_functions(struct html_writer *page)
{
    json_open_array(&page->json, "functions", JSON_FLAT);
    vec_each(frame, &page->flame.frames) {
        json_open_array(&page->json, NULL, JSON_FLAT);
        html_put_text(page, NULL, frame->name);
        html_put_text(page, NULL, frame->file);
        json_put_string(&page->json, NULL, flame_kind_name(flame_kind_of(frame)));
        json_close_array(&page->json);
    }
    json_close_array(&page->json);
}

/* For each node but the top, writes the distance back to its parent, and its function. */
static void put_nodes(struct html_writer *page)
{
    const struct stack_table *stacks = &page->flame.stacks;
    for (size_t i = 1; i < stacks->nodes.len; i++) {
        html_pack(page, i - stacks->nodes.items[i].parent);
        html_pack(page, stacks->nodes.items[i].frame);
    }
    json_put_u64(&page->json, "nodeCount", stacks->nodes.len);
    html_put_pending(page, "nodes");
}

/* Only a '<' can end a script element or start a comment in it, so each is escaped. */
static void add_script_text(struct buf *out, const char *json)
{
    for (const char *next; (next = strchr(json, '<')); json = next + 1) {
        buf_add(out, json, (size_t)(next - json));
        buf_puts(out, "\\u003c");
    }
    buf_puts(out, json);
}

void html_open(struct html_writer *page)
{
    page->json.out = &page->data;
    stack_table_drop_indices(&page->flame.stacks);
    json_open_object(&page->json, NULL, JSON_LINES);
    put_functions(page);
    put_nodes(page);
}

int html_begin(struct html_writer *page, const struct profile *profile)
{
    page->profile = profile;
    TRY(flame_add(&page->flame, profile, &page->flame_nodes));
    html_open(page);
    html_put_recording(page, profile);
    return 0;
}

int html_finish(struct html_writer *page, struct buf *out)
{
    json_close_object(&page->json);
    const char *text = embedded_lookup(picture_texts, "report.html");
    const char *mark = text ? strstr(text, DATA_MARK) : NULL;
    if (!mark)
        return -ENOENT;
    buf_add(out, text, (size_t)(mark - text));
    add_script_text(out, buf_text(&page->data));
    buf_puts(out, mark + strlen(DATA_MARK));
    return page->data.failed || out->failed ? -ENOMEM : 0;
}
