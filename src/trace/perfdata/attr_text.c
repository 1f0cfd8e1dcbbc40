#include "trace/perfdata/attr_text.h"

#include <inttypes.h>

/* Each list has the names of a word's bits, lowest first. */
#define SAMPLE_BITS                                                                       \
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER " \
    "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "   \
    "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT"
#define READ_BITS "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"
#define BRANCH_BITS                                                                         \
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK " \
    "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS"
#define FLAGS_BEFORE_PRECISION                                                                    \
    "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap " \
    "comm freq inherit_stat enable_on_exec task watermark"
#define FLAGS_AFTER_PRECISION                                                           \
    "mmap_data sample_id_all exclude_host exclude_guest exclude_callchain_kernel "      \
    "exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward " \
    "namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread " \
    "remove_on_exec sigtrap defer_callchain defer_output"

/* Fields are found by their place, since older kernel headers lack the later ones. */
static const struct attr_field {
    const char *name; /* for FLAGS, a list */
    uint8_t word, shift, bits;
    enum {
        DECIMAL,
        HEXADECIMAL,
        BIT_NAMES,
        FLAGS, /* each bit is a field */
    } form;
    const char *bit_names;
} fields[] = {
    {"type", 0, 0, 32},
    {"size", 0, 32, 32},
    {"config", 1, 0, 64, HEXADECIMAL},
    {"{ sample_period, sample_freq }", 2, 0, 64},
    {"sample_type", 3, 0, 64, BIT_NAMES, SAMPLE_BITS},
    {"read_format", 4, 0, 64, BIT_NAMES, READ_BITS},
    {FLAGS_BEFORE_PRECISION, PERF_FLAGS_WORD, 0, 15, FLAGS},
    {"precise_ip", PERF_FLAGS_WORD, 15, 2},
    {FLAGS_AFTER_PRECISION, PERF_FLAGS_WORD, 17, 47, FLAGS},
    {"{ wakeup_events, wakeup_watermark }", 6, 0, 32},
    {"bp_type", 6, 32, 32},
    {"{ bp_addr, config1 }", 7, 0, 64, HEXADECIMAL},
    {"{ bp_len, config2 }", 8, 0, 64, HEXADECIMAL},
    {"branch_sample_type", 9, 0, 64, BIT_NAMES, BRANCH_BITS},
    {"sample_regs_user", 10, 0, 64, HEXADECIMAL},
    {"sample_stack_user", 11, 0, 32},
    {"clockid", 11, 32, 32},
    {"sample_regs_intr", 12, 0, 64, HEXADECIMAL},
    {"aux_watermark", 13, 0, 32},
    {"sample_max_stack", 13, 32, 16},
    {"aux_sample_size", 14, 0, 32},
    {"sig_data", 15, 0, 64},
    {"config3", 16, 0, 64, HEXADECIMAL},
    {"config4", 17, 0, 64, HEXADECIMAL},
};

/* Writes the names of the bits that are set. Returns the bits that have no name. */
static uint64_t add_names(uint64_t value, const char *names, const char *between, struct buf *out)
{
    const char *separator = "";
    for (uint64_t bit = 1; *names; bit <<= 1) {
        int len = (int)strcspn(names, " ");
        if (value & bit) {
            buf_printf(out, "%s%.*s", separator, len, names);
            separator = between;
        }
        value &= ~bit;
        names += len + (names[len] == ' ');
    }
    return value;
}

static void add_field(const struct attr_field *field, uint64_t value, const char *equals,
                      struct buf *out)
{
    uint64_t unnamed = 0;
    if (field->form != FLAGS)
        buf_printf(out, "%s%s", field->name, equals);
    if (field->form == DECIMAL || field->form == HEXADECIMAL) {
        buf_printf(out, field->form == DECIMAL ? "%" PRIu64 : "%#" PRIx64, value);
    } else if (field->form == BIT_NAMES) {
        unnamed = add_names(value, field->bit_names, "|", out);
        if (unnamed)
            buf_printf(out, "%s%#" PRIx64, unnamed == value ? "" : "|", unnamed);
    } else {
        char storage[16];
        GUARD(buf_fini) struct buf between = BUF_IN(storage);
        buf_printf(&between, "%s1, ", equals);
        unnamed = add_names(value, field->name, buf_text(&between), out);
        if (unnamed != value)
            buf_printf(out, "%s1%s", equals, unnamed ? ", " : "");
        if (unnamed)
            buf_printf(out, "other_flags%s%#" PRIx64, equals, unnamed << field->shift);
    }
}

void attr_describe(const union perf_attr *attr, const char *equals, struct buf *out)
{
    size_t start = out->len;
    array_each(field, fields) {
        uint64_t value =
            attr->words[field->word] >> field->shift & UINT64_MAX >> (64 - field->bits);
        if (!value)
            continue;
        buf_puts(out, out->len > start ? ", " : "");
        add_field(field, value, equals, out);
    }
}
