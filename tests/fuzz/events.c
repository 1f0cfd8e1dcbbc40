/* Event lists: their syntax, and what their names resolve to. */
#include "fuzz.h"
#include "lib/event/event.h"

static void print_term(const struct event_term *term, struct buf *out)
{
    const char *value = term->value.text;
    buf_puts(out, term->name.text);
    if (!value)
        return;
    const char *quote = !strchr(value, '\'') ? "'" : !strchr(value, '"') ? "\"" : "";
    buf_printf(out, "=%s%s%s", quote, value, quote);
}

static void print_spec(const struct event_spec *spec, struct buf *out)
{
    for (size_t i = 0; i < spec->word_count; i++) {
        buf_repeat(out, ':', !i ? 0 : i == 1 && spec->double_colon ? 2 : 1);
        buf_puts(out, spec->words[i].text);
    }
    buf_repeat(out, '/', spec->has_slashes);
    for (size_t i = 0; i < spec->term_count; i++) {
        /* The space keeps a term that starts with a digit from being a breakpoint's length. */
        buf_puts(out, i ? "," : " ");
        print_term(&spec->terms[i], out);
    }
    buf_repeat(out, '/', spec->has_slashes);
    if (spec->modifiers.text)
        buf_printf(out, ":%s", spec->modifiers.text);
}

static void check_word(struct event_word word, struct cursor text)
{
    CHECK(!word.text || (word.start + word.len <= text.left && strlen(word.text) == word.len &&
                         memcmp(text.at + word.start, word.text, word.len) == 0));
}

static void check_syntax(const struct event_spec *spec, struct cursor text)
{
    check_word(spec->whole, text);
    check_word(spec->modifiers, text);
    check_word(spec->group_modifiers, text);
    for (size_t i = 0; i < spec->word_count; i++)
        check_word(spec->words[i], text);
    for (size_t i = 0; i < spec->term_count; i++) {
        check_word(spec->terms[i].name, text);
        check_word(spec->terms[i].value, text);
    }
    GUARD(arena_fini) struct arena arena = {0};
    GUARD(event_spec_vec_fini) event_spec_vec again = {0};
    GUARD(buf_fini) struct buf first = {0};
    GUARD(buf_fini) struct buf second = {0};
    print_spec(spec, &first);
    CHECK(event_parse(buf_text(&first), &arena, &again, NULL) == 0 && again.len == 1);
    print_spec(again.items, &second);
    CHECK(streq(buf_text(&first), buf_text(&second)));
}

/* The name in a row, given to -e, counts the same thing. */
static void check_name(struct event_list *list, struct resolved_event event)
{
    if (event.renamed)
        return;
    struct resolved_event again;
    const char *name = event_name(&event, NULL, event.modifiers, &list->arena);
    CHECK(event_list_look_up(list, name, LOOKUP_QUIET, &again, NULL) == 0);
    CHECK(again.part_count == event.part_count);
    for (size_t i = 0; i < event.part_count; i++) {
        union perf_attr attr = again.parts[i].attr;
        if (event.parts[i].probe)
            attr.f.config1 = event.parts[i].attr.f.config1; /* a pointer */
        CHECK(memcmp(attr.words, event.parts[i].attr.words, sizeof attr.words) == 0);
    }
}

static int find_any_symbol(const char *path, const char *symbol, uint64_t *offset,
                           struct tally_error *err)
{
    *offset = strlen(symbol);
    return 0;
}

static bool run(struct cursor input, unsigned way)
{
    GUARD(event_list_fini) struct event_list list;
    event_list_init(&list);
    list.find_symbol = find_any_symbol;
    GUARD(event_spec_vec_fini) event_spec_vec specs = {0};
    if (event_parse(input.at, &list.arena, &specs, NULL) == 0)
        vec_each(spec, &specs)
            check_syntax(spec, input);

    struct tally_error err = {0};
    int rc = event_list_add(&list, input.at, &err);
    check_error(rc, &err);
    CHECK(rc < 0 ? (size_t)err.column <= input.left + 1 : list.events.len >= specs.len);
    for (size_t i = 0; rc == 0 && i < list.events.len; i++)
        check_name(&list, list.events.items[i]);
    return rc == 0;
}

const struct fuzz_target events_target = {"events", run, 1, fuzz_make_machine};
