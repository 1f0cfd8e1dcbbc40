#include "symbols/image/kallsyms.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/error.h"
#include "sys/foreign.h"

enum {
    READ_BYTES = 16384
};

void kallsyms_use(struct kallsyms *list, int fd, struct arena *arena)
{
    *list = (struct kallsyms){fd < 0 ? NULL : fdopen(fd, "r")};
    if (!list->file) {
        error_keep_file_failure(&list->failure, errno);
        fd_close(&fd);
    } else if (arena) { /* stdio would read 1 KB at a time, the block size of procfs */
        setvbuf(list->file, arena_alloc(arena, READ_BYTES, 1), _IOFBF, READ_BYTES);
    }
}

/* "ffffffff81000000 T _text", perhaps with a tab and "[module]" after it. */
bool kallsyms_next(struct kallsyms *list, struct kallsyms_line *line)
{
    while (list->file && fgets_unlocked(line->text, sizeof line->text, list->file)) {
        uint64_t addr = 0;
        char *rest = line->text;
        for (; *rest > ' '; rest++) /* strtoull() would take as long as all the rest */
            addr = addr << 4 | (uint64_t)((*rest & 15) + 9 * (*rest >> 6));
        if (rest[0] != ' ' || !rest[1] || rest[2] != ' ')
            continue;
        line->addr = addr;
        line->type = rest[1];
        line->is_code = (rest[1] | ' ') == 't' || (rest[1] | ' ') == 'w';
        line->name = kallsyms_function_name(rest + 3);
        *strchrnul(rest + 3, '\n') = '\0';
        rest = strchrnul(rest + 3, '\t');
        line->module = *rest ? rest + 1 : NULL;
        *rest = '\0';
        return true;
    }
    if (list->file && ferror(list->file))
        error_keep_file_failure(&list->failure, errno);
    return false;
}

int kallsyms_text_start(uint64_t *start, char name[8])
{
    *start = 0;
    GUARD(kallsyms_close) struct kallsyms list;
    kallsyms_use(&list, open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC), NULL);
    for (struct kallsyms_line line; kallsyms_next(&list, &line);) {
        if (streq(line.name, "_text") || streq(line.name, "_stext")) {
            snprintf(name, 8, "%.7s", line.name);
            *start = line.addr;
            break;
        }
    }
    return -list.failure;
}

/* A system call without arguments is one function for 32-bit and 64-bit callers. */
static uint32_t rank_of(const struct kallsyms_line *line)
{
    if (after_prefix(line->name, "__ia32_"))
        return 1;
    return 2 + (uint32_t)(line->name[0] != '_') + 2 * (uint32_t)(line->type == 'T');
}

int kallsyms_read_more(struct kallsyms *list, struct symtab *table, struct arena *arena)
{
    if (!list->file)
        kallsyms_use(list, open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC), arena);
    /* The kernel formats each line as it is read, which takes tens of milliseconds in all. */
    bool paused = false;
    for (struct kallsyms_line line; !paused && kallsyms_next(list, &line);) {
        paused = streq(line.name, "_etext");
        if (line.addr && line.is_code)
            TRY(vec_push(&table->symbols, (struct symbol){line.addr, arena_strdup(arena, line.name),
                                                          0, rank_of(&line)}));
    }
    if (!paused)
        kallsyms_close(list);
    symtab_sort(table);
    return arena->failed ? -ENOMEM : -list->failure;
}

void kallsyms_close(struct kallsyms *list)
{
    if (list->file)
        fclose(list->file);
    *list = (struct kallsyms){.ended = true, .failure = list->failure};
}

int kernel_build_id(const char *notes_path, uint8_t id[BUILD_ID_BYTES], uint8_t *size)
{
    char bytes[LIMIT_SYSFS_FILE];
    struct stat info;
    GUARD(fd_close) int fd = open_regular(notes_path, &info);
    ssize_t got = fd < 0 ? -1 : read(fd, bytes, sizeof bytes);
    *size = 0;
    if (got < 0)
        return error_is_shortage(errno) ? -errno : 0;
    for (struct cursor notes = {bytes, (size_t)got}; notes.left && !*size;) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof note);
        const char *name = cursor_take(&notes, (note.n_namesz + 3ULL) & ~3ULL);
        const char *value = cursor_take(&notes, (note.n_descsz + 3ULL) & ~3ULL);
        if (name && value && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            !memcmp(name, "GNU", 4)) {
            *size = (uint8_t)min_u64(note.n_descsz, BUILD_ID_BYTES);
            memcpy(id, value, *size);
        }
    }
    return 0;
}
