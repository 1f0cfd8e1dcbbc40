#include "program.h"

#include <dwarf.h>
#include <elf.h>

#include "stacks/native/arch.h"

#define SECTION_NAMES "\0.eh_frame\0.shstrtab"

static void add_u32(struct buf *out, size_t value)
{
    buf_add(out, (const char *)&(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void add_function(size_t index, struct cursor instructions, struct buf *out)
{
    static const uint8_t common[] = {
        1, 0x78, ARCH_RA, 1, DW_EH_PE_udata4, DW_CFA_def_cfa, ARCH_SP, 8, DW_CFA_offset | ARCH_RA,
        1,
    };
    const char *augmentation = index == PROGRAM_FUNCTIONS - 1 ? "zRS" : "zR";
    size_t start = out->len;
    add_u32(out, 4 + 1 + strlen(augmentation) + 1 + sizeof common);
    add_u32(out, 0);
    buf_putc(out, 1);
    buf_add(out, augmentation, strlen(augmentation) + 1);
    buf_add(out, (const char *)common, sizeof common);

    add_u32(out, 13 + instructions.left);
    add_u32(out, out->len - start);
    add_u32(out, PROGRAM_CODE + index * PROGRAM_FUNCTION_BYTES);
    add_u32(out, PROGRAM_FUNCTION_BYTES);
    buf_putc(out, 0);
    buf_add(out, instructions.at, instructions.left);
}

void program_make(const struct cursor instructions[PROGRAM_FUNCTIONS], struct buf *out)
{
    struct head {
        Elf64_Ehdr file;
        Elf64_Phdr segment;
        Elf64_Shdr sections[3];
        char names[sizeof SECTION_NAMES];
    };
    GUARD(buf_fini) struct buf table = {0};
    for (size_t i = 0; i < PROGRAM_FUNCTIONS; i++)
        add_function(i, instructions[i], &table);
    add_u32(&table, 0);
    const struct head head = {
        {
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_type = ET_DYN,
            .e_machine = ARCH_HAS_LINK_REGISTER ? EM_AARCH64 : EM_X86_64,
            .e_version = EV_CURRENT,
            .e_phoff = offsetof(struct head, segment),
            .e_shoff = offsetof(struct head, sections),
            .e_ehsize = sizeof head.file,
            .e_phentsize = sizeof head.segment,
            .e_phnum = 1,
            .e_shentsize = sizeof *head.sections,
            .e_shnum = ARRAY_LEN(head.sections),
            .e_shstrndx = 2,
        },
        {PT_LOAD, PF_R | PF_X, .p_filesz = PROGRAM_BYTES, .p_memsz = PROGRAM_BYTES},
        {
            [1] = {1, SHT_PROGBITS, SHF_ALLOC, PROGRAM_BYTES, PROGRAM_BYTES, table.len},
            [2] = {11, SHT_STRTAB, .sh_offset = offsetof(struct head, names),
                   .sh_size = sizeof head.names},
        },
        SECTION_NAMES,
    };
    buf_add(out, (const char *)&head, sizeof head);
    buf_repeat(out, '\0', PROGRAM_BYTES - sizeof head);
    buf_add(out, table.data, table.len);
}
