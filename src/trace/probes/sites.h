/*
 * Where to put uprobes so that they show when calls begin and end.
 *
 * No return probe is used. It would replace the return address, which cuts the stacks of samples,
 * and ends a program that throws an exception or moves a Go stack. Each return instruction is
 * probed instead, in the function and in all that it jumps to.
 */
#pragma once

#include "base/notes.h"
#include "lib/ring/sample.h"
#include "symbols/image/binary.h"
#include "sys/probe.h"

/* One instruction can have several roles. They apply in this order. */
enum {
    SITE_RESUMES = 1 << 0, /* it follows a call of a function that has a SITE_LEAVES */
    SITE_ENTERS = 1 << 1,
    SITE_RETURNS = 1 << 2,
    SITE_LEAVES = 1 << 3,  /* it may jump to code whose returns have no probes */
    SITE_REPEATS = 1 << 4, /* it may jump to the entry, which is then no new call */
    SITE_BEGINS = 1 << 5,  /* a span, which is a region or lies between two USDT probes */
    SITE_ENDS = 1 << 6,
};

struct probe_site {
    unsigned roles;
    uint32_t entered, begun, ended; /* indices of names */
};

/* The sites of one file that make one event. */
struct probed_file {
    struct probe probe;
    probe_place_vec places;
    VEC(struct probe_site) sites; /* one for each place */
    struct map by_offset;
    uint64_t device, inode;
    const struct abi *abi;
    bool is_go;
    bool has_regions; /* its hits carry their names, and it has no other sites */
};

/* A zeroed struct is empty. */
struct probe_sites {
    struct arena arena;
    VEC(struct probed_file) files;
    string_vec names;   /* of functions and spans, as a report shows them */
    string_vec regions; /* the patterns that were asked for */
    struct notes notes;
};

/* What a probe's sample says. */
struct probe_hit {
    struct probe_site site;
    uint64_t sp;             /* of a goroutine, from the end of its stack, since that can move */
    uint64_t return_address; /* if the function has no frame at this site */
    uint64_t goroutine;      /* 0 for none */
    unsigned call_bytes;     /* how far a call moves the stack pointer */
    const char *region;      /* borrows the sample's bytes */
};

void probe_sites_fini(struct probe_sites *sites);

/* `path` must be absolute. `pattern` is a symbol, a name as a report shows it, or a glob. */
int probe_sites_add_functions(struct probe_sites *sites, const char *path, const char *pattern,
                              struct tally_error *err);
/* `span` is [PROVIDER:]BEGIN..END, or a stem that ends such as __start and __done complete. */
int probe_sites_add_usdt(struct probe_sites *sites, const char *path, const char *span,
                         struct tally_error *err);
/* `path` is the file that has libtally's code. */
int probe_sites_add_regions(struct probe_sites *sites, const char *path, const char *pattern,
                            struct tally_error *err);

bool probed_file_resumes_at(const struct probed_file *file, uint64_t file_off);
/* False if no site is at that offset, or the payload is too short. */
bool probe_hit_decode(const struct probed_file *file, uint64_t file_off,
                      const struct sample *sample, struct probe_hit *hit);
