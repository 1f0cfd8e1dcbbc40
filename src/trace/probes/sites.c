#include "trace/probes/sites.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/text.h"
#include "stacks/native/arch.h"
#include "stacks/native/code.h"
#include "symbols/image/demangle.h"
#include "symbols/image/elf_symbol.h"
#include "symbols/image/usdt.h"
#include "trace/probes/exits.h"

/* What the kernel puts in each hit's payload. The second word of Go's g is its stack's end. */
#if defined(__x86_64__)
#define FETCH_CALL "sp=$stack:u64 ra=$stack0:u64"
#define FETCH_GO FETCH_CALL " g=%r14:u64 end=+8(%r14):u64"
#define FETCH_REGION "name=+0(%di):string"
#else
#define FETCH_CALL "sp=$stack:u64 ra=%x30:u64"
#define FETCH_GO FETCH_CALL " g=%x28:u64 end=+8(%x28):u64"
#define FETCH_REGION "name=+0(%x0):string"
#endif

enum {
    PAYLOAD_HEAD = 16, /* the common fields, and the probe's address */
    LARGEST_GO_STACK = 1 << 30,
};

/* One file while its sites are looked for. */
struct site_search {
    struct probe_sites *sites;
    struct probed_file *file;
    struct image image;
    int failure;
    struct map leaving; /* the starts of the functions that have a SITE_LEAVES */
    found_site_vec found;
    string_vec refused;
    const char *qualified; /* a name that is the pattern after some prefix */
};

static void search_fini(struct site_search *search)
{
    image_fini(&search->image);
    map_fini(&search->leaving);
    vec_fini(&search->found);
    vec_fini(&search->refused);
}

void probe_sites_fini(struct probe_sites *sites)
{
    vec_each(file, &sites->files) {
        vec_fini(&file->places);
        vec_fini(&file->sites);
        map_fini(&file->by_offset);
    }
    vec_fini(&sites->files);
    vec_fini(&sites->names);
    vec_fini(&sites->regions);
    notes_fini(&sites->notes);
    arena_fini(&sites->arena);
}

static int search_open(struct site_search *search, const char *path, bool has_regions,
                       struct tally_error *err)
{
    struct probe_sites *sites = search->sites;
    search->image.identity.path = path = arena_strdup(&sites->arena, path);
    if (sites->arena.failed)
        return error_oom(err);
    TRY(elf_open_to_probe(path, &search->failure, &search->image.binary, err));
    struct code code;
    code_init(&code, &search->image, NULL);
    if (!code.abi)
        return error_set(err, ENOEXEC, "%.200s is for another kind of machine", path);
    struct stat info;
    if (stat(path, &info) < 0)
        return error_set(err, errno, "cannot probe '%.200s': %s", path, strerror(errno));
    /* A probe belongs to the file, whatever its name. */
    vec_each(file, &sites->files)
        if (file->device == info.st_dev && file->inode == info.st_ino &&
            file->has_regions == has_regions)
            search->file = file;
    if (search->file)
        return 0;
    const struct binary *binary = search->image.binary;
    bool is_go = !has_regions && code.abi == ARCH_ABI &&
                 (binary_has(binary, ".go.buildinfo") || binary_has(binary, ".gopclntab"));
    struct probed_file added = {{.where = path,
                                 .fetch = has_regions ? FETCH_REGION
                                          : is_go     ? FETCH_GO
                                                      : FETCH_CALL},
                                .device = info.st_dev,
                                .inode = info.st_ino,
                                .abi = code.abi,
                                .is_go = is_go,
                                .has_regions = has_regions};
    if (vec_push(&sites->files, added) < 0)
        return error_oom(err);
    search->file = vec_last(&sites->files);
    return 0;
}

static int search_check(const struct site_search *search, int rc, struct tally_error *err)
{
    const struct probe_sites *sites = search->sites;
    if (rc == -E2BIG)
        return error_set_hint(err, E2BIG, "name fewer functions",
                              "%.200s would need more than %d probes", search->file->probe.where,
                              LIMIT_PROBE_SITES);
    if (rc == -EEXIST)
        return error_set(err, EEXIST, "a USDT probe can begin only one span, and end only one");
    if (rc < 0 || search->failure || sites->arena.failed || sites->notes.arena.failed)
        return error_shortage(err, search->failure ?: ENOMEM);
    return 0;
}

static int add_site(struct probed_file *file, struct probe_place place, unsigned roles,
                    uint32_t name)
{
    uint32_t index = map_get(&file->by_offset, place.offset);
    if (index == MAP_NONE) {
        index = (uint32_t)file->places.len;
        TRY(index == LIMIT_PROBE_SITES ? -E2BIG : vec_push(&file->places, place));
        TRY(vec_push(&file->sites, (struct probe_site){0}));
        TRY(map_put(&file->by_offset, place.offset, index));
        file->probe.places = file->places.items;
        file->probe.place_count = file->places.len;
    }
    struct probe_site *site = &file->sites.items[index];
    if (site->roles & roles & (SITE_BEGINS | SITE_ENDS) && !file->has_regions)
        return -EEXIST;
    file->places.items[index].semaphore |= place.semaphore;
    site->roles |= roles;
    site->entered = roles & SITE_ENTERS ? name : site->entered;
    site->begun = roles & SITE_BEGINS ? name : site->begun;
    site->ended = roles & SITE_ENDS ? name : site->ended;
    return 0;
}

/* Functions of one name share their figures, as they share a row of a report. */
static int intern_name(struct probe_sites *sites, const char *name, uint32_t *index)
{
    for (*index = 0; *index < sites->names.len; ++*index)
        if (streq(sites->names.items[*index], name))
            return 0;
    return vec_push(&sites->names, arena_strdup(&sites->arena, name));
}

static int refuse(struct site_search *search, const char *name)
{
    return vec_push(&search->refused, arena_strdup(&search->sites->arena, name));
}

static int add_function(struct site_search *search, uint64_t start, const char *name)
{
    search->found.len = 0;
    int rc = function_sites(&search->image, start, &search->found);
    if (rc == -ENOEXEC)
        return refuse(search, name);
    uint32_t index = 0;
    TRY(rc ?: intern_name(search->sites, name, &index));
    vec_each(site, &search->found) {
        TRY(add_site(search->file, (struct probe_place){site->file_off}, site->roles, index));
        if (site->roles & SITE_LEAVES)
            TRY(map_put(&search->leaving, start, 0));
    }
    return 0;
}

static bool matches(const char *pattern, const char *name)
{
    return streq(pattern, name) || (text_has_glob(pattern) && fnmatch(pattern, name, 0) == 0);
}

/* No call leads to a function's cold part, and a stub only jumps. */
static bool is_callable(const char *symbol)
{
    const char *cold = strstr(symbol, ".cold");
    return !(cold && (!cold[5] || cold[5] == '.')) && !strstr(symbol, "@plt");
}

/* Whether it is one of the compiler's copies of that function, which take some of its calls. */
static bool is_clone_of(const char *pattern, const char *name)
{
    const char *rest = after_prefix(name, pattern);
    return rest && (after_prefix(rest, ".constprop.") || after_prefix(rest, ".isra.") ||
                    after_prefix(rest, ".llvm.") || after_prefix(rest, ".lto_priv."));
}

static bool is_qualified(const char *name, const char *last)
{
    size_t rest = strlen(name) - min_u64(strlen(name), strlen(last));
    return rest && char_in(name[rest - 1], ":.") && streq(name + rest, last);
}

/* Returns how many symbols match. */
static int add_matches(struct site_search *search, const char *pattern, struct nearest *nearest)
{
    int count = 0;
    vec_each(symbol, &search->image.names.symbols) {
        if (!symbol->name || !is_callable(symbol->name))
            continue;
        GUARD(arena_fini) struct arena scratch = {0};
        const char *name = demangle(symbol->name, false, &scratch);
        const char *full = strpbrk(pattern, "(<") ? demangle(symbol->name, true, &scratch) : name;
        TRY(scratch.failed ? -ENOMEM : 0);
        bool is_named = matches(pattern, name) || streq(pattern, symbol->name) ||
                        is_clone_of(pattern, name) || streq(pattern, name_brief(name, &scratch));
        if (!is_named && !matches(pattern, full)) {
            nearest_offer(nearest, name);
            if (!search->qualified && is_qualified(name, pattern))
                search->qualified = arena_strdup(&search->sites->arena, name);
            continue;
        }
        /* A label with no size may be that of data, which a probe would damage. */
        bool is_doubtful = symbol->size_is_guessed && text_has_glob(pattern);
        name = is_named ? name : full;
        TRY(is_doubtful ? refuse(search, name) : add_function(search, symbol->start, name));
        count++;
    }
    return count;
}

static int add_callers(struct site_search *search)
{
    search->found.len = 0;
    TRY(search->leaving.len ? caller_sites(&search->image, &search->leaving, &search->found) : 0);
    vec_each(site, &search->found)
        TRY(add_site(search->file, (struct probe_place){site->file_off}, site->roles, 0));
    return 0;
}

int probe_sites_add_functions(struct probe_sites *sites, const char *path, const char *pattern,
                              struct tally_error *err)
{
    GUARD(search_fini) struct site_search search = {sites};
    TRY(search_open(&search, path, false, err));
    TRY(search_check(&search, binary_load_names(&search.image), err));
    /* This knows aliases and indirect functions, which the table of names does not. */
    uint64_t start;
    struct tally_error cause;
    int by_symbol = elf_symbol_offset(path, pattern, &start, &cause);
    TRY(error_if_shortage(err, by_symbol));
    struct nearest nearest = {pattern};
    int count = by_symbol == -EDOM ? 0 : add_matches(&search, pattern, &nearest);
    if (count == 0 && by_symbol == 0)
        count = add_function(&search, start, pattern) ?: 1;
    TRY(search_check(&search, count, err));
    if (count == 0) {
        *err = cause;
        if (by_symbol == -ENOENT && search.qualified)
            error_hint(err, "did you mean '%.300s'?", search.qualified);
        else if (by_symbol == -ENOENT && nearest.best[0] &&
                 !after_prefix(cause.hint, "it only calls"))
            error_hint(err, "did you mean '%s'?", nearest.best);
        else if (!cause.hint[0])
            error_hint(err, "a function that is inlined everywhere has no calls to time");
        return by_symbol;
    }
    if (search.refused.len == (size_t)count)
        return error_set_hint(
            err, ENOEXEC, "time its caller",
            "cannot time '%.200s': not all of it is known code that is safe to probe",
            search.refused.items[0]);
    notes_add_about(&sites->notes, &search.refused,
                    "not timed, since not all of the function is known code that is safe to probe");
    return search_check(&search, add_callers(&search), err);
}

/* Returns 1 if the file has both probes. */
static int add_span(struct site_search *search, const char *provider, const char *begin,
                    const char *end, const char *name)
{
    GUARD(probe_place_vec_fini) probe_place_vec places = {0};
    TRY(usdt_places(search->image.binary, provider, begin, &places, NULL));
    size_t begins = places.len;
    TRY(usdt_places(search->image.binary, provider, end, &places, NULL));
    if (!begins || places.len == begins)
        return 0;
    uint32_t index;
    TRY(intern_name(search->sites, name, &index));
    for (size_t i = 0; i < places.len; i++)
        TRY(add_site(search->file, places.items[i], i < begins ? SITE_BEGINS : SITE_ENDS, index));
    return 1;
}

int probe_sites_add_usdt(struct probe_sites *sites, const char *path, const char *span,
                         struct tally_error *err)
{
    static const char *const ends[][2] = {
        {"start", "done"}, {"start", "end"}, {"begin", "end"}, {"entry", "return"}};
    GUARD(search_fini) struct site_search search = {sites};
    TRY(search_open(&search, path, false, err));
    struct arena *arena = &sites->arena;
    const char *colon = strchr(span, ':');
    const char *provider = colon ? arena_strndup(arena, span, (size_t)(colon - span)) : NULL;
    const char *stem = colon ? colon + 1 : span;
    const char *dots = strstr(stem, "..");
    int rc = dots ? add_span(&search, provider, arena_strndup(arena, stem, (size_t)(dots - stem)),
                             dots + 2, span)
                  : 0;
    for (size_t i = 0; !dots && rc == 0 && i < 2 * ARRAY_LEN(ends); i++) {
        const char *joint = i % 2 ? "_" : "__";
        rc = add_span(&search, provider, arena_printf(arena, "%s%s%s", stem, joint, ends[i / 2][0]),
                      arena_printf(arena, "%s%s%s", stem, joint, ends[i / 2][1]), span);
    }
    TRY(search_check(&search, rc, err));
    return rc ? 0
              : error_set_hint(
                    err, ENOENT,
                    "name two as PROVIDER:BEGIN..END; 'readelf -n' lists a file's probes",
                    "%.200s has no pair of USDT probes '%.200s'", path, span);
}

int probe_sites_add_regions(struct probe_sites *sites, const char *path, const char *pattern,
                            struct tally_error *err)
{
    GUARD(search_fini) struct site_search search = {sites};
    TRY(search_open(&search, path, true, err));
    struct probe_place begin = {0};
    struct probe_place end = {0};
    int rc = elf_symbol_offset(path, "tally_region_begin", &begin.offset, err)
                 ?: elf_symbol_offset(path, "tally_region_end", &end.offset, err);
    if (rc == -ENOENT)
        error_hint(err, "name the file that has libtally's code, as in region:libtally.so:NAME");
    TRY(rc);
    uint32_t index;
    rc = add_site(search.file, begin, SITE_BEGINS, 0)
             ?: add_site(search.file, end, SITE_ENDS, 0)
                    ?: vec_push(&sites->regions, pattern);
    if (rc == 0 && !text_has_glob(pattern))
        rc = intern_name(sites, pattern, &index);
    return search_check(&search, rc, err);
}

bool probed_file_resumes_at(const struct probed_file *file, uint64_t file_off)
{
    uint32_t index = map_get(&file->by_offset, file_off);
    return index != MAP_NONE && (file->sites.items[index].roles & SITE_RESUMES);
}

bool probe_hit_decode(const struct probed_file *file, uint64_t file_off,
                      const struct sample *sample, struct probe_hit *hit)
{
    uint32_t index = map_get(&file->by_offset, file_off);
    if (index == MAP_NONE || !sample->raw)
        return false;
    *hit = (struct probe_hit){file->sites.items[index], .call_bytes = abi_call_bytes(file->abi)};
    struct cursor payload = {sample->raw, sample->raw_size};
    cursor_take(&payload, PAYLOAD_HEAD);
    if (file->has_regions) {
        uint32_t place = cursor_u32(&payload); /* its length, and then its offset */
        struct cursor text = {sample->raw, sample->raw_size};
        cursor_take(&text, (uint16_t)place);
        hit->region = cursor_text(&text);
        return place >> 16 && !text.failed;
    }
    hit->sp = cursor_u64(&payload);
    hit->return_address = arch_code_address(cursor_u64(&payload)) & file->abi->address_mask;
    if (file->is_go) {
        uint64_t goroutine = cursor_u64(&payload);
        uint64_t end = cursor_u64(&payload);
        /* In C code the register may hold anything. */
        if (end - hit->sp < LARGEST_GO_STACK) {
            hit->goroutine = goroutine;
            hit->sp += LARGEST_GO_STACK - end;
        }
    }
    return !payload.failed;
}
