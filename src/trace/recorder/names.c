/* Putting the names of sampled code into the recording, so that it reads anywhere and at any time.
 */
#include "base/bounds.h"
#include "symbols/image/binary.h"
#include "symbols/image/jit.h"
#include "trace/recorder/recorder.h"
#include "trace/sources/existing.h"

enum {
    SECTION_BYTES = 32768,
};

static void end_section(struct recorder *recorder)
{
    if (recorder->names.len)
        write_section(recorder->writer, SECTION_NAMES, 0, recorder->names.data,
                      recorder->names.len);
    buf_clear(&recorder->names);
}

/* False if the image has no name for it. */
static bool store(struct recorder *recorder, const struct image *image, uint64_t at)
{
    struct symbol *symbol = symtab_find(&image->names, at);
    if (!symbol || symbol->stored)
        return symbol != NULL;
    symbol->stored = true;
    struct buf *out = &recorder->names;
    put_u64(out, image->key);
    put_u64(out, symbol->start);
    put_u32(out, symbol_size(symbol));
    if (symbol->name)
        buf_add(out, symbol->name, strnlen(symbol->name, LIMIT_STORED_NAME));
    buf_putc(out, '\0');
    if (out->len > SECTION_BYTES)
        end_section(recorder);
    return true;
}

static int note_kernel(struct recorder *recorder, uint64_t addr)
{
    if (!recorder->kernel_announced) {
        recorder->kernel_announced = true;
        TRY(existing_kernel(recorder_apply, recorder));
    }
    return vec_push(&recorder->kernel_addresses, addr);
}

static int note_user(struct recorder *recorder, const struct process *process, uint64_t addr)
{
    const struct mapping *mapping = process_find(process, addr);
    if (!mapping)
        return 0;
    struct image *image = mapping->image;
    if (image->kind == IMAGE_FILE && !image->binary && !image->missed) {
        image->missed = true;
        notes_add(recorder->notes, "%s could not be read while it ran, so its code has no names%s",
                  image->identity.path,
                  binary_is_excessive(image->identity.path) ? ": " BINARY_EXCESSIVE : "");
    }
    TRY(binary_load_names(image, &recorder->images.arena));
    if (store(recorder, image, mapping_offset(mapping, addr)) || !image->jit ||
        image->jit->unnamed.len >= LIMIT_JIT_UNNAMED)
        return 0;
    return vec_push(&image->jit->unnamed, addr);
}

void names_note(struct recorder *recorder, const struct thread *thread, const uint64_t *chain,
                size_t len)
{
    uint64_t context = 0;
    for (size_t i = 0; i < len; i++) {
        uint64_t addr = chain[i];
        if (addr >= (uint64_t)PERF_CONTEXT_MAX) {
            context = addr;
            continue;
        }
        bool in_kernel = context == (uint64_t)PERF_CONTEXT_KERNEL;
        struct name_slot seen = {addr, in_kernel ? 0 : thread->process->version};
        struct name_slot *slot =
            &recorder->named[(hash_word(addr + seen.version) >> 32) % NAME_SLOTS];
        if ((slot->addr == addr && slot->version == seen.version) ||
            (!in_kernel && context != (uint64_t)PERF_CONTEXT_USER))
            continue;
        *slot = seen;
        int rc =
            in_kernel ? note_kernel(recorder, addr) : note_user(recorder, thread->process, addr);
        recorder_check(recorder, rc);
    }
}

static int name_kernel(struct recorder *recorder)
{
    struct image *kernel = recorder->kernel_addresses.len ? image_kernel(&recorder->images) : NULL;
    for (size_t i = 0; kernel && i < recorder->kernel_addresses.len; i++) {
        uint64_t addr = recorder->kernel_addresses.items[i];
        /* The modules and BPF programs are at the end of the list, and seldom needed. */
        while (!store(recorder, kernel, addr) && !recorder->kallsyms.ended)
            TRY(kallsyms_read_more(&recorder->kallsyms, &kernel->names, &recorder->images.arena));
    }
    if (kernel && !kernel->names.symbols.len)
        notes_add(recorder->notes,
                  "kernel.kptr_restrict hides the kernel's names; 'tally doctor' gives the fix");
    recorder->kernel_addresses.len = 0;
    return 0;
}

/* A runtime may name its code after it has run, so what has no name is tried again. */
static int name_generated(struct recorder *recorder, struct image *image, bool last)
{
    struct jit *jit = image->jit;
    const struct thread *leader = thread_get(&recorder->processes, image->pid, image->pid);
    last |= leader && !leader->process->threads;
    if (jit->unnamed.len || (last && image->names.symbols.len))
        TRY(jit_refresh(image, &recorder->images.arena));
    size_t kept = 0;
    vec_each(addr, &jit->unnamed)
        if (!store(recorder, image, *addr))
            jit->unnamed.items[kept++] = *addr;
    jit->unnamed.len = kept;
    if (last && kept && !image->names.symbols.len)
        notes_add(recorder->notes, JIT_UNNAMED_NOTE, jit->comm, jit_advice(jit));
    if (jit->reused)
        notes_add(recorder->notes, JIT_REUSED_NOTE, jit->comm);
    if (last) {
        jit_close(jit);
        image->jit = NULL;
        vec_fini(&image->names.symbols);
    }
    return 0;
}

void names_flush(struct recorder *recorder, bool last)
{
    int rc = name_kernel(recorder);
    vec_each(image, &recorder->images.images)
        if (rc == 0 && (*image)->jit)
            rc = name_generated(recorder, *image, last);
    recorder_check(recorder, rc);
    end_section(recorder);
}
