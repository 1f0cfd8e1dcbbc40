#include "views/script/details.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/escape.h"
#include "symbols/image/debug_file.h"
#include "views/script/digits.h"

/* The names of a field's values, in order. A value with no name has "". */
struct value_names {
    const char *const *names;
    size_t count;
};

#define WORDS(...)                                            \
    ((struct value_names){(const char *const[]){__VA_ARGS__}, \
                          ARRAY_LEN(((const char *[]){__VA_ARGS__}))})

/* False if the value has no name. */
static bool add_word(struct buf *out, struct value_names words, uint64_t value)
{
    const char *name = value < words.count ? words.names[value] : "";
    buf_puts(out, name);
    return *name;
}

static uint64_t bits_of(uint64_t word, unsigned shift, unsigned width)
{
    return word >> shift & ((1ULL << width) - 1);
}

static void add_alternatives(struct buf *out, struct value_names words, uint64_t bits)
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
    add_word(out,
             WORDS("", "core, same node ", "node, same socket ", "socket, same board ", "board "),
             hops);
    add_alternatives(out,
                     WORDS("N/A", "", "", "L1", "LFB/MAB", "L2", "L3", "Local RAM",
                           "Remote RAM (1 hop)", "Remote RAM (2 hops)", "Remote Cache (1 hop)",
                           "Remote Cache (2 hops)", "I/O", "Uncached"),
                     levels);
    buf_puts(out, levels && number ? " or " : "");
    add_word(out,
             WORDS("", "L1", "L2", "L3", "L4", "L5", "L6", "L7", "L8", "CXL", "I/O", "Any cache",
                   "LFB/MAB", "RAM", "PMEM", "N/A"),
             number);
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
    add_word(out, WORDS("No", "N/A", "LOAD", "STORE", "PFETCH", "EXEC"),
             (uint64_t)__builtin_ffsll((long long)operation));
    buf_puts(out, "|LVL ");
    add_cache_level(source, out);
    buf_puts(out, "|SNP ");
    add_alternatives(out, WORDS("N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer"),
                     snoop ? snoop : 1);
    buf_puts(out, "|TLB ");
    add_alternatives(out, WORDS("N/A", "", "", "L1", "L2", "Walker", "Fault"),
                     tlb & ~(uint64_t)LEVEL_OUTCOME);
    add_outcome(out, tlb, tlb & ~(uint64_t)LEVEL_OUTCOME);
    buf_puts(out, "|LCK ");
    add_word(out, WORDS("No", "N/A", "Yes", "N/A"), lock);
    buf_puts(out, "|BLK ");
    add_word(out, WORDS(" N/A", " Data", " Addr", " Data Addr"), blocked & 1 ? 0 : blocked >> 1);
}

static void add_register_name(const char *arch, unsigned number, struct buf *out)
{
    bool x86 = after_prefix(arch, "x86") || (arch[0] == 'i' && strstr(arch, "86"));
    bool arm64 = streq(arch, "aarch64") || streq(arch, "arm64");
    if (x86 && add_word(out,
                        WORDS("AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS",
                              "SS", "DS", "ES", "FS", "GS"),
                        number))
        return;
    if (arm64 && number >= 30 && add_word(out, WORDS("lr", "sp", "pc"), number - 30))
        return;
    if (!arm64 && after_prefix(arch, "arm") && number >= 11 &&
        add_word(out, WORDS("fp", "ip", "sp", "lr", "pc"), number - 11))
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
             WORDS("", "COND", "UNCOND", "IND", "CALL", "IND_CALL", "RET", "SYSCALL", "SYSRET",
                   "COND_CALL", "COND_RET", "ERET", "IRQ", "SERROR", "NO_TX"),
             bits_of(flags, 20, 4));
    buf_putc(out, ' ');
}

const char *details_flag(const struct replayed_record *record)
{
    if (record->kind == REPLAY_SWITCH && record->context_switch.is_out)
        return record->context_switch.is_preempted ? "Sp" : "S";
    if (record->kind == REPLAY_TASK && record->sideband.is_exec)
        return "E";
    return record->kind == REPLAY_MAPPING && record->sideband.is_data ? "M" : "";
}

void details_misc(uint16_t misc, const char *flag, struct buf *out)
{
    enum {
        MISC_COLUMNS = 6
    };
    size_t start = out->len;
    add_word(out, WORDS("", "K", "U", "H", "G", "g"), misc & PERF_RECORD_MISC_CPUMODE_MASK);
    buf_puts(out, flag);
    buf_repeat(out, ' ', MISC_COLUMNS - (out->len - start));
}

static void add_mapping(const struct sideband *mapping, uint16_t misc, struct buf *out)
{
    const struct file_identity *file = &mapping->file;
    bool is_long = mapping->type == PERF_RECORD_MMAP2;
    buf_printf(out, "MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, is_long ? "2" : "",
               mapping->pid, mapping->tid, mapping->start, mapping->size, mapping->file_off);
    if (is_long && misc & MISC_HAS_BUILD_ID)
        buf_printf(out, " <%s>",
                   build_id_text(&(struct build_id_text){0}, file->build_id, file->build_id_size));
    else if (is_long)
        buf_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, file->major, file->minor, file->inode,
                   mapping->inode_generation);
    if (is_long)
        buf_printf(out, "]: %c%c%c%c ", mapping->protection & PROT_READ ? 'r' : '-',
                   mapping->protection & PROT_WRITE ? 'w' : '-',
                   mapping->protection & PROT_EXEC ? 'x' : '-',
                   mapping->flags & MAP_SHARED ? 's' : 'p');
    else
        buf_puts(out, mapping->is_data ? "]: r " : "]: x ");
    escape_terminal(out, file->path);
}

static void add_task(const struct sideband *task, struct buf *out)
{
    if (task->type != PERF_RECORD_COMM) {
        buf_printf(out, "%s(%d:%d):(%d:%d)", task->type == PERF_RECORD_FORK ? "FORK" : "EXIT",
                   task->pid, task->tid, task->parent_pid, task->parent_tid);
        return;
    }
    buf_puts(out, task->is_exec ? "COMM exec: " : "COMM: ");
    escape_terminal(out, task->comm);
    buf_printf(out, ":%d/%d", task->pid, task->tid);
}

static void add_switch(const struct context_switch *change, struct buf *out)
{
    buf_printf(out, "SWITCH%s %-11s", change->is_cpu_wide ? "_CPU_WIDE" : "",
               !change->is_out        ? "IN"
               : change->is_preempted ? "OUT preempt"
                                      : "OUT");
    if (change->is_cpu_wide)
        buf_printf(out, "  %s pid/tid: %5d/%-5d", change->is_out ? "next" : "prev",
                   change->other_pid, change->other_tid);
}

void details_record(const struct replayed_record *record, struct buf *out)
{
    buf_puts(out, "PERF_RECORD_");
    if (record->kind == REPLAY_TASK)
        add_task(&record->sideband, out);
    else if (record->kind == REPLAY_MAPPING)
        add_mapping(&record->sideband, record->at.misc, out);
    else if (record->kind == REPLAY_SWITCH)
        add_switch(&record->context_switch, out);
    else
        buf_printf(out, "LOST lost %" PRIu64, record->lost);
}
