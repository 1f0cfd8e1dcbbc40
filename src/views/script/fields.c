#include "views/script/fields.h"

#include "base/text.h"

enum {
    OF_TASK = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT,
    OF_CODE = FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO,
    OF_MEMORY = FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT,
    ALL_KINDS = (1 << FIELD_KINDS) - 1,
    LONGEST_WORD = 40,
};

static const struct field_name {
    const char *name;
    unsigned field;
    uint32_t needs;          /* any of these bits of sample_type */
    const char *recorded_by; /* NULL if no option adds it */
} known[] = {
    {"comm", FIELD_COMM},
    {"pid", FIELD_PID, PERF_SAMPLE_TID},
    {"tid", FIELD_TID, PERF_SAMPLE_TID},
    {"cpu", FIELD_CPU, PERF_SAMPLE_CPU, "record --sample-cpu"},
    {"misc", FIELD_MISC},
    {"time", FIELD_TIME, PERF_SAMPLE_TIME, "record -T"},
    {"period", FIELD_PERIOD},
    {"event", FIELD_EVENT},
    {"trace", FIELD_TRACE, PERF_SAMPLE_RAW, "perf record -R"},
    {"addr", FIELD_ADDR, PERF_SAMPLE_ADDR, "record -d"},
    {"data_src", FIELD_DATA_SRC, PERF_SAMPLE_DATA_SRC, "perf record -d"},
    {"weight", FIELD_WEIGHT, PERF_SAMPLE_WEIGHT | SAMPLE_SPLIT_WEIGHT, "perf record -W"},
    {"ins_lat", FIELD_INS_LAT, SAMPLE_SPLIT_WEIGHT, "perf record -W"},
    {"ip", FIELD_IP, PERF_SAMPLE_IP},
    {"sym", FIELD_SYM},
    {"symoff", FIELD_SYMOFF},
    {"dso", FIELD_DSO},
    {"srcline", FIELD_SRCLINE},
    {"cut", FIELD_CUT},
    {"uregs", FIELD_UREGS, PERF_SAMPLE_REGS_USER, "perf record --user-regs"},
    {"brstack", FIELD_BRSTACK, PERF_SAMPLE_BRANCH_STACK, "perf record -b"},
    {"brstacksym", FIELD_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK, "perf record -b"},
    {"brstackoff", FIELD_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK, "perf record -b"},
};

static const char *const only_in_perf[] = {
    "iregs", "flags",   "bpf-output",     "brstackinsn",    "brstackinsnlen", "callindent",
    "insn",  "insnlen", "synth",          "phys_addr",      "metric",         "srccode",
    "ipc",   "tod",     "data_page_size", "code_page_size",
};

/* `field` is 0 for one that may be removed, since it is never shown. */
static int find_field(const char *word, bool removing, unsigned *field, struct tally_error *err)
{
    struct nearest nearest = {.word = word};
    *field = 0;
    array_each(row, known) {
        if (streq(row->name, word)) {
            *field = row->field;
            return 0;
        }
        nearest_offer(&nearest, row->name);
    }
    bool perf_has_it = false;
    array_each(name, only_in_perf)
        perf_has_it |= streq(*name, word);
    if (perf_has_it && removing)
        return 0;
    error_write(err, EINVAL,
                perf_has_it ? "tally does not have perf's field '%s'" : "unknown field '%s'", word);
    if (nearest.best[0] && !perf_has_it)
        error_hint(err, "did you mean '%s'?", nearest.best);
    else
        error_hint(err, "'tally script --help' lists the fields");
    return -EINVAL;
}

/* Skips the prefix, and returns a bit for each kind that it stands for. */
static int take_prefix(const char **text, unsigned *kinds, struct tally_error *err)
{
    static const struct {
        char prefix[8];
        unsigned kinds;
    } prefixes[] = {
        {"hw:", 1 << PERF_TYPE_HARDWARE},      {"sw:", 1 << PERF_TYPE_SOFTWARE},
        {"trace:", 1 << PERF_TYPE_TRACEPOINT}, {"raw:", 1 << PERF_TYPE_RAW},
        {"break:", 1 << PERF_TYPE_BREAKPOINT},
    };
    *kinds = ALL_KINDS;
    if (!strchr(*text, ':'))
        return 0;
    array_each(row, prefixes)
        if (after_prefix(*text, row->prefix)) {
            *text += strlen(row->prefix);
            *kinds = row->kinds;
            return 0;
        }
    return error_set(err, EINVAL, "-F starts with hw:, sw:, trace:, raw: or break:, not '%.*s:'",
                     (int)min_u64(strcspn(*text, ":"), LONGEST_WORD), *text);
}

static void change(struct field_choice *choice, unsigned kinds, unsigned field, bool removing)
{
    for (unsigned i = 0; i < FIELD_KINDS; i++) {
        if (!(kinds >> i & 1))
            continue;
        __auto_type kind = &choice->kinds[i];
        kind->asked = removing ? kind->asked & ~field : kind->asked | field;
        kind->dropped = removing ? kind->dropped | field : kind->dropped & ~field;
    }
}

int fields_parse(struct field_choice *choice, const char *text, struct tally_error *err)
{
    unsigned kinds;
    TRY(take_prefix(&text, &kinds, err));
    if (!*text && kinds == ALL_KINDS)
        return error_set(err, EINVAL, "-F needs at least one field");
    text += *text == ',' && text[1];
    bool relative = *text == '+' || *text == '-';
    for (unsigned i = 0; i < FIELD_KINDS && !relative; i++)
        if (kinds >> i & 1)
            choice->kinds[i] = (__typeof__(choice->kinds[i])){.replaced = true};
    for (size_t len; *text; text += len + (text[len] == ',')) {
        bool removing = *text == '-';
        if ((removing || *text == '+') != relative)
            return error_set_hint(err, EINVAL, "give two -F, or a sign to every field",
                                  "one -F cannot both list fields and add or remove them");
        text += relative;
        len = strcspn(text, ",");
        char word[LONGEST_WORD + 1] = "";
        memcpy(word, text, min_u64(len, LONGEST_WORD));
        unsigned field;
        TRY(find_field(word, removing, &field, err));
        change(choice, kinds, field, removing);
    }
    return 0;
}

static unsigned defaults_of(uint32_t type, bool stacks)
{
    if (type == PERF_TYPE_TRACEPOINT)
        return OF_TASK | FIELD_TRACE | (stacks ? OF_CODE : 0);
    return OF_TASK | FIELD_PERIOD | OF_CODE | (type == PERF_TYPE_RAW ? OF_MEMORY : 0);
}

int fields_of_event(const struct field_choice *choice, const struct perf_event_attr *attr,
                    uint64_t recorded, bool stacks, unsigned *fields, struct tally_error *err)
{
    __auto_type kind = &choice->kinds[min_u64(attr->type, PERF_TYPE_MAX)];
    /* As in perf, a tracepoint has its stack by default only while no -F applies to it. */
    stacks &= !kind->asked && !kind->dropped;
    *fields = (kind->replaced ? 0 : defaults_of(attr->type, stacks) & ~kind->dropped) | kind->asked;
    if (attr->type != PERF_TYPE_TRACEPOINT)
        *fields &= ~FIELD_TRACE;
    array_each(row, known) {
        if (!(*fields & row->field) || !row->needs || attr->sample_type & row->needs)
            continue;
        *fields &= ~row->field;
        if (recorded & row->needs || !(kind->asked & row->field))
            continue;
        error_write(err, EINVAL, "the samples were recorded without the field '%s'", row->name);
        if (row->recorded_by)
            error_hint(err, "'%s' records it", row->recorded_by);
        return -EINVAL;
    }
    return 0;
}
