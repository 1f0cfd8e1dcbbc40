#include "model/profile/resolver.h"

#include "symbols/image/demangle.h"

/* A symbol, or with lines and inlining an address, whose code is known. */
struct known_symbol {
    const struct image *image;
    const char *name, *file;
    uint64_t at;
    uint32_t code;
};

struct awaited {
    struct code_location location;
    uint32_t function;
};

void function_table_fini(struct function_table *table)
{
    map_fini(&table->by_identity);
    map_fini(&table->by_symbol);
    vec_fini(&table->symbols);
    vec_fini(&table->inlined);
    vec_fini(&table->awaited);
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && streq(a, b));
}

static bool same_function(const struct function *a, const struct function *b)
{
    return a->kind == b->kind && a->line == b->line && a->pid == b->pid && a->tid == b->tid &&
           a->cpu == b->cpu && a->inlined == b->inlined && streq(a->name, b->name) &&
           streq(a->file, b->file) && same_text(a->source, b->source);
}

static uint64_t identity_of(const struct function *function)
{
    uint64_t key = hash_bytes(hash_text(function->name), function->file, strlen(function->file));
    return key + hash_word(function->line + ((uint64_t)(uint32_t)function->tid << 32)) +
           function->cpu;
}

int functions_index(const struct profile *profile, struct map *by_identity)
{
    for (uint32_t i = 0; i < profile->functions.len; i++) {
        uint64_t key = identity_of(&profile->functions.items[i]);
        while (map_get(by_identity, key) != MAP_NONE)
            key++;
        TRY(map_put(by_identity, key, i));
    }
    return 0;
}

int function_intern(struct profile *profile, struct map *by_identity, struct function function,
                    uint32_t *index)
{
    uint64_t key = identity_of(&function);
    for (; (*index = map_get(by_identity, key)) != MAP_NONE; key++)
        if (same_function(&profile->functions.items[*index], &function))
            return 0;
    *index = (uint32_t)profile->functions.len;
    const struct function *last = *index ? vec_last(&profile->functions) : NULL;
    struct arena *arena = &profile->arena;
    function.name = arena_strdup(arena, function.name);
    function.brief =
        profile->keep & KEEP_PARAMETERS ? function.name : name_brief(function.name, arena);
    function.file =
        last && streq(last->file, function.file) ? last->file : arena_strdup(arena, function.file);
    function.path =
        last && streq(last->path, function.path) ? last->path : arena_strdup(arena, function.path);
    function.source = function.source ? arena_strdup(arena, function.source) : NULL;
    TRY(*index < SEVERAL ? vec_push(&profile->functions, function) : -ENOMEM);
    return map_put(by_identity, key, *index);
}

static int intern(struct function_table *table, struct function function, uint32_t *index)
{
    return function_intern(table->profile, &table->by_identity, function, index);
}

static struct function named(const char *name, enum function_kind kind)
{
    return (struct function){name, "", "", .pid = -1, .tid = -1, .cpu = -1, .kind = kind};
}

int function_of_mark(struct function_table *table, const char *mark, uint32_t *function)
{
    return intern(table, named(mark, FUNCTION_MARK), function);
}

int function_of_thread(struct function_table *table, const struct replayed_sample *hit,
                       uint32_t *function)
{
    const struct thread *thread = hit->thread;
    unsigned keep = table->profile->keep;
    bool by_cpu = keep & KEEP_CPUS && table->profile->events.items[hit->event].has_cpus;
    int32_t cpu = by_cpu ? (int32_t)hit->sample.cpu : -1;
    struct root_slot *slot =
        &table->roots[((uint32_t)thread->tid * 7 + (uint32_t)cpu) % ROOT_SLOTS];
    if (slot->thread != thread || slot->tid != thread->tid || slot->cpu != cpu ||
        memcmp(slot->comm, thread->comm, sizeof slot->comm) != 0) {
        struct function root = named(thread->comm, FUNCTION_THREAD);
        root.cpu = cpu;
        if (keep & KEEP_THREADS) {
            root.pid = (int32_t)hit->sample.pid;
            root.tid = thread->tid;
        }
        TRY(intern(table, root, &slot->function));
        slot->thread = thread;
        slot->tid = thread->tid;
        slot->cpu = cpu;
        memcpy(slot->comm, thread->comm, sizeof slot->comm);
    }
    *function = slot->function;
    return 0;
}

static const char *plain(const struct function_table *table, const char *name, struct arena *arena)
{
    unsigned keep = table->profile->keep;
    return keep & KEEP_MANGLED ? name : demangle(name, keep & KEEP_PARAMETERS, arena);
}

static struct function function_at(const struct function_table *table,
                                   const struct code_location *location, bool in_kernel,
                                   struct arena *arena)
{
    struct function function = named("[unknown]", FUNCTION_CODE);
    function.unnamed = !location->name;
    if (!location->image)
        return function;
    function.name =
        location->name ? plain(table, location->name, arena) : code_location_label(location, arena);
    function.file = location->file;
    function.path = location->path;
    function.start = location->start;
    function.in_kernel = in_kernel;
    return function;
}

static int add_sources(struct function_table *table, struct function outer,
                       const struct source_frame *sources, size_t count, struct arena *arena,
                       uint32_t *code)
{
    unsigned keep = table->profile->keep;
    *code = SEVERAL | (uint32_t)table->inlined.len;
    /* Without the inlined frames, the line is still that of the instruction itself. */
    size_t shown = keep & KEEP_INLINED ? count : 1;
    for (size_t i = shown; i-- > 0;) {
        struct function function = outer;
        function.inlined = i + 1 < shown;
        if (function.inlined) {
            function.name =
                sources[i].function ? plain(table, sources[i].function, arena) : "[inlined]";
            function.unnamed = false;
        }
        if (keep & KEEP_LINES) {
            function.source = sources[i].path;
            function.source_author = sources[i].author;
            function.line = sources[i].line;
        }
        uint32_t index;
        TRY(intern(table, function, &index));
        TRY(vec_push(&table->inlined, index));
    }
    return table->inlined.len < SEVERAL ? vec_push(&table->inlined, NO_NODE) : -ENOMEM;
}

static int add_place(struct function_table *table, const struct code_location *location,
                     bool in_kernel, uint32_t *code)
{
    GUARD(arena_fini) struct arena arena = {0};
    struct function function = function_at(table, location, in_kernel, &arena);
    struct source_frame sources[LIMIT_SOURCE_FRAMES];
    size_t count = location->image && table->profile->keep & (KEEP_LINES | KEEP_INLINED)
                       ? symbolizer_source(table->replay->symbolizer, location, sources)
                       : 0;
    if (count)
        return add_sources(table, function, sources, count, &arena, code);
    if (table->profile->keep & KEEP_LINES)
        function.why_no_source = symbolizer_why_no_source(table->replay->symbolizer, location);
    TRY(intern(table, function, code));
    return location->name_may_come ? vec_push(&table->awaited, (struct awaited){*location, *code})
                                   : 0;
}

static int code_resolve(struct function_table *table, const struct process *process, uint64_t addr,
                        bool in_kernel, uint32_t *code)
{
    struct code_location location;
    TRY(symbolizer_locate(table->replay->symbolizer, process, addr, in_kernel, &location));
    bool by_address = table->profile->keep & (KEEP_LINES | KEEP_INLINED);
    struct known_symbol symbol = {location.image, location.name, location.file,
                                  !location.image ? 0
                                  : by_address    ? location.offset
                                                  : location.start};
    uint64_t key = hash_word(symbol.at) + (location.image ? location.image->key : 0);
    for (uint32_t index; (index = map_get(&table->by_symbol, key)) != MAP_NONE; key++) {
        const struct known_symbol *known = &table->symbols.items[index];
        *code = known->code;
        if (known->image == symbol.image && known->at == symbol.at &&
            same_text(known->name, symbol.name) && same_text(known->file, symbol.file))
            return 0;
    }
    TRY(add_place(table, &location, in_kernel, code));
    symbol.code = *code;
    TRY(vec_push(&table->symbols, symbol));
    return map_put(&table->by_symbol, key, (uint32_t)table->symbols.len - 1);
}

int code_search(struct function_table *table, const struct process *process,
                struct address_slot wanted, uint32_t *code)
{
    struct address_slot *home = &table->addresses[address_home(wanted.addr, wanted.version)];
    struct address_slot *slot = home;
    while (slot < home + ADDRESS_WAYS - 1 && slot->version &&
           (slot->addr != wanted.addr || slot->version != wanted.version))
        slot++;
    if (slot->addr != wanted.addr || slot->version != wanted.version) {
        TRY(code_resolve(table, process, wanted.addr, wanted.version == KERNEL_VERSION,
                         &wanted.code));
        *slot = wanted;
    }
    *code = slot->code;
    /* What is in use moves home, where code_at() finds it. */
    wanted = *slot;
    *slot = *home;
    *home = wanted;
    return 0;
}

int functions_retry(struct function_table *table, uint32_t **renamed)
{
    size_t count = table->profile->functions.len;
    size_t kept = 0;
    *renamed = NULL;
    vec_each(awaited, &table->awaited) {
        uint64_t start = awaited->location.start;
        TRY(symbolizer_retry(table->replay->symbolizer, &awaited->location));
        if (!awaited->location.name && awaited->location.start == start) {
            table->awaited.items[kept++] = *awaited;
            continue;
        }
        if (!*renamed) {
            if (!(*renamed = calloc(count, sizeof **renamed)))
                return -ENOMEM;
            for (size_t i = 0; i < count; i++)
                (*renamed)[i] = (uint32_t)i;
        }
        GUARD(arena_fini) struct arena arena = {0};
        bool in_kernel = table->profile->functions.items[awaited->function].in_kernel;
        TRY(intern(table, function_at(table, &awaited->location, in_kernel, &arena),
                   &(*renamed)[awaited->function]));
    }
    table->awaited.len = kept;
    if (*renamed)
        memset(table->addresses, 0, sizeof table->addresses);
    return *renamed != NULL;
}
