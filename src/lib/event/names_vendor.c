/* Events named in libpfm4's way. */
#include "lib/event/resolver.h"
#include "lib/event/vendor.h"

/* The number of words before the trailing ones that hold only these letters. */
static size_t words_before(const struct event_spec *spec, size_t least, const char *letters)
{
    size_t count = spec->word_count;
    while (count > least &&
           !spec->words[count - 1].text[strspn(spec->words[count - 1].text, letters)])
        count--;
    return count;
}

static int encode_words(const struct resolver *r, size_t count, union perf_attr *attr)
{
    const struct event_spec *spec = r->spec;
    const struct event_word *last = &spec->words[count - 1];
    const char *name = arena_strndup(&r->list->arena, spec->whole.text,
                                     last->start + last->len - spec->whole.start);
    const char *pmu;
    return vendor_encode(name, attr, &pmu, r->err);
}

static int add_parts(struct resolver *r, union perf_attr attr)
{
    /* libpfm4 excludes guests by default; tally excludes only what the user asked it to. */
    if (!attr.f.exclude_host)
        attr.f.exclude_guest = 0;
    if (!attr.f.exclude_user && !attr.f.exclude_kernel)
        attr.f.exclude_hv = 0;

    const pmu_vec *cores;
    TRY(pmu_cores(&r->list->pmus, &cores, r->err));
    if (perf_is_generic(&attr) && cores->len > 1)
        return resolver_add_builtin(r, &(struct builtin){.kind = BUILTIN_HARDWARE,
                                                         .type = attr.f.type,
                                                         .config = attr.f.config});
    const struct pmu *pmu = pmu_fixed(attr.f.type);
    if (!pmu && !perf_is_generic(&attr))
        TRY(pmu_by_type(&r->list->pmus, attr.f.type, &pmu, r->err));
    struct event_part part = event_part_of(pmu ? pmu : cores->items[0]);
    part.attr = attr;
    return resolver_add_part(r, part);
}

int resolve_vendor(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    size_t least = spec->double_colon ? 2 : 1;
    /* I, D, P, S and e may be unit masks or libpfm4's own modifiers, so libpfm4 gets them first. */
    size_t count = words_before(spec, least, "ukhpGHW");
    size_t fewest = words_before(spec, least, "ukhpGHWIDPSe");
    union perf_attr attr;
    int rc = encode_words(r, count, &attr);
    while (rc == -EINVAL && count > fewest)
        rc = encode_words(r, --count, &attr);
    if (rc == -ENOENT)
        return 0;
    TRY(error_if_shortage(r->err, rc));
    if (rc < 0) {
        struct builtin builtin;
        if (builtin_find(spec->words[0].text, &builtin))
            return 0; /* a generic name with a bad modifier, which libpfm4 happens to know too */
        error_locate(r->err, spec->whole.start, spec->whole.len);
        error_hint(r->err, "'tally list %s' shows its unit masks", spec->words[least - 1].text);
        return rc;
    }
    TRY(add_parts(r, attr));
    struct resolved_event draft = {.level = attr.f.type == PERF_TYPE_TRACEPOINT ? LEVEL_KERNEL
                                                                                : LEVEL_EITHER};
    /* libpfm4 has consumed words such as k=0, but the row's name must still show the levels. */
    if (attr.f.exclude_user != attr.f.exclude_kernel)
        draft.modifiers.flags = (attr.f.exclude_user ? MOD_KERNEL : MOD_USER) |
                                (attr.f.exclude_hv ? 0 : MOD_HYPERVISOR);
    TRY(resolver_emit(r, count, draft));
    if (attr.f.exclude_user && attr.f.exclude_kernel &&
        !(vec_last(&r->list->events)->typed.flags & MOD_LEVELS)) {
        rc = word_error(r->err, spec->whole, EINVAL,
                        "this event would count neither user nor kernel code");
        error_hint(r->err, "libpfm4 counts only the levels that are set to 1; write :u or :k");
        return rc;
    }
    return 1;
}
