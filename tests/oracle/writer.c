#include "writer.h"

#include <elf.h>
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "memory.h"

enum {
    RECORD_ATTR = 64,
    RECORD_FINISHED_ROUND = 68,
    RECORD_FEATURE = 80,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    SAMPLES_IN_ROUND = 64,
    MOST_MAPPINGS = 32,
    PATH_BYTES = 512,
    BUILD_ID_BYTES = 20,
};

struct code_range {
    uint64_t start, end;
};

static FILE *recording, *truth;
static char vdso_path[PATH_BYTES];
static uint32_t process;
static size_t most_copied;
static uint64_t now;
static struct code_range mappings[MOST_MAPPINGS];
static size_t mapping_count;

static void put(const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, recording);
}

static void put_word(uint64_t value)
{
    put(&value, sizeof value);
}

static void put_header(uint32_t type, uint16_t misc, size_t body_size)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER | misc,
                                       (uint16_t)(sizeof header + body_size)};
    put(&header, sizeof header);
}

static void put_thread_and_time(uint32_t tid)
{
    put_word(process | (uint64_t)tid << 32);
    put_word(++now);
}

static void put_feature(uint64_t feature, const char *text)
{
    struct {
        uint64_t feature;
        uint32_t size;
        char text[68];
    } body = {feature, sizeof body.text};
    snprintf(body.text, sizeof body.text, "%s", text);
    put_header(RECORD_FEATURE, 0, sizeof body);
    put(&body, sizeof body);
}

void writer_open(const char *recording_path, const char *truth_path, pid_t pid, size_t copy_size)
{
    recording = fopen(recording_path, "w");
    truth = fopen(truth_path, "w");
    struct utsname system;
    if (!recording || !truth || uname(&system) < 0)
        err(1, "opening the outputs");
    snprintf(vdso_path, sizeof vdso_path, "%s.vdso", recording_path);
    process = (uint32_t)pid;
    most_copied = copy_size;
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_id_all = 1,
        .exclude_callchain_user = 1,
        .sample_regs_user = CPU_SAMPLED_MASK,
        .sample_stack_user = (uint32_t)copy_size,
    };
    put("PERFILE2", 8);
    put_word(16);
    put_header(RECORD_ATTR, 0, sizeof attr + 8);
    put(&attr, sizeof attr);
    put_word(1); /* the event's id */
    put_feature(FEATURE_OS_RELEASE, system.release);
    put_feature(FEATURE_ARCH, CPU_NAME);
}

void writer_close(void)
{
    if (ferror(recording) || ferror(truth) || fclose(recording) || fclose(truth))
        err(1, "writing the outputs");
}

static bool is_mapped(uint64_t addr)
{
    for (size_t i = 0; i < mapping_count; i++)
        if (mappings[i].start <= addr && addr < mappings[i].end)
            return true;
    return false;
}

/* Returns whether it has a build ID. */
static bool save_vdso(uint64_t start, size_t size, uint8_t *id)
{
    static uint8_t bytes[65536];
    size = memory_read(start, bytes, size < sizeof bytes ? size : sizeof bytes);
    FILE *file = fopen(vdso_path, "w");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file))
        err(1, "%s", vdso_path);
    static const struct {
        Elf32_Nhdr header;
        char name[4];
    } head = {{sizeof head.name, BUILD_ID_BYTES, NT_GNU_BUILD_ID}, "GNU"};
    const uint8_t *note = memmem(bytes, size, &head, sizeof head);
    if (note)
        memcpy(id, note + sizeof head, BUILD_ID_BYTES);
    return note;
}

/* Takes a line of /proc/PID/maps. The traced programs unmap no code. */
static void add_if_new_code(const char *line)
{
    struct {
        uint32_t pid, tid;
        uint64_t start, size, offset;
        union {
            struct {
                uint32_t major, minor;
                uint64_t inode, generation;
            };
            struct {
                uint32_t id_size;
                uint8_t id[BUILD_ID_BYTES];
            };
        } file;
        uint32_t protection, flags;
        char path[PATH_BYTES];
    } body = {process, process, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE};
    uint64_t end;
    char mode[5];
    // NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %511[^\n]",
               &body.start, &end, mode, &body.offset, &body.file.major, &body.file.minor,
               &body.file.inode, body.path) != 8 ||
        mode[2] != 'x' || is_mapped(body.start))
        return;
    if (mapping_count == MOST_MAPPINGS)
        errx(1, "too many mappings");
    mappings[mapping_count++] = (struct code_range){body.start, end};
    body.size = end - body.start;
    bool has_id = !strcmp(body.path, "[vdso]") && save_vdso(body.start, body.size, body.file.id);
    if (has_id)
        body.file.id_size = BUILD_ID_BYTES;
    put_header(PERF_RECORD_MMAP2, has_id ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0, sizeof body + 16);
    put(&body, sizeof body);
    put_thread_and_time(process);
    fprintf(truth, "map %" PRIx64 " %" PRIx64 " %" PRIx64 " %s\n", body.start, end, body.offset,
            body.path);
}

static void add_new_mappings(void)
{
    char line[2 * PATH_BYTES];
    snprintf(line, sizeof line, "/proc/%u/maps", process);
    FILE *maps = fopen(line, "r");
    if (!maps)
        err(1, "%s", line);
    while (fgets(line, sizeof line, maps))
        add_if_new_code(line);
    fclose(maps);
}

void writer_add_sample(pid_t tid, const struct cpu_state *cpu, const struct shadow_stack *stack)
{
    if (!is_mapped(cpu->pc))
        add_new_mappings();
    static uint8_t copy[LARGEST_COPY];
    size_t copied = memory_read(cpu->sp, copy, most_copied);
    /* The kernel pads a short copy to the full size. A word of padding says the same. */
    size_t padded = copied < most_copied ? (copied + 8) & ~7UL : copied;
    put_header(PERF_RECORD_SAMPLE, 0, 7 * sizeof(uint64_t) + sizeof cpu->sampled + padded);
    put_word(cpu->pc);
    put_thread_and_time((uint32_t)tid);
    put_word(0); /* the length of the kernel's chain */
    put_word(cpu->word == 4 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
    put(cpu->sampled, sizeof cpu->sampled);
    put_word(padded);
    put(copy, padded);
    put_word(copied);
    if (now % SAMPLES_IN_ROUND == 0)
        put_header(RECORD_FINISHED_ROUND, 0, 0);
    shadow_print(stack, cpu, copied, truth);
}
