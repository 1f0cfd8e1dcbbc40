/*
 * Every limit on the size and nesting of input. docs/limits.md lists the same figures for users.
 * Sizes are in bytes.
 */
#pragma once

/* Events and the machine. */
enum {
    LIMIT_EVENT_TEXT = 65536, /* one event list */
    LIMIT_EVENT_WORD = 4096,  /* one name, value or path of it */
    LIMIT_EVENT_WORDS = 32,   /* colon-separated parts of one event */
    LIMIT_EVENT_TERMS = 64,   /* terms between an event's slashes */
    LIMIT_PRECISE = 3,        /* attr.precise_ip has two bits */
    LIMIT_EVENTS = 65536,     /* after globs and cgroups have multiplied them */
    LIMIT_GROUP_EVENTS = 512, /* the kernel refuses a group whose read passes 16 KiB */
    LIMIT_CPUS = 8192,        /* the kernel's largest NR_CPUS */
    LIMIT_SYSFS_FILE = 4096,
    LIMIT_PROC_FILE = 64 << 20,
    LIMIT_SAID_LINE = 16384, /* one message on stderr */
    LIMIT_NOTES = 1000,      /* of one result; each is compared with all before it */
};

/* Metrics and vendors' tables. */
enum {
    LIMIT_TABLE_FILE = 16 << 20, /* one JSON file of --events-dir */
    LIMIT_TABLE_PATTERN = 256,   /* the regular expression for a CPU */
    LIMIT_METRICS = 16384,
    LIMIT_FORMULA_DEPTH = 500,
    LIMIT_FORMULA_TERMS = 50000,                   /* once other metrics are written out in it */
    LIMIT_FORMULA_NODES = 4 * LIMIT_FORMULA_TERMS, /* as parsed */
    LIMIT_METRIC_INPUTS = 256,
    LIMIT_CHOSEN_INPUTS = 8192, /* of all the metrics of one command */
};

/* stat, compare, merge and top. */
#define LIMIT_MILLISECONDS (1ULL << 35) /* over a year, and far from overflow in nanoseconds */
enum {
    LIMIT_CONTROL_LINE = 1023,
    LIMIT_METRIC_COLUMNS = 120,
    LIMIT_MATRIX_CPUS = 12, /* beyond that a line would not fit a screen, and rows read better */
    LIMIT_TASK_COUNT_CPUS =
        16,              /* for counting a command's tasks; every fork copies an event a CPU */
    LIMIT_COMPARED = 64, /* commands */
    LIMIT_COMPARE_RUNS = 100000,
    LIMIT_ERROR_LINES = 20, /* shown of a run that failed */
    LIMIT_ERROR_BYTES = 4096,
    LIMIT_PROBLEMS_SHOWN = 20,
    LIMIT_MERGED_NOTES = 100, /* different ones, of all the files that are merged */
    LIMIT_MERGED_METRICS = 4096,
    LIMIT_TOP_WINDOW = 1000, /* refreshes */
    LIMIT_TOP_DELAY = 86400, /* seconds */
};

/* serve. */
enum {
    LIMIT_SERIES = 100000,       /* in a scrape, unless --max-series gives another */
    LIMIT_REMOVED_CGROUPS = 256, /* whose totals are kept in case the name returns */
    LIMIT_CONNECTIONS = 64,
    LIMIT_REQUEST = 16384,    /* an HTTP request's line and headers */
    LIMIT_FIRST_REQUEST = 10, /* seconds */
    LIMIT_NEXT_REQUEST = 300, /* seconds; longer than scrapes are apart */
    LIMIT_UNSENT = 64 << 20,  /* earlier replies that clients have not read yet */
    LIMIT_PROFILES = 4,       /* at a time */
    LIMIT_PROFILE_SECONDS = 300,
    LIMIT_PROFILE_DELAY = 60, /* seconds that a profile may take beyond its own */
    LIMIT_LAST_REPLY = 5,     /* seconds from a signal to stop until the profiles have been sent */
};

/* Making a recording. */
enum {
    LIMIT_RING = 1 << 30,
    LIMIT_STACK_COPY = 65528 - 2048, /* a record has 16 bits for its size */
    LIMIT_LIVE_STACK = 512 << 10,    /* of one sample, by BPF or in a pause */
    LIMIT_KERNEL_FRAMES = 1024,
    LIMIT_QUEUED_WHOLE = 16 << 20, /* queued samples; above it their stacks are shortened */
    LIMIT_TRIMMED_STACK = 1024,
    LIMIT_QUEUED = 24 << 20,
    LIMIT_QUEUED_VITAL = 96 << 20, /* the same, with --wall */
    LIMIT_HELD_SAMPLES = 16 << 20, /* that wait for a probed function to return */
    LIMIT_COUNTED_THREADS = 2700,  /* of `stat record`: their list must fit one record */
    LIMIT_COUNTED_TEXT = 8192,     /* and so must four of these */
    LIMIT_COUNTED_ROWS = 1 << 20,  /* of `stat report`: events times CPUs */
    LIMIT_STORED_NAME = 16384,
    LIMIT_STORED_COMMAND = 32768,    /* in a pipe it must fit one record */
    LIMIT_STORED_ARGUMENTS = 16384,  /* of each process, with --wall */
    LIMIT_STORED_OBJECTS = 65536,    /* addresses of variables that are waited on */
    LIMIT_BLOCKED_STACK = 65536,     /* that is copied through /proc */
    LIMIT_BLOCKED_COPIES = 16 << 20, /* all of those that wait for their turn */
    LIMIT_JIT_UNNAMED = 65536,       /* addresses of one process that wait for a name */

    LIMIT_RUNTIME_READ = 16 << 20,  /* of a runtime's memory, for one sample */
    LIMIT_RUNTIME_CACHE = 32 << 20, /* what is kept about the code of one runtime in one process */
    LIMIT_SNAPSHOT = 256 << 10,     /* an interpreter's frames in one sample, with their names */

    LIMIT_IDLE_FILES = 64,        /* binaries that stay open while no process maps them */
    LIMIT_COPIED_FILE = 32 << 20, /* a binary that is kept in memory, so as not to hold its file */
    LIMIT_COPIED_FILES = 128 << 20, /* all of those */
    LIMIT_CONTAINER_PAGES = 65536,  /* of one file that are searched in vain for an ELF header */
};

/* Reading one. */
#define LIMIT_TOTAL_PERIOD ((1ULL << 63) - 1) /* of all events, so that no sum can overflow */
enum {
    LIMIT_SECTION = 256 << 20, /* one feature section */
    LIMIT_DECOMPRESSED = 16,   /* records from each packed byte; zstd's format bounds their bytes */
    LIMIT_DECOMPRESSED_BASE = 1 << 22,
    LIMIT_HELD = 320 << 20, /* for sorting; a round of a machine with 256 CPUs can take 128 MB */
    LIMIT_HELD_NO_ROUNDS = 24 << 20,
    LIMIT_MAPPED_PATH = 4096,       /* the kernel writes none that is longer */
    LIMIT_MAPPINGS = 1 << 23,       /* of code, in all processes; one has some hundreds */
    LIMIT_REPORT = 256 << 20,       /* beyond it, no further event or call graph is written */
    LIMIT_REPORT_CALLS = 1 << 25,   /* the same, for the calls of all its trees and graphs */
    LIMIT_HISTOGRAM_ROWS = 1 << 21, /* of report -b, --mem-mode, --cache-lines and --group */
    LIMIT_GROUP_COLUMNS = 16,       /* events side by side in one table */
    LIMIT_DIFF_EVENTS = 64,         /* events that diff matches between its two files */
    LIMIT_HINT_DWARF = 16 << 20,    /* of .debug_info that is read only for the hint of --inline */
    LIMIT_DECODER_SECONDS = 2,      /* a batch of tracepoints takes about a hundredth of that */
};

/* Stacks and names. */
enum {
    LIMIT_FRAMES = 8000,
    LIMIT_UNWIND_DEPTH = 16,          /* values on the stack of an unwind table's expression */
    LIMIT_UNWIND_EXPRESSION = 256,    /* the size of one */
    LIMIT_UNWIND_STATES = 8,          /* that a function's unwind instructions remember at once */
    LIMIT_UNWIND_PROGRAM = 1 << 20,   /* those instructions */
    LIMIT_UNWIND_WORK = 1 << 27,      /* operations in all unusually long searches for a rule */
    LIMIT_UNWIND_INSTRUCTIONS = 4096, /* that one search follows in code with no table */
    LIMIT_SOURCE_FRAMES = 64,         /* a function and the calls that are inlined at one address */
    LIMIT_DWARF_DEPTH = 256,
    LIMIT_ELF_NOTES = 65536,
    LIMIT_ELF_HOLES = 256 << 20, /* of a sparse file */
    LIMIT_ELF_SEGMENTS = 1024,
    LIMIT_ELF_SECTIONS = 0xff00, /* a symbol cannot refer to a later section */
    LIMIT_ELF_GROWTH = 64,       /* times a file's size: its sections unpacked, or its names */
    LIMIT_ELF_GROWTH_BASE = 16 << 20,
    LIMIT_EMBEDDED_NAMES = 256 << 20, /* a binary's .gnu_debugdata, unpacked */
    LIMIT_JIT_NAME = 4096,
    LIMIT_RUNTIME_FUNCTIONS = 1 << 20, /* of Python, Java and JavaScript, in one recording */
    LIMIT_RUNTIME_TEXT = 4096,         /* the name of one, or the path of its source */
    LIMIT_RUNTIME_TEXTS = 128 << 20,   /* all of those */
    LIMIT_MANGLED = 8192,              /* the demangler recurses about as deep */
    LIMIT_DEMANGLED = 65536,
    LIMIT_SOURCE_FILE = 64 << 20,
    LIMIT_PAGE_SOURCE = 16 << 20, /* all the source in an HTML page */
    LIMIT_PAGE_LINE = 500,
    LIMIT_DISASSEMBLY = 2 << 20, /* bytes of code for one function, with all its copies */
    LIMIT_CODE_RANGES = 256,     /* those copies; each takes a run of objdump */

    LIMIT_JIT_BYTES = 256 << 20,    /* the memory for all perf maps and jitdumps that are in use */
    LIMIT_JIT_SEARCH = 16384,       /* loads of nearby code that are passed over to find one name */
    LIMIT_EMBEDDED_ELF = 256 << 20, /* an ELF file inside another file */
    LIMIT_LINE_TABLES = 256 << 20,  /* of one binary, that are read */
    LIMIT_LINE_TABLES_GROWTH = 2,   /* the same, in times the size of its file */
    LIMIT_LINE_TABLES_BASE = 1 << 20,
    LIMIT_DWO_BYTES = 1 << 30, /* of one binary's .dwo files, that are read */
    LIMIT_FOLDED = 1 << 30,
};

/* tally latency. */
enum {
    LIMIT_PROBE_SITES = 4096,   /* in one file */
    LIMIT_TAIL_CALLS = 32,      /* functions whose returns are probed for the sake of one */
    LIMIT_OPEN_CALLS = 1 << 20, /* nested in one thread */
    LIMIT_PASSED_CALLS = 256,   /* of one thread, that are on other stacks or were abandoned */
};

/* The library. */
enum {
    LIMIT_STRUCT = 65536,
    LIMIT_SET_EVENTS = 1024, /* in one struct tally_counters */
    LIMIT_SAMPLER_PAGES = 1 << 18,
    LIMIT_REGION_EVENTS = 32,
    LIMIT_REGION_DEPTH = 1024,
    LIMIT_REGION_NAME = 1024,
    LIMIT_REGION_NAMES = 65536,
    LIMIT_ENDED_THREADS = 1024, /* beyond these, memory would grow with every short-lived thread */
};
