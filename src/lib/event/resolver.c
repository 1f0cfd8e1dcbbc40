/* Building an event from the parts that a source of names has found. */
#include "lib/event/resolver.h"

#include "base/text.h"
#include "lib/event/encode.h"

int resolver_add_part(struct resolver *r, struct event_part part)
{
    return vec_push(&r->parts, part) < 0 ? error_oom(r->err) : 0;
}

int resolver_add_builtin(struct resolver *r, const struct builtin *builtin)
{
    if (builtin->kind == BUILTIN_SOFTWARE || builtin->kind == BUILTIN_TOOL) {
        struct event_part part = event_part_of(pmu_fixed(PERF_TYPE_SOFTWARE));
        part.attr.f.config = builtin->kind == BUILTIN_TOOL ? PERF_COUNT_SW_DUMMY : builtin->config;
        return resolver_add_part(r, part);
    }
    const pmu_vec *cores;
    TRY(pmu_cores(&r->list->pmus, &cores, r->err));
    vec_each(core, cores) {
        struct event_part part = event_part_of(*core);
        encode_builtin(&r->list->pmus, builtin, &part);
        TRY(resolver_add_part(r, part));
    }
    return 0;
}

bool resolver_modifiers_from(const struct resolver *r, size_t first)
{
    for (size_t i = first; i < r->spec->word_count; i++)
        if (!modifiers_valid(r->spec->words[i].text))
            return false;
    return true;
}

static enum event_level level_of(const union perf_attr *attr, enum event_level known)
{
    if (perf_is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
        perf_is_software(attr, PERF_COUNT_SW_TASK_CLOCK))
        return LEVEL_IGNORED;
    if (perf_is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
        perf_is_software(attr, PERF_COUNT_SW_CPU_MIGRATIONS) ||
        perf_is_software(attr, PERF_SW_CGROUP_SWITCHES))
        return LEVEL_KERNEL;
    return known;
}

static int take_modifiers(const struct resolver *r, size_t name_words, struct resolved_event *event)
{
    const struct event_spec *spec = r->spec;
    unsigned implied = event->modifiers.flags;
    for (size_t i = name_words; i < spec->word_count; i++)
        TRY(modifiers_add(&event->typed, spec->words[i], r->err));
    TRY(modifiers_add(&event->typed, spec->modifiers, r->err));
    event->modifiers = event->typed;
    TRY(modifiers_add(&event->modifiers, spec->group_modifiers, r->err));
    if (!(event->modifiers.flags & MOD_LEVELS))
        event->modifiers.flags |= implied ? implied : r->list->default_levels;
    return 0;
}

static void choose_name(const struct resolver *r, size_t name_words, struct resolved_event *event)
{
    const struct event_spec *spec = r->spec;
    struct arena *arena = &r->list->arena;
    const struct event_word *last = &spec->words[name_words - 1];
    size_t len = last->start + last->len - spec->whole.start;
    if (spec->has_slashes)
        len = (size_t)(strrchr(spec->whole.text, '/') - spec->whole.text) + 1;
    if (event->stem) { /* one match of a glob */
        event->name = arena_printf(arena, "%s%s", event->stem, spec->whole.text + len);
    } else {
        event->stem = arena_strndup(arena, spec->whole.text, len);
        event->name = spec->whole.text;
    }
    if (!event->term)
        event->term = event->stem;
}

static int take_stack_term(const struct resolver *r, const struct event_term *term,
                           struct stack_terms *stack)
{
    const char *name = term->name.text;
    const char *value = term->value.text;
    if (!r->list->takes_stack_terms)
        return word_error(r->err, term->name, EINVAL, "only record and top take the term '%s'",
                          name);
    if (streq(name, "call-graph")) {
        stack->method = value;
        if (streq(value, "fp") || streq(value, "dwarf") || streq(value, "lbr") ||
            streq(value, "no"))
            return 0;
        return word_error(r->err, term->value, EINVAL,
                          "call-graph is dwarf, fp, lbr or no, not '%.100s'", value);
    }
    bool is_depth = streq(name, "max-stack");
    uint64_t *number = is_depth ? &stack->frames : &stack->bytes;
    unsigned least = is_depth ? 1 : 512;
    if (text_to_u64(value, number) && *number >= least && *number <= UINT16_MAX)
        return 0;
    return word_error(r->err, term->value, EINVAL,
                      "%s is a whole number from %u to %d, not '%.100s'", name, least, UINT16_MAX,
                      value);
}

static int take_common_terms(const struct resolver *r, struct resolved_event *event)
{
    for (size_t i = 0; i < r->spec->term_count; i++) {
        const struct event_term *term = &r->spec->terms[i];
        const char *name = term->name.text;
        if (!encode_is_common(term)) {
            if (!event->term)
                return word_error(
                    r->err, term->name, EINVAL,
                    "this event takes only the terms name, period and freq%s",
                    r->list->takes_stack_terms ? ", and call-graph, max-stack and stack-size" : "");
        } else if (!term->value.text) {
            return word_error(r->err, term->name, EINVAL, "'%s' needs a value", name);
        } else if (encode_is_about_stacks(term)) {
            TRY(take_stack_term(r, term, &event->stack));
        } else if (streq(name, "name")) {
            event->name = term->value.text;
            event->renamed = true;
        } else if (!text_to_u64(term->value.text,
                                streq(name, "freq") ? &event->frequency : &event->period)) {
            return word_error(r->err, term->value, EINVAL, "'%.100s' is not a whole number",
                              term->value.text);
        }
    }
    return 0;
}

int resolver_emit(struct resolver *r, size_t name_words, struct resolved_event draft)
{
    struct event_list *list = r->list;
    if (list->events.len >= LIMIT_EVENTS)
        return word_error(r->err, r->spec->whole, E2BIG, "there are more than %d events",
                          LIMIT_EVENTS);
    TRY(take_modifiers(r, name_words, &draft));
    TRY(take_common_terms(r, &draft));
    const char *given_name = draft.name;
    choose_name(r, name_words, &draft);
    if (draft.renamed)
        draft.name = given_name;
    draft.group = r->spec->group;
    draft.origin = (uint32_t)list->events.len;

    vec_each(part, &r->parts) {
        modifiers_apply(draft.modifiers, &part->attr);
        draft.level = level_of(&part->attr, draft.level);
        if (event_is_clock(&draft) || (draft.source != SOURCE_PERF && !part->zone))
            part->unit = "ns";
    }
    draft.part_count = r->parts.len;
    draft.parts = arena_copy(&list->arena, r->parts.items, r->parts.len * sizeof *draft.parts);
    r->parts.len = 0;
    return draft.parts && vec_push(&list->events, draft) == 0 ? 1 : error_oom(r->err);
}

int resolver_emit_absent(struct resolver *r, size_t name_words, const struct tally_error *cause)
{
    struct arena *arena = &r->list->arena;
    struct absence absence = {cause->code == EACCES ? TALLY_NOT_PERMITTED : TALLY_NOT_SUPPORTED,
                              arena_strdup(arena, cause->message),
                              arena_strdup(arena, cause->hint)};
    struct resolved_event draft = {.unavailable = arena_copy(arena, &absence, sizeof absence),
                                   .term = ""};
    return draft.unavailable ? resolver_emit(r, name_words, draft) : error_oom(r->err);
}
