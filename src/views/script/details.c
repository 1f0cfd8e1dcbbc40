#include "views/script/details.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/cursor.h"
#include "base/escape.h"
#include "symbols/image/image.h"
#include "trace/perfdata/format.h"
#include "views/script/digits.h"

/* Lists of words are single strings with '|' between them, so that nothing needs relocating. */
static bool add_word(struct buf *out, const char *words, uint64_t index)
{
    for (; index && words; index--) {
        words = strchr(words, '|');
        words = words ? words + 1 : NULL;
    }
    size_t len = words ? strcspn(words, "|") : 0;
    if (len)
        buf_add(out, words, len);
    return len;
}

static uint64_t bits_of(uint64_t word, unsigned shift, unsigned width)
{
    return word >> shift & ((1ULL << width) - 1);
}

static void add_alternatives(struct buf *out, const char *words, uint64_t bits)
{
    for (; bits; bits &= bits - 1) {
        add_word(out, words, (uint64_t)__builtin_ctzll(bits));
        buf_puts(out, bits & (bits - 1) ? " or " : "");
    }
}

/* The levels of the cache and of the TLB have these two bits in common. */
enum {
    LEVEL_HIT = 1 << 1,
    LEVEL_MISS = 1 << 2,
    LEVEL_OUTCOME = LEVEL_HIT | LEVEL_MISS,
};

static void add_outcome(struct buf *out, uint64_t bits, bool has_level)
{
    buf_puts(out, has_level ? "" : "N/A");
    buf_puts(out, bits & LEVEL_HIT ? " hit" : "");
    buf_puts(out, bits & LEVEL_MISS ? " miss" : "");
}

static void add_cache_level(uint64_t source, struct buf *out)
{
    uint64_t bits = bits_of(source, 5, 14);
    uint64_t number = bits_of(source, 33, 4);
    uint64_t hops = bits_of(source, 43, 3);
    uint64_t levels = hops ? 0 : bits & ~(uint64_t)LEVEL_OUTCOME;
    buf_puts(out, bits_of(source, 37, 1) ? "Remote " : "");
    add_word(out, "|core, same node |node, same socket |socket, same board |board ", hops);
    add_alternatives(out,
                     "N/A|||L1|LFB/MAB|L2|L3|Local RAM|Remote RAM (1 hop)|Remote RAM (2 hops)|"
                     "Remote Cache (1 hop)|Remote Cache (2 hops)|I/O|Uncached",
                     levels);
    buf_puts(out, levels && number ? " or " : "");
    add_word(out, "|L1|L2|L3|L4|L5|L6|L7|L8|CXL|I/O|Any cache|LFB/MAB|RAM|PMEM|N/A", number);
    add_outcome(out, bits, levels || number);
}

void details_data_source(uint64_t source, struct buf *out)
{
    uint64_t operation = bits_of(source, 0, 5);
    uint64_t snoop = bits_of(source, 19, 5) | bits_of(source, 38, 2) << 5;
    uint64_t lock = bits_of(source, 24, 2);
    uint64_t tlb = bits_of(source, 26, 7);
    uint64_t blocked = bits_of(source, 40, 3);
    buf_puts(out, "|OP ");
    add_word(out, "No|N/A|LOAD|STORE|PFETCH|EXEC", (uint64_t)__builtin_ffsll((long long)operation));
    buf_puts(out, "|LVL ");
    add_cache_level(source, out);
    buf_puts(out, "|SNP ");
    add_alternatives(out, "N/A|None|Hit|Miss|HitM|Fwd|Peer", snoop ? snoop : 1);
    buf_puts(out, "|TLB ");
    add_alternatives(out, "N/A|||L1|L2|Walker|Fault", tlb & ~(uint64_t)LEVEL_OUTCOME);
    add_outcome(out, tlb, tlb & ~(uint64_t)LEVEL_OUTCOME);
    buf_puts(out, "|LCK ");
    add_word(out, "No|N/A|Yes|N/A", lock);
    buf_puts(out, "|BLK ");
    add_word(out, " N/A| Data| Addr| Data Addr", blocked & 1 ? 0 : blocked >> 1);
}

static void add_register_name(const char *arch, unsigned number, struct buf *out)
{
    bool x86 = after_prefix(arch, "x86") || (arch[0] == 'i' && strstr(arch, "86"));
    bool arm64 = streq(arch, "aarch64") || streq(arch, "arm64");
    if (x86 && add_word(out, "AX|BX|CX|DX|SI|DI|BP|SP|IP|FLAGS|CS|SS|DS|ES|FS|GS", number))
        return;
    if (arm64 && number >= 30 && add_word(out, "lr|sp|pc", number - 30))
        return;
    if (!arm64 && after_prefix(arch, "arm") && number >= 11 &&
        add_word(out, "fp|ip|sp|lr|pc", number - 11))
        return;
    buf_puts(out, x86 ? "R" : arm64 ? "x" : "r");
    add_decimal(out, x86 ? number - 8 : number, 0, "");
}

void details_registers(const struct sample *sample, uint64_t mask, const char *arch,
                       struct buf *out)
{
    if (!sample->registers)
        return;
    GUARD(buf_fini) struct buf name = {0};
    buf_puts(out, " ABI:");
    add_decimal(out, sample->register_abi, 0, " ");
    for (const uint64_t *value = sample->registers; mask; mask &= mask - 1) {
        buf_clear(&name);
        add_register_name(arch, (unsigned)__builtin_ctzll(mask), &name);
        buf_printf(out, "%5s:0x%" PRIx64 " ", buf_text(&name), *value++);
    }
    out->failed |= name.failed;
}

void details_branch(uint64_t flags, struct buf *out)
{
    char text[] = "/-/-/-/";
    text[1] = "-MPP"[bits_of(flags, 0, 2)];
    text[3] = "-X"[bits_of(flags, 2, 1)];
    text[5] = "-A"[bits_of(flags, 3, 1)];
    buf_puts(out, text);
    add_decimal(out, bits_of(flags, 4, 16), 0, "/");
    add_word(out,
             "|COND|UNCOND|IND|CALL|IND_CALL|RET|SYSCALL|SYSRET|COND_CALL|COND_RET|ERET|IRQ|SERROR|"
             "NO_TX",
             bits_of(flags, 20, 4));
    buf_putc(out, ' ');
}

enum {
    MISC_COLUMNS = 6,
    MISC_FLAG = 1 << 13, /* a mapping of data, an exec, or a switch out */
    MISC_PREEMPTED = 1 << 14,
};

void details_misc(const struct perf_event_header *record, struct buf *out)
{
    size_t start = out->len;
    uint32_t type = record->type;
    bool is_switch = type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
    add_word(out, "|K|U|H|G|g", record->misc & PERF_RECORD_MISC_CPUMODE_MASK);
    if (record->misc & MISC_FLAG && is_switch)
        buf_puts(out, record->misc & MISC_PREEMPTED ? "Sp" : "S");
    else if (record->misc & MISC_FLAG && type == PERF_RECORD_COMM)
        buf_putc(out, 'E');
    else if (record->misc & MISC_FLAG && (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2))
        buf_putc(out, 'M');
    buf_repeat(out, ' ', MISC_COLUMNS - (out->len - start));
}

static void add_file_identity(const struct perf_event_header *record, struct cursor *cursor,
                              struct buf *out)
{
    if (record->misc & MISC_HAS_BUILD_ID) {
        uint8_t id[BUILD_ID_BYTES];
        size_t size = min_u64(cursor_u32(cursor) & UINT8_MAX, sizeof id);
        cursor_copy(cursor, id, sizeof id);
        buf_puts(out, " <");
        for (size_t i = 0; i < size; i++)
            digits_add(out, id[i], 16, 2, '0', "");
        buf_putc(out, '>');
        return;
    }
    buf_printf(out, " %02x", cursor_u32(cursor));
    buf_printf(out, ":%02x", cursor_u32(cursor));
    buf_printf(out, " %" PRIu64, cursor_u64(cursor));
    buf_printf(out, " %" PRIu64, cursor_u64(cursor));
}

static void add_mapping(const struct perf_event_header *record, struct cursor *cursor,
                        struct buf *out)
{
    buf_printf(out, ": [%#" PRIx64, cursor_u64(cursor));
    buf_printf(out, "(%#" PRIx64 ")", cursor_u64(cursor));
    buf_printf(out, " @ %#" PRIx64, cursor_u64(cursor));
    if (record->type == PERF_RECORD_MMAP) {
        buf_puts(out, record->misc & MISC_FLAG ? "]: r " : "]: x ");
    } else {
        add_file_identity(record, cursor, out);
        uint32_t access = cursor_u32(cursor);
        buf_printf(out, "]: %c%c%c%c ", access & PROT_READ ? 'r' : '-',
                   access & PROT_WRITE ? 'w' : '-', access & PROT_EXEC ? 'x' : '-',
                   cursor_u32(cursor) & MAP_SHARED ? 's' : 'p');
    }
    escape_terminal(out, cursor_text(cursor));
}

static void add_switch(const struct perf_event_header *record, struct cursor *cursor,
                       struct buf *out)
{
    bool leaves = record->misc & MISC_FLAG;
    bool cpu_wide = record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    buf_printf(out, "SWITCH%s %-11s", cpu_wide ? "_CPU_WIDE" : "",
               !leaves                         ? "IN"
               : record->misc & MISC_PREEMPTED ? "OUT preempt"
                                               : "OUT");
    if (!cpu_wide)
        return;
    buf_printf(out, "  %s pid/tid: %5d", leaves ? "next" : "prev", (int)cursor_u32(cursor));
    buf_printf(out, "/%-5d", (int)cursor_u32(cursor));
}

bool details_record(const struct perf_event_header *record, uint32_t *pid, uint32_t *tid,
                    struct buf *out)
{
    struct cursor cursor = {(const char *)(record + 1), record->size - sizeof *record, false};
    buf_puts(out, "PERF_RECORD_");
    switch (record->type) {
    case PERF_RECORD_COMM:
        *pid = cursor_u32(&cursor);
        *tid = cursor_u32(&cursor);
        buf_puts(out, record->misc & MISC_FLAG ? "COMM exec: " : "COMM: ");
        escape_terminal(out, cursor_text(&cursor));
        buf_printf(out, ":%d/%d", (int)*pid, (int)*tid);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT: {
        *pid = cursor_u32(&cursor);
        uint32_t parent = cursor_u32(&cursor);
        *tid = cursor_u32(&cursor);
        buf_printf(out, "%s(%d:%d):(%d:%d)", record->type == PERF_RECORD_FORK ? "FORK" : "EXIT",
                   (int)*pid, (int)*tid, (int)parent, (int)cursor_u32(&cursor));
        break;
    }
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        *pid = cursor_u32(&cursor);
        *tid = cursor_u32(&cursor);
        buf_printf(out, "MMAP%s %d/%d", record->type == PERF_RECORD_MMAP2 ? "2" : "", (int)*pid,
                   (int)*tid);
        add_mapping(record, &cursor, out);
        break;
    case PERF_RECORD_LOST:
        cursor_u64(&cursor);
        buf_printf(out, "LOST lost %" PRIu64, cursor_u64(&cursor));
        break;
    default:
        add_switch(record, &cursor, out);
    }
    return !cursor.failed;
}
