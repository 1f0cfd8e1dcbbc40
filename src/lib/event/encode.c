#include "lib/event/encode.h"

#include "base/text.h"
#include "lib/event/format.h"
#include "lib/event/presets.h"

struct term_encoder {
    struct pmu_table *table;
    const struct pmu *pmu;
    const struct event_term *terms; /* the user's */
    size_t count;
    struct event_part *part;
    struct tally_error *err;
};

bool encode_is_about_stacks(const struct event_term *term)
{
    const char *name = term->name.text;
    return streq(name, "call-graph") || streq(name, "max-stack") || streq(name, "stack-size");
}

bool encode_is_common(const struct event_term *term)
{
    const char *name = term->name.text;
    return streq(name, "name") || streq(name, "period") || streq(name, "freq") ||
           encode_is_about_stacks(term);
}

void encode_builtin(const struct pmu_table *table, const struct builtin *builtin,
                    struct event_part *part)
{
    part->attr.f.type = builtin->type;
    part->attr.f.config = builtin->config;
    if (!pmu_is_hybrid(table, part->pmu))
        return;
    if (builtin->type == PERF_TYPE_RAW)
        part->attr.f.type = part->pmu->type;
    else
        part->attr.f.config |= (uint64_t)part->pmu->type << PERF_PMU_SHIFT;
}

/* The format of config, config1 and the like: the whole word. */
static bool whole_word(const char *name, struct pmu_format *format)
{
    const char *digit = after_prefix(name, "config");
    if (!digit || (*digit && (*digit <= '0' || *digit >= '0' + PERF_CONFIGS || digit[1])))
        return false;
    *format = (struct pmu_format){*digit ? (unsigned)(*digit - '0') : 0, UINT64_MAX};
    return true;
}

/* Suggesting mperf to someone who asked for aperf would mislead. */
static bool is_hidden_register(const struct pmu *pmu, const char *name)
{
    static const char *const registers[] = {"aperf", "mperf", "pperf", "smi"};
    array_each(known, registers)
        if (streq(pmu->name, "msr") && text_same(name, *known))
            return true;
    return false;
}

static int unknown_term(const struct term_encoder *e, const struct event_term *term)
{
    GUARD(string_vec_fini) string_vec names = {0};
    GUARD(buf_fini) struct buf known = {0};
    pmu_table_keep(e->table, format_list(e->pmu->name, e->table->arena, &names));
    vec_each(name, &names)
        buf_join(&known, ", ", *name);
    if (!term->value.text)
        pmu_table_keep(e->table, pmu_list_events(e->pmu->name, e->table->arena, &names));
    e->table->arena->failed |= known.failed;
    struct nearest nearest = {.word = term->name.text};
    vec_each(name, &names)
        nearest_offer(&nearest, *name);

    int rc = word_error(e->err, term->name, ENOENT, "the PMU %s has no %s '%.100s'", e->pmu->name,
                        term->value.text ? "term" : "event or term", term->name.text);
    if (is_hidden_register(e->pmu, term->name.text))
        error_hint(e->err, "the kernel offers it only where the CPU has that register and no "
                           "hypervisor hides it");
    else if (nearest.best[0])
        error_hint(e->err, "did you mean '%s'?", nearest.best);
    else if (term->value.text && known.len)
        error_hint(e->err, "its terms are %s", buf_text(&known));
    else
        error_hint(e->err, "'tally list %s' shows what it has", e->pmu->name);
    return rc;
}

static int put_term(const struct term_encoder *e, const struct event_term *term)
{
    struct pmu_format format;
    const char *name = term->name.text;
    int rc = whole_word(name, &format) ? 0 : format_read(e->pmu->name, name, &format, e->err);
    if (pmu_table_keep(e->table, rc) < 0)
        return rc == -ENOENT ? unknown_term(e, term) : rc;

    uint64_t value = 1;
    if (!term->value.text && format_width(format) > 1) {
        rc = word_error(e->err, term->name, EINVAL, "'%s' has %u bits, so it needs a value", name,
                        format_width(format));
        error_hint(e->err, "write %s=1", name);
        return rc;
    }
    if (term->value.text && !text_to_u64(term->value.text, &value))
        return word_error(e->err, term->value, EINVAL,
                          "'%.100s' is not a decimal or 0x number of up to 64 bits",
                          term->value.text);
    if (value > format_largest(format))
        return word_error(e->err, term->value, ERANGE,
                          "'%s' of %s has %u bit%s, so its largest value is %#llx", name,
                          e->pmu->name, format_width(format), plural(format_width(format)),
                          (unsigned long long)format_largest(format));
    format_put(format, value, &e->part->attr);
    return 0;
}

static bool is_parameter(const struct event_term *term)
{
    return term->value.text && streq(term->value.text, "?");
}

/* `skip` is the term that names the event, or NULL. */
static int put_terms(const struct term_encoder *e, const struct event_term *terms, size_t count,
                     const struct event_term *skip)
{
    for (int whole_words = 1; whole_words >= 0; whole_words--) {
        for (size_t i = 0; i < count; i++) {
            struct pmu_format format;
            const struct event_term *term = &terms[i];
            if (term == skip || encode_is_common(term) || (terms != e->terms && is_parameter(term)))
                continue;
            if (whole_word(term->name.text, &format) == whole_words)
                TRY(put_term(e, term));
        }
    }
    return 0;
}

static int require_parameters(const struct term_encoder *e, const struct event_term *alias,
                              const struct event_spec *definition)
{
    GUARD(buf_fini) struct buf missing = {0};
    for (size_t i = 0; i < definition->term_count; i++) {
        const struct event_term *parameter = &definition->terms[i];
        bool given = !is_parameter(parameter);
        for (size_t j = 0; j < e->count; j++)
            given |= streq(e->terms[j].name.text, parameter->name.text);
        if (!given)
            buf_printf(&missing, ",%s=N", parameter->name.text);
    }
    if (missing.failed)
        return error_oom(e->err);
    if (!missing.len)
        return 0;
    int rc = word_error(e->err, alias->name, ENODATA, "the event '%s' needs %s", alias->name.text,
                        buf_text(&missing) + 1);
    error_hint(e->err, "write %s/%s%s/", e->pmu->name, alias->name.text, buf_text(&missing));
    return rc;
}

/* Reads events/FILE.SUFFIX; the text is empty if there is none. */
static int read_attribute(const struct term_encoder *e, const char *file, const char *suffix,
                          struct path *path, char *text, size_t size)
{
    struct path name;
    pmu_path(path, e->pmu->name, "events", path_printf(&name, "%s.%s", file, suffix));
    int rc = file_read(AT_FDCWD, path->text, text, size);
    if (pmu_table_keep(e->table, rc) < 0 && rc != -ENOENT)
        return error_set(e->err, EBADMSG, "cannot use %s: %s", path->text, file_strerror(rc));
    return rc == 0;
}

static int read_flag(const struct term_encoder *e, const char *file, const char *suffix, bool *flag)
{
    struct path path;
    char text[64];
    int found = read_attribute(e, file, suffix, &path, text, sizeof text);
    if (found > 0 && !streq(text, "0") && !streq(text, "1"))
        return error_set(e->err, EBADMSG, "%s is damaged: '%s' is neither 0 nor 1", path.text,
                         text);
    *flag = text[0] == '1';
    return found;
}

static int read_attributes(const struct term_encoder *e, const char *file)
{
    struct event_part *part = e->part;
    struct path path;
    char text[128];
    int found = read_attribute(e, file, "scale", &path, text, sizeof text);
    TRY(found);
    if (found && (!text_to_double(text, &part->scale) || part->scale <= 0))
        return error_set(e->err, EBADMSG, "%s is damaged: '%s' is not a number above 0", path.text,
                         text);
    TRY(read_attribute(e, file, "unit", &path, text, sizeof text));
    part->unit = arena_strdup(e->table->arena, text);
    TRY(read_flag(e, file, "snapshot", &part->snapshot));
    TRY(read_flag(e, file, "per-pkg", &part->per_package));
    return 0;
}

static int put_alias(const struct term_encoder *e, const struct event_term *alias, const char *file)
{
    struct path path;
    char text[LIMIT_SYSFS_FILE];
    int rc = file_read(AT_FDCWD, pmu_path(&path, e->pmu->name, "events", file), text, sizeof text);
    if (pmu_table_keep(e->table, rc) < 0)
        return error_set(e->err, EBADMSG, "cannot use %s: %s", path.text, file_strerror(rc));

    struct tally_error cause;
    struct term_encoder quiet = *e;
    quiet.err = &cause;
    struct event_spec definition = {0};
    if (event_parse_terms(text, e->table->arena, &definition, &cause) < 0)
        return error_set(e->err, EBADMSG, "%s is damaged: '%.60s' is not like event=0x3c,umask=1",
                         path.text, text);
    rc = put_terms(&quiet, definition.terms, definition.term_count, NULL);
    if (rc == -EBADMSG)
        return error_set(e->err, EBADMSG, "%s", cause.message);
    if (rc < 0)
        return error_set(e->err, EBADMSG, "%s is damaged: %s", path.text, cause.message);
    TRY(require_parameters(e, alias, &definition));
    return read_attributes(e, file);
}

/* If the term names an event that a vendor's table gives this PMU, encodes that and returns 1. */
static int put_table_event(const struct term_encoder *e, const struct event_term *term)
{
    struct pmu_alias alias;
    int found = pmu_find_alias(e->table, e->pmu, term->name.text, &alias, e->err);
    if (found <= 0)
        return found;
    struct tally_error cause;
    struct term_encoder quiet = *e;
    quiet.err = &cause;
    struct event_spec definition = {0};
    if (event_parse_terms(alias.terms, e->table->arena, &definition, &cause) < 0 ||
        put_terms(&quiet, definition.terms, definition.term_count, NULL) < 0)
        return word_error(e->err, term->name, EINVAL, "%s has '%.100s' as %s, but %s", alias.file,
                          term->name.text, alias.terms, cause.message);
    TRY(require_parameters(e, term, &definition));
    e->part->scale = alias.scale;
    e->part->unit = alias.unit;
    e->part->per_package = alias.per_package && e->pmu->kind != PMU_SYSTEM;
    e->part->from_table = true;
    return 1;
}

/* If the term names an event of this PMU, encodes that and returns 1. */
static int put_named_event(const struct term_encoder *e, const struct event_term *term)
{
    const char *name = term->name.text;
    if (term->value.text || pmu_has_file(e->table, e->pmu->name, "format", name))
        return 0;
    const char *file = pmu_find_event(e->table, e->pmu->name, name);
    if (file) {
        TRY(put_alias(e, term, file));
        return 1;
    }
    struct builtin builtin;
    if (!builtin_find(name, &builtin) || builtin.source != SOURCE_PERF)
        return put_table_event(e, term);
    preset_adapt(e->table, &builtin);
    if (builtin.kind == BUILTIN_RAW)
        e->part->attr.f.config = builtin.config;
    else if (builtin.type == e->pmu->type ||
             (e->pmu->kind == PMU_CORE && builtin.kind != BUILTIN_SOFTWARE))
        encode_builtin(e->table, &builtin, e->part);
    else
        return put_table_event(e, term);
    return 1;
}

static int put_all(struct pmu_table *table, const struct pmu *pmu, const struct event_term *terms,
                   size_t count, struct event_part *part, struct tally_error *err)
{
    *part = event_part_of(pmu);
    const struct term_encoder e = {table, pmu, terms, count, part, err};
    const pmu_vec *cores;
    if (pmu->kind == PMU_CORE)
        TRY(pmu_cores(table, &cores, err)); /* pmu_is_hybrid() needs them known */

    const struct event_term *named = NULL;
    for (size_t i = 0; i < count; i++) {
        int rc = put_named_event(&e, &terms[i]);
        TRY(rc);
        if (rc && named)
            return word_error(err, terms[i].name, EINVAL,
                              "'%s' and '%s' are two events; give each its own slashes",
                              named->name.text, terms[i].name.text);
        if (rc)
            named = &terms[i];
    }
    return put_terms(&e, terms, count, named);
}

int encode_terms(struct pmu_table *table, const struct pmu *pmu, const struct event_term *terms,
                 size_t count, struct event_part *part, struct tally_error *err)
{
    int rc = put_all(table, pmu, terms, count, part, err);
    TRY(pmu_table_check(table, err));
    return rc;
}
