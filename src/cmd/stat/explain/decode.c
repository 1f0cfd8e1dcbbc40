#include "cmd/stat/explain/decode.h"

#include <inttypes.h>

#include "lib/event/encode.h"
#include "lib/event/format.h"

/*
 * The event-select register that Intel and AMD share. The kernel sets the fields that have a
 * meaning here.
 */
static const struct register_field {
    const char *name;
    uint32_t mask;
    const char *meaning;
} x86_fields[] = {
    {"event", 0xff, ""},
    {"umask", 0xff00, ""},
    {"usr", 1U << 16, "count in user mode"},
    {"os", 1U << 17, "count in the kernel"},
    {"edge", 1U << 18, ""},
    {"pc", 1U << 19, ""},
    {"int", 1U << 20, "interrupt on overflow"},
    {"any", 1U << 21, ""},
    {"en", 1U << 22, "enable the counter"},
    {"inv", 1U << 23, ""},
    {"cmask", 0xff000000, ""},
};

enum {
    X86_USER = 1 << 16,
    X86_KERNEL = 1 << 17,
    X86_CONTROL = X86_USER | X86_KERNEL | 1 << 20 | 1 << 22,
};

/* Names for a machine whose sysfs has no core PMU. */
static const struct {
    uint16_t config;
    const char *name;
} x86_names[] = {
    {0x003c, "cycles (on Intel)"},
    {0x0076, "cycles (on AMD)"},
    {0x00c0, "instructions"},
    {0x4f2e, "cache-references (on Intel)"},
    {0x412e, "cache-misses (on Intel)"},
    {0x00c4, "branches (on Intel)"},
    {0x00c5, "branch-misses (on Intel)"},
    {0x00c2, "branches (on AMD)"},
    {0x00c3, "branch-misses (on AMD)"},
};

struct raw_decoder {
    struct event_list *list;
    const struct pmu *pmu;
    union perf_attr rest; /* the bits that no field has taken yet */
    struct buf terms;
    struct decoded_event *decoded;
};

void decoded_fini(struct decoded_event *decoded)
{
    vec_fini(&decoded->fields);
}

static bool is_x86(struct pmu_table *pmus, const struct pmu *pmu)
{
    struct pmu_format umask;
#if defined(__x86_64__)
    if (pmu->absent)
        return true;
#endif
    return pmu_table_keep(pmus, format_read(pmu->name, "umask", &umask, NULL)) == 0 &&
           umask.config == 0 && (umask.mask & UINT32_MAX) == 0xff00;
}

static int take_field(struct raw_decoder *d, const char *name, struct pmu_format format,
                      const char *meaning)
{
    uint64_t value = format_get(format, &d->rest);
    format_put(format, 0, &d->rest);
    bool always =
        streq(name, "event") || streq(name, "umask") || (*meaning && d->decoded->has_control_bits);
    if (!*meaning && (value || streq(name, "event"))) {
        buf_join(&d->terms, ",", name);
        if (format_width(format) > 1)
            buf_printf(&d->terms, "=0x%" PRIx64, value);
    }
    return value || always
               ? vec_push(&d->decoded->fields, (struct decoded_field){name, value, meaning})
               : 0;
}

struct named_format {
    const char *name;
    struct pmu_format format;
};

/*
 * Sorts by lowest bit. Among fields that start at the same bit, the widest comes first and takes
 * the bits.
 */
static int compare_formats(const void *left, const void *right)
{
    uint64_t a = ((const struct named_format *)left)->format.mask;
    uint64_t b = ((const struct named_format *)right)->format.mask;
    int order = COMPARE(a & -a, b & -b);
    return order ? order : COMPARE(b, a);
}

static int take_sysfs_fields(struct raw_decoder *d, struct tally_error *err)
{
    GUARD(string_vec_fini) string_vec names = {0};
    TRY(error_if_shortage(err, format_list(d->pmu->name, &d->list->arena, &names)));
    struct named_format *formats = arena_new(&d->list->arena, struct named_format, names.len);
    if (!formats)
        return error_oom(err);
    for (size_t i = 0; i < names.len; i++) {
        formats[i].name = names.items[i];
        int rc = format_read(d->pmu->name, names.items[i], &formats[i].format, err);
        if (rc < 0 && rc != -ENOENT)
            return rc;
    }
    qsort(formats, names.len, sizeof *formats, compare_formats);
    for (size_t i = 0; i < names.len; i++)
        if (formats[i].format.config == 0 &&
            take_field(d, formats[i].name, formats[i].format, "") < 0)
            return error_oom(err);
    return 0;
}

static const char *find_name(const struct raw_decoder *d, uint64_t config, bool x86)
{
    GUARD(string_vec_fini) string_vec names = {0};
    pmu_table_keep(&d->list->pmus, pmu_list_events(d->pmu->name, &d->list->arena, &names));
    vec_each(name, &names) {
        struct event_term term = {.name.text = *name};
        struct event_part part;
        int rc = encode_terms(&d->list->pmus, d->pmu, &term, 1, &part, NULL);
        if (pmu_table_keep(&d->list->pmus, rc) == 0 && part.attr.f.config == config &&
            !part.attr.f.config1)
            return *name;
    }
    array_each(known, x86_names)
        if (x86 && !names.len && known->config == config)
            return known->name;
    return NULL;
}

static int decode(struct raw_decoder *d, struct tally_error *err)
{
    struct decoded_event *decoded = d->decoded;
    uint64_t config = d->rest.f.config;
    bool x86 = is_x86(&d->list->pmus, d->pmu);
    decoded->has_control_bits = x86 && (config & X86_CONTROL);
    TRY(take_sysfs_fields(d, err));
    array_each(field, x86_fields)
        if (x86 && (d->pmu->absent || field->meaning[0]) &&
            take_field(d, field->name, (struct pmu_format){0, field->mask}, field->meaning) < 0)
            return error_oom(err);
    decoded->unknown = d->rest.f.config;

    uint64_t levels = x86 ? config & (X86_USER | X86_KERNEL) : 0;
    const char *modifier = levels == X86_USER ? "u" : levels == X86_KERNEL ? "k" : "";
    if (decoded->unknown)
        buf_printf(&d->terms, "%sconfig=0x%" PRIx64, d->terms.len ? "," : "", decoded->unknown);
    decoded->equivalent =
        arena_printf(&d->list->arena, "%s/%s/%s", d->pmu->name, buf_text(&d->terms), modifier);
    decoded->known_as = find_name(d, x86 ? config & ~(uint64_t)X86_CONTROL : config, x86);
    return 1;
}

int decode_raw(struct event_list *list, const struct resolved_event *event,
               const struct event_part *part, struct decoded_event *decoded,
               struct tally_error *err)
{
    struct builtin builtin;
    if (!part || !builtin_find(event->term, &builtin) || builtin.kind != BUILTIN_RAW ||
        part->attr.f.config != builtin.config)
        return 0;
    struct raw_decoder d = {.list = list, .pmu = part->pmu, .rest = part->attr, .decoded = decoded};
    int rc = decode(&d, err);
    list->arena.failed |= d.terms.failed;
    buf_fini(&d.terms);
    return rc;
}
