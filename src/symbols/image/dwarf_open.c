#include "symbols/image/dwarf_open.h"

#include <signal.h>
#include <stdio.h>

#include "base/buf.h"

static __attribute__((noreturn)) void exit_out_of_memory(void)
{
    static char line[] = "tally: out of memory\n";
    buf_write(&(struct buf){line, sizeof line - 1}, STDERR_FILENO);
    _exit(EXIT_TALLY_FAILED);
}

static void on_crash(int number)
{
    if (errno == ENOMEM)
        exit_out_of_memory();
    raise(number);
}

/* libdw 0.188 uses its hash tables unchecked, so it crashes right after their allocation fails. */
static void catch_crash(int number)
{
    struct sigaction action;
    /* Any other handler is a sanitizer's. */
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND},
                  NULL);
}

void dwarf_keep_failure(const struct binary *binary)
{
    if (dwarf_errno())
        error_keep_file_failure(binary->failure, errno);
}

static bool holds_strings(const char *section)
{
    static const char *const names[] = {"debug_str", "debug_line_str", "debug_info", "debug_types"};
    array_each(name, names)
        if (strstr(section, *name))
            return true;
    return false;
}

/* libdw 0.188 hands out, and reads, a string that runs past the end of its section. */
static bool terminate(Elf_Data *data, struct arena *arena)
{
    if (!data || !data->d_size || !((char *)data->d_buf)[data->d_size - 1])
        return true;
    char *longer = arena_alloc(arena, data->d_size + 1, 1);
    if (longer)
        data->d_buf = memcpy(longer, data->d_buf, data->d_size);
    return longer;
}

static Elf_Data *load_section(const struct binary *binary, Elf_Scn *section, const char *name,
                              struct arena *arena)
{
    Elf_Data *data = binary_decompressed_data(binary, section);
    if (!holds_strings(name) || terminate(data, arena))
        return data;
    error_keep_file_failure(binary->failure, ENOMEM);
    return NULL;
}

const Elf_Data *dwarf_section(const struct binary *binary, const char *name, struct arena *arena)
{
    GElf_Shdr header;
    char older[32];
    snprintf(older, sizeof older, ".z%s", name + 1);
    Elf_Scn *section =
        binary_section(binary, name, &header) ?: binary_section(binary, older, &header);
    return section ? load_section(binary, section, name, arena) : NULL;
}

/* libdw would take a section that it cannot read or decompress for one that is absent. */
static bool load_sections(const struct binary *binary, struct arena *arena)
{
    size_t names = 0;
    elf_getshdrstrndx(binary->elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? binary_string(binary, names, header.sh_name) : NULL;
        if (name && strstr(name, "debug_"))
            load_section(binary, section, name, arena);
    }
    return !*binary->failure;
}

Dwarf *dwarf_open(const struct binary *binary, struct arena *arena)
{
    if (!load_sections(binary, arena))
        return NULL;
    catch_crash(SIGSEGV);
    catch_crash(SIGABRT);
    errno = 0;
    Dwarf *dwarf = dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL);
    if (dwarf)
        dwarf_new_oom_handler(dwarf, exit_out_of_memory);
    /* It succeeds even without its table of type units. */
    error_keep_file_failure(binary->failure, errno);
    return dwarf;
}
