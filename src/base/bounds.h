/* Every limit on the size of input. docs/limits.md lists the same figures for users. */
#pragma once

enum {
    LIMIT_EVENT_TEXT = 65536, /* bytes in one event list */
    LIMIT_EVENT_WORD = 4096,  /* bytes in one name, value or path of it */
    LIMIT_EVENT_WORDS = 32,   /* colon-separated parts of one event */
    LIMIT_EVENT_TERMS = 64,   /* terms between an event's slashes */
    LIMIT_EVENTS = 65536,     /* after globs and cgroups have multiplied them */
    LIMIT_GROUP_EVENTS = 512, /* the kernel refuses a group whose read passes 16 KiB */
    LIMIT_COMPARED = 64,      /* commands */
    LIMIT_COMPARE_RUNS = 100000,
    LIMIT_CPUS = 8192, /* the kernel's largest NR_CPUS */
    LIMIT_SYSFS_FILE = 4096,
    LIMIT_PROC_FILE = 64 << 20,
    LIMIT_SECTION = 256 << 20,        /* one feature section of a recording */
    LIMIT_EMBEDDED_NAMES = 256 << 20, /* a binary's .gnu_debugdata, unpacked */
    LIMIT_MANGLED = 8192,             /* bytes in a name; the demangler recurses about as deep */
    LIMIT_DEMANGLED = 65536,
    LIMIT_SOURCE_FILE = 64 << 20,
    LIMIT_SERIES = 100000,       /* in a scrape, unless --max-series gives another */
    LIMIT_REMOVED_CGROUPS = 256, /* whose totals are kept in case the name returns */
    LIMIT_CONNECTIONS = 64,
    LIMIT_REQUEST = 16384,   /* bytes in an HTTP request's line and headers */
    LIMIT_UNSENT = 64 << 20, /* bytes of earlier replies that clients have yet to take */
    LIMIT_SET_EVENTS = 1024, /* in one struct tally_counters */
    LIMIT_REGION_EVENTS = 32,
    LIMIT_REGION_DEPTH = 1024,
    LIMIT_REGION_NAME = 1024,
    LIMIT_MERGED_NOTES = 100, /* different ones, of all the files that are merged */
    LIMIT_MERGED_METRICS = 4096,
    LIMIT_REGION_NAMES = 65536,
    LIMIT_TABLE_FILE = 16 << 20, /* one JSON file of --events-dir */
    LIMIT_TABLE_PATTERN = 256,   /* bytes in the regular expression for a CPU */
    LIMIT_METRICS = 16384,
    LIMIT_FORMULA_DEPTH = 500,
    LIMIT_FORMULA_NODES = 200000,
    LIMIT_METRIC_INPUTS = 256,
    LIMIT_CHOSEN_INPUTS = 8192, /* of all the metrics of one command */
};
