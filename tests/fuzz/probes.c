/* The input as USDT notes, as the payload of a probe's hit, and as a file to find probe sites in.
 */
#include "fuzz.h"
#include "stacks/native/abi.h"
#include "symbols/image/usdt.h"
#include "trace/probes/sites.h"

static bool read_notes(struct cursor input, size_t word)
{
    bool found = false;
    struct cursor notes = input;
    for (struct usdt_note note; usdt_next(&notes, word, &note); found = true)
        CHECK(note.provider > input.at && note.name + strlen(note.name) < input.at + input.left);
    return found;
}

static void read_payload(struct cursor input, bool has_regions)
{
    struct probed_file file = {.abi = &abi_x86_64, .is_go = true, .has_regions = has_regions};
    struct sample sample = {.raw = input.at, .raw_size = (uint32_t)input.left};
    struct probe_hit hit;
    if (vec_push(&file.sites, (struct probe_site){0}) == 0 && map_put(&file.by_offset, 1, 0) == 0 &&
        probe_hit_decode(&file, 1, &sample, &hit) && hit.region)
        CHECK(hit.region + strlen(hit.region) < input.at + input.left);
    vec_fini(&file.sites);
    map_fini(&file.by_offset);
}

static bool run(struct cursor input, unsigned way)
{
    read_payload(input, false);
    read_payload(input, true);
    GUARD(probe_sites_fini) struct probe_sites sites = {0};
    struct tally_error err;
    const char *path = fuzz_file("probed", input);
    probe_sites_add_usdt(&sites, path, "shop:order", &err);
    probe_sites_add_functions(&sites, path, "m*", &err);
    vec_each(file, &sites.files)
        CHECK(file->places.len == file->sites.len);
    return read_notes(input, 4) + read_notes(input, 8) + sites.files.len;
}

const struct fuzz_target probes_target = {"probes", run, 1};
