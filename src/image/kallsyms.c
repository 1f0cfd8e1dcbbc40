#include "image/kallsyms.h"

enum {
    READ_BYTES = 16384
};

static void file_close(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* "ffffffff81000000 T _text", perhaps with a tab and "[module]" after it. */
static bool next_symbol(FILE *file, char *line, int size, struct symbol *symbol, char *type)
{
    while (fgets_unlocked(line, size, file)) {
        uint64_t addr = 0;
        char *rest = line;
        for (; *rest > ' '; rest++) /* strtoull() would take as long as all the rest */
            addr = addr << 4 | (uint64_t)((*rest & 15) + 9 * (*rest >> 6));
        *symbol = (struct symbol){.start = addr, .name = rest + 3};
        if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
            continue;
        *type = rest[1];
        rest[3 + strcspn(rest + 3, "\t\n")] = '\0';
        return true;
    }
    return false;
}

uint64_t kallsyms_text_start(char name[8])
{
    GUARD(file_close) FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024];
    struct symbol symbol;
    char type;
    while (file && next_symbol(file, line, sizeof line, &symbol, &type)) {
        if (streq(symbol.name, "_text") || streq(symbol.name, "_stext")) {
            snprintf(name, 8, "%.7s", symbol.name);
            return symbol.start;
        }
    }
    return 0;
}

int kallsyms_read_more(struct kallsyms *list, struct symtab *table, struct arena *arena)
{
    /* stdio would take the file's word that 1 KB is a good size to read. */
    if (!list->file && (list->file = fopen("/proc/kallsyms", "re")))
        setvbuf(list->file, arena_alloc(arena, READ_BYTES, 1), _IOFBF, READ_BYTES);
    char line[1024];
    struct symbol symbol;
    char type;
    /* The kernel formats each line as it is read, which takes tens of milliseconds in all. */
    bool paused = false;
    while (!paused && list->file && next_symbol(list->file, line, sizeof line, &symbol, &type)) {
        paused = streq(symbol.name, "_etext");
        if (symbol.start && strchr("tTwW", type) && !after_prefix(symbol.name, "__pfx_")) {
            symbol.name = arena_strdup(arena, symbol.name);
            symbol.rank = 1 + (uint32_t)(symbol.name[0] != '_') + 2 * (uint32_t)(type == 'T');
            TRY(vec_push(&table->symbols, symbol));
        }
    }
    if (!paused)
        kallsyms_close(list);
    symtab_sort(table);
    return 0;
}

void kallsyms_close(struct kallsyms *list)
{
    file_close(&list->file);
    *list = (struct kallsyms){.ended = true};
}
