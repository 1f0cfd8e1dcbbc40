/* The layout of perf.data, and of the records that tally adds. docs/recording.md describes them. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "sys/perf.h"

#define PERF_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */

struct file_section {
    uint64_t offset, size;
};

struct file_header {
    uint64_t magic, size; /* a pipe's header ends here */
    uint64_t attr_size;
    struct file_section attrs, data, unused;
    uint64_t features[4];
};

enum {
    PIPE_HEADER_BYTES = 16,
    WRITTEN_ATTR_BYTES = 128, /* perf 6.1 refuses a larger one */
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_VERSION = 5,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_MODEL = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_MEMORY = 10,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_GROUPS = 17,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_CLOCK_RESOLUTION = 23,
    FEATURE_DIRECTORY = 24,
    FEATURE_COMPRESSED = 27,
    FEATURE_CLOCK_DATA = 29,
    FEATURES_WRITTEN = 30,
    FEATURE_SIMPLEPERF_FILES = 128,
    FEATURE_SIMPLEPERF_META = 129,
    FEATURE_SIMPLEPERF_FILES2 = 132,
    FEATURES = 256,
};

/* The records that the tool writes, not the kernel. */
enum {
    RECORD_ATTR = 64,
    RECORD_EVENT_TYPE = 65,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE = 71,
    RECORD_STAT_CONFIG = 75,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    UPDATE_NAME = 2,
    MISC_FORK_EXEC = 1 << 13,    /* perf has made up this FORK for a process that ran already */
    MISC_HAS_BUILD_ID = 1 << 14, /* of an MMAP2, Linux 5.12 */
};

/*
 * tally's sections are EVENT_UPDATE records of a kind that other readers skip. Feature
 * sections would not do: they follow the data, so a cut file loses them, and perf refuses unknown
 * ones in a pipe.
 */
#define UPDATE_TALLY 0x0000796c6c6174ULL /* "tally" */

struct section_header {
    uint32_t kind, version;
};

enum {
    SECTION_VERSION = 1,
    SECTION_ROLE = 1,      /* u32 enum event_role, of the event whose id the record has */
    SECTION_NAMES = 2,     /* many of: u64 image key, u64 start, u32 size, the name, NUL */
    SECTION_NOTE = 3,      /* text, NUL */
    SECTION_BEGIN = 4,     /* u32 errno of a failed write, or 0; it promises a SECTION_END */
    SECTION_END = 5,       /* u32 errno that stopped the sampling early, or 0 */
    SECTION_JIT_NAMES = 6, /* of generated code, with the process instance and the time */
    SECTION_SAMPLER = 7,   /* u32 enum sampler */
    SECTION_WALL = 8,      /* this and the next four are in waits.h */
    SECTION_GAP = 9,
    SECTION_ARGUMENTS = 10,
    SECTION_OBJECT = 11,
    SECTION_QUEUED = 12,
    /* Many of: u32 number, u32 enum runtime_id, u32 first line, u32 uid, name, NUL, source, NUL. */
    SECTION_RUNTIME_FUNCTIONS = 13,
    SECTION_RUNTIME_PROCESS = 14, /* u32 enum runtime_id, u32 pid: tally read its frames */
    /* In a file with sections, these two bits of a sample's `misc` are its enum stack_quality. */
    MISC_QUALITY_SHIFT = 8,
};

/* Whether the body of an EVENT_UPDATE is a section. If so, `body` is left at its payload. */
static inline bool section_open(struct cursor *body, struct section_header *header)
{
    if (cursor_u64(body) != UPDATE_TALLY)
        return false;
    cursor_u64(body); /* the event's id */
    cursor_copy(body, header, sizeof *header);
    return true;
}

/* A recording in the pipe layout that goes from a writer to a reader within one thread. */
struct record_stream {
    struct buf bytes;
    size_t taken;
    bool ended; /* the writer will add no more */
};

enum event_role {
    ROLE_PLAIN,
    ROLE_ON_CPU, /* these three make up the time of --wall */
    ROLE_WAITING,
    ROLE_PREEMPTED,
};

/* How samples are taken. docs/samplers.md compares the ways. */
enum sampler {
    SAMPLER_AUTO, /* in a recording: the file does not say */
    SAMPLER_PERF,
    SAMPLER_BPF,
    SAMPLER_PAUSE,
    SAMPLER_PRELOAD, /* of --alloc, whose two events count bytes */
};

#define ALLOC_BYTES_NAME "alloc-bytes"
#define LIVE_BYTES_NAME "live-bytes"

/* "" if it is not known. */
static inline const char *sampler_name(uint32_t sampler)
{
    static const char *const names[] = {"", "perf", "bpf", "pause", "preload"};
    return sampler < ARRAY_LEN(names) ? names[sampler] : "";
}

/* An event as a file describes it. */
struct file_event {
    union perf_attr attr;
    const char *name;
    enum event_role role;
    const char *tracepoint; /* "system:name", for a writer */
    uint32_t group;         /* for a writer: neighbours with one number above 0 are a group */
};
