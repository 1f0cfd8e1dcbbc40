/* uprobe:PATH:SYMBOL, uretprobe:, usdt:, kprobe:SYMBOL, kretprobe: and mem:ADDR[/LEN][:rwx]. */
#include <linux/hw_breakpoint.h>
#include <stdio.h>

#include "base/text.h"
#include "lib/event/format.h"
#include "lib/event/resolver.h"

static int emit_probe(struct resolver *r, size_t name_words, struct probe probe)
{
    const char *name = probe.in_kernel ? "kprobe" : "uprobe";
    if (!pmu_table_has(&r->list->pmus, name)) {
        struct tally_error cause;
        error_write(&cause, ENOENT, "this kernel has no %s PMU", name);
        error_hint(&cause, "use a kernel built with CONFIG_%cPROBE_EVENTS",
                   probe.in_kernel ? 'K' : 'U');
        return resolver_emit_absent(r, name_words, &cause);
    }
    const struct pmu *pmu = NULL;
    TRY(pmu_get(&r->list->pmus, name, &pmu, r->err));
    struct event_part part = event_part_of(pmu);
    part.attr.f.config1 = (uintptr_t)probe.where;
    part.attr.f.config2 = probe.offset;
    if (probe.on_return) {
        struct pmu_format format = {.mask = 1}; /* where every kernel so far has had it */
        int rc = format_read(name, "retprobe", &format, r->err);
        if (rc < 0 && rc != -ENOENT)
            return rc;
        format_put(format, 1, &part.attr);
    }
    part.probe = arena_copy(&r->list->arena, &probe, sizeof probe);
    if (!part.probe)
        return error_oom(r->err);
    TRY(resolver_add_part(r, part));
    struct resolved_event draft = {.level = probe.in_kernel ? LEVEL_KERNEL : LEVEL_USER};
    if (!probe.in_kernel && !probe_can_stop_swaps())
        draft.caveat = "before Linux 6.12, a uprobe that follows new tasks can miss the calls that "
                       "one makes after another has exited; -i and -a are exact";
    return resolver_emit(r, name_words, draft);
}

/* Splits "symbol+offset"; a bare number is an offset with no symbol. */
static int split_place(struct resolver *r, struct event_word word, const char **symbol,
                       uint64_t *offset)
{
    *symbol = NULL;
    *offset = 0;
    if (text_to_u64(word.text, offset))
        return 0;
    size_t len = strcspn(word.text, "+");
    *symbol = arena_strndup(&r->list->arena, word.text, len);
    if (word.text[len] && !text_to_u64(word.text + len + 1, offset))
        return word_error(r->err, word, EINVAL, "'%.100s' is not SYMBOL or SYMBOL+OFFSET",
                          word.text);
    return 0;
}

static int find_binary(struct resolver *r, struct event_word word, const char **found)
{
    struct path real;
    int rc = probe_find_file(word.text, &real, r->err);
    if (rc < 0)
        error_locate(r->err, word.start, word.len);
    else
        *found = arena_strdup(&r->list->arena, real.text);
    return rc;
}

static int resolve_usdt(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    if (spec->word_count < 4) {
        int rc = word_error(r->err, spec->whole, EINVAL,
                            "a USDT probe needs a file, a provider and a name");
        error_hint(r->err, "as in usdt:libstdc++.so.6:libstdcxx:throw");
        return rc;
    }
    if (!r->list->find_usdt)
        return word_error(r->err, spec->whole, EINVAL, "only the command can look up USDT probes");
    struct probe probe = {0};
    TRY(find_binary(r, spec->words[1], &probe.where));
    GUARD(probe_place_vec_fini) probe_place_vec places = {0};
    int rc =
        r->list->find_usdt(probe.where, spec->words[2].text, spec->words[3].text, &places, r->err);
    if (rc < 0) {
        error_locate(r->err, spec->words[3].start, spec->words[3].len);
        return rc;
    }
    probe.offset = places.items->offset;
    probe.places = arena_copy(&r->list->arena, places.items, places.len * sizeof *places.items);
    probe.place_count = places.len;
    return probe.places ? emit_probe(r, 4, probe) : error_oom(r->err);
}

static int resolve_uprobe(struct resolver *r, bool on_return)
{
    const struct event_spec *spec = r->spec;
    if (spec->word_count < 3) {
        int rc = word_error(r->err, spec->whole, EINVAL, "a uprobe needs a file and a function");
        error_hint(r->err, "as in uprobe:./server:handle_request");
        return rc;
    }
    struct probe probe = {.on_return = on_return};
    const char *symbol;
    TRY(find_binary(r, spec->words[1], &probe.where));
    TRY(split_place(r, spec->words[2], &symbol, &probe.offset));
    if (symbol) {
        uint64_t start = 0;
        int rc = r->list->find_symbol
                     ? r->list->find_symbol(probe.where, symbol, &start, r->err)
                     : error_set_hint(r->err, EINVAL,
                                      "'tally explain -e uprobe:PATH:SYMBOL' prints the offset",
                                      "the library takes a file offset, not a symbol's name");
        if (rc < 0) {
            error_locate(r->err, spec->words[2].start, spec->words[2].len);
            return rc;
        }
        probe.offset += start;
    }
    return emit_probe(r, 3, probe);
}

static int resolve_kprobe(struct resolver *r, bool on_return)
{
    struct probe probe = {.in_kernel = true, .on_return = on_return};
    TRY(split_place(r, r->spec->words[1], &probe.where, &probe.offset));
    if (!probe.where)
        return word_error(r->err, r->spec->words[1], EINVAL, "a kprobe needs a function's name");
    return emit_probe(r, 2, probe);
}

static int parse_access(struct resolver *r, struct event_word word, uint32_t *access)
{
    *access = (strchr(word.text, 'r') ? HW_BREAKPOINT_R : 0U) |
              (strchr(word.text, 'w') ? HW_BREAKPOINT_W : 0U) |
              (strchr(word.text, 'x') ? HW_BREAKPOINT_X : 0U);
    if (*access > HW_BREAKPOINT_X)
        return word_error(r->err, word, EINVAL,
                          "a breakpoint watches execution (x) or data (r, w), not both");
    return 0;
}

static int resolve_breakpoint(struct resolver *r)
{
    const struct event_spec *spec = r->spec;
    struct event_word place = spec->words[1];
    size_t slash = strcspn(place.text, "/");
    uint64_t address;
    uint64_t len = 0;
    if (!text_to_u64(arena_strndup(&r->list->arena, place.text, slash), &address) ||
        (place.text[slash] && !text_to_u64(place.text + slash + 1, &len)))
        return word_error(r->err, place, EINVAL, "'%.100s' is not ADDRESS or ADDRESS/LENGTH",
                          place.text);
    if (place.text[slash] && (len < 1 || len > 8))
        return word_error(r->err, place, EINVAL, "a breakpoint watches 1 to 8 bytes");

    size_t name_words = 2;
    uint32_t access = HW_BREAKPOINT_RW;
    if (spec->word_count > 2 && !spec->words[2].text[strspn(spec->words[2].text, "rwx")])
        TRY(parse_access(r, spec->words[name_words++], &access));
    if (!len) {
        len = HW_BREAKPOINT_LEN_4;
#if defined(__x86_64__)
        if (access == HW_BREAKPOINT_X)
            len = sizeof(long);
#endif
    }
    struct event_part part = event_part_of(pmu_fixed(PERF_TYPE_BREAKPOINT));
    part.attr.f.bp_type = access;
    part.attr.f.bp_addr = address;
    part.attr.f.bp_len = len;
    TRY(resolver_add_part(r, part));
    return resolver_emit(r, name_words, (struct resolved_event){0});
}

int resolve_probe(struct resolver *r)
{
    const char *kind = r->spec->words[0].text;
    if (r->spec->word_count < 2 || r->spec->double_colon)
        return 0;
    if (text_same(kind, "uprobe") || text_same(kind, "uretprobe"))
        return resolve_uprobe(r, text_same(kind, "uretprobe"));
    if (text_same(kind, "usdt"))
        return resolve_usdt(r);
    if (text_same(kind, "kprobe") || text_same(kind, "kretprobe"))
        return resolve_kprobe(r, text_same(kind, "kretprobe"));
    return text_same(kind, "mem") ? resolve_breakpoint(r) : 0;
}
