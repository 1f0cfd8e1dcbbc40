#include "symbols/image/kernel_lookup.h"

#include "symbols/image/kallsyms.h"
#include "symbols/image/kernel_query.h"

extern const struct embedded_bpf bpf_kernel_lookup;

void kernel_lookup_fini(struct kernel_lookup *lookup)
{
    loaded_bpf_fini(&lookup->bpf);
}

static int load(struct kernel_lookup *lookup)
{
    lookup->tried = true;
    char name[8];
    uint64_t start;
    TRY(kallsyms_text_start(&start, name));
    if (!start)
        return 0;
    return error_if_shortage(NULL,
                             loaded_bpf_init(&lookup->bpf, &bpf_kernel_lookup, NULL, 0, NULL));
}

static int ask(const struct kernel_lookup *lookup, struct kernel_query *query)
{
    return error_if_shortage(NULL,
                             loaded_bpf_call(&lookup->bpf, "tally_lookup", query, sizeof *query));
}

bool kernel_lookup_parse(char *text, uint64_t addr, struct symbol *symbol)
{
    char *at = strchr(text, '+');
    if (!at || at == text)
        return false;
    *at++ = '\0';
    uint64_t offset = strtoull(at, &at, 16);
    if (*at != '/')
        return false;
    uint64_t size = strtoull(at + 1, &at, 16);
    *symbol = (struct symbol){addr - offset, kallsyms_function_name(text), (uint32_t)size};
    return offset < size && size <= UINT32_MAX && offset <= addr;
}

/* A system call without arguments is one function for 32-bit and 64-bit callers. */
static int prefer_native_name(const struct kernel_lookup *lookup, struct symbol *symbol,
                              struct arena *arena)
{
    const char *call = after_prefix(symbol->name, "__ia32_");
    if (!call)
        return 0;
    struct kernel_query query = {0};
    snprintf(query.text, sizeof query.text, "__x64_%s", call);
    TRY(ask(lookup, &query));
    if (query.addr == symbol->start)
        symbol->name = arena_strdup(arena, query.text);
    return 0;
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

int kernel_lookup_add(struct kernel_lookup *lookup, uint64_t *addresses, size_t count,
                      struct symtab *table, struct arena *arena)
{
    if (count && !lookup->tried)
        TRY(load(lookup));
    if (!count || !lookup->bpf.object)
        return 0;
    qsort(addresses, count, sizeof *addresses, compare_addresses);
    size_t known = table->symbols.len;
    uint64_t named_below = 1;
    for (size_t i = 0; i < count; i++) {
        struct symtab sorted = {{table->symbols.items, known}};
        if (addresses[i] < named_below || symtab_find(&sorted, addresses[i]))
            continue;
        struct kernel_query query = {addresses[i]};
        TRY(ask(lookup, &query));
        struct symbol symbol;
        /* A text that fills the buffer may have lost its end. */
        if (strlen(query.text) + 1 == sizeof query.text ||
            !kernel_lookup_parse(query.text, addresses[i], &symbol))
            continue;
        named_below = symbol.start + symbol.size;
        symbol.name = arena_strdup(arena, symbol.name);
        TRY(prefer_native_name(lookup, &symbol, arena));
        TRY(vec_push(&table->symbols, symbol));
    }
    if (table->symbols.len > known)
        symtab_sort(table);
    return arena->failed ? -ENOMEM : 0;
}
