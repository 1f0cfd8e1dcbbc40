/* Runs objdump on a function's bytes, and reads its listing. */
#include <elf.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/buf.h"
#include "base/text.h"
#include "symbols/disassembly/disassembly.h"
#include "sys/file.h"

struct architecture {
    unsigned machine;
    const char *name, *bfd_name, *program, *package;
};

static const struct architecture architectures[] = {
    {EM_X86_64, "x86-64", "i386:x86-64", "x86_64-linux-gnu-objdump", "binutils-x86-64-linux-gnu"},
    {EM_386, "i386", "i386", "x86_64-linux-gnu-objdump", "binutils-x86-64-linux-gnu"},
    {EM_AARCH64, "arm64", "aarch64", "aarch64-linux-gnu-objdump", "binutils-aarch64-linux-gnu"},
};

/* The child must not inherit the signals that the browser and the recorder block. */
static int spawn(char *const *argv, int input, int output, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int code = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    code = code ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    code = code ?: posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    code = code ?: posix_spawnp(pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -code;
}

/* Returns 0 with all that the program wrote, 1 if it also failed, or a negative errno. */
static int run(const char *program, const struct architecture *architecture,
               const struct machine_code *code, struct buf *listing)
{
    GUARD(fd_close) int input = memfd_create("code", MFD_CLOEXEC);
    GUARD(fd_close) int output = input < 0 ? -1 : memfd_create("listing", MFD_CLOEXEC);
    if (output < 0)
        return error_negate(errno);
    TRY(buf_write(&(struct buf){(char *)code->bytes, code->size}, input));
    char origin[48];
    snprintf(origin, sizeof origin, "--adjust-vma=0x%" PRIx64, code->address);
    const char *argv[] = {program,
                          "-Dzw",
                          "--no-show-raw-insn",
                          "-bbinary",
                          "-EL",
                          "-m",
                          architecture->bfd_name,
                          origin,
                          "/proc/self/fd/0",
                          NULL};
    pid_t pid = 0;
    TRY(spawn((char *const *)argv, input, output, &pid));
    /* If SIGCHLD is ignored there is no status, and the listing alone decides. */
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 && errno != ECHILD)
        return error_negate(errno);
    buf_clear(listing);
    for (;;) {
        char bytes[65536];
        ssize_t got = TEMP_FAILURE_RETRY(pread(output, bytes, sizeof bytes, (off_t)listing->len));
        if (got <= 0)
            return got < 0 ? error_negate(errno) : status != 0;
        buf_add(listing, bytes, (size_t)got);
        if (listing->failed)
            return -ENOMEM;
    }
}

/* A word of its own such as "0x1139". Constants have a $ or a # before them. */
static void find_target(struct decoded_instruction *instruction)
{
    const char *text = instruction->text;
    const char *word = strrchr(text, ' ');
    instruction->has_target =
        word && after_prefix(word, " 0x") && text_to_u64(word + 1, &instruction->target);
}

/* arm64's comments only repeat a constant or a condition, and its operands follow a tab. */
static const char *tidy(char *text, struct arena *arena)
{
    enum {
        MNEMONIC_COLUMNS = 6
    };
    size_t len = (size_t)((strstr(text, "//") ?: text + strlen(text)) - text);
    while (len && text_is_space(text[len - 1]))
        len--;
    text[len] = '\0';
    char *tab = strchr(text, '\t');
    if (!tab)
        return arena_strdup(arena, text);
    *tab = '\0';
    return arena_printf(arena, "%-*s %s", MNEMONIC_COLUMNS, text, tab + 1);
}

/* An instruction's line is such as "  1139:\timul %edi,%eax". */
static int parse(char *listing, const struct machine_code *code, struct arena *arena,
                 instruction_vec *instructions)
{
    for (char *line; (line = strsep(&listing, "\n"));) {
        char *rest;
        uint64_t address = strtoull(line, &rest, 16);
        bool is_in_order = instructions->len ? address > vec_last(instructions)->address
                                             : address == code->address;
        if (rest == line || !after_prefix(rest, ":\t") || !is_in_order ||
            address - code->address >= code->size)
            continue;
        struct decoded_instruction instruction = {address, tidy(rest + 2, arena),
                                                  .jumps_to = NO_INSTRUCTION};
        find_target(&instruction);
        instruction_classify(&instruction, code->machine);
        TRY(vec_push(instructions, instruction));
    }
    return arena->failed ? -ENOMEM : 0;
}

static void link_jumps(instruction_vec *instructions)
{
    vec_each(jump, instructions) {
        if (!jump->has_target || jump->is_indirect ||
            (jump->flow != FLOW_JUMP && jump->flow != FLOW_BRANCH))
            continue;
        size_t count = vec_count_up_to(instructions, address, jump->target);
        if (count && instructions->items[count - 1].address == jump->target)
            jump->jumps_to = (uint32_t)count - 1;
    }
}

static int explain_failure(const struct architecture *architecture, const char *program, int rc,
                           const char *listing, struct tally_error *err)
{
    TRY(error_if_shortage(err, rc));
    const char *complaint = strstr(listing, "objdump: ") ?: listing;
    if (rc < 0)
        error_write(err, -rc, "disassembly needs GNU objdump, and %.200s cannot be run: %s",
                    program, strerror(-rc));
    else
        error_write(err, ENOTSUP, "%.200s cannot disassemble %s: %.*s", program, architecture->name,
                    (int)min_u64(strcspn(complaint, "\n"), 200),
                    *complaint ? complaint : "it wrote nothing");
    error_hint(err, "install binutils for %s (Debian's %s), or give --objdump PROGRAM",
               architecture->name, architecture->package);
    return rc < 0 ? rc : -ENOTSUP;
}

int disassemble(const struct machine_code *code, const char *objdump, struct arena *arena,
                instruction_vec *instructions, struct tally_error *err)
{
    const struct architecture *architecture = NULL;
    array_each(known, architectures)
        if (known->machine == code->machine)
            architecture = known;
    if (!architecture)
        return error_set(err, ENOTSUP, "its code is for ELF machine %u, not for x86 or arm64",
                         code->machine);
    GUARD(buf_fini) struct buf listing = {0};
    const char *program = objdump ?: architecture->program;
    int rc = run(program, architecture, code, &listing);
    if (!objdump && (rc == -ENOENT || rc == -EACCES))
        rc = run(program = "objdump", architecture, code, &listing);
    if (rc == 0 && listing.len && parse(listing.data, code, arena, instructions) < 0)
        return error_oom(err);
    if (rc || !instructions->len)
        return explain_failure(architecture, program, rc,
                               rc ? buf_text(&listing) : "it listed no instructions", err);
    link_jumps(instructions);
    return 0;
}
