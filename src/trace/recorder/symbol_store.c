#include "trace/recorder/symbol_store.h"

#include "base/bounds.h"
#include "symbols/image/binary.h"
#include "symbols/image/jit.h"

enum {
    SECTION_BYTES = 32768,
};

int symbol_store_init(struct symbol_store *store, struct writer *writer,
                      struct recorded_tasks *tasks, struct notes *notes)
{
    *store = (struct symbol_store){writer, tasks, notes,
                                   calloc(SEEN_ADDRESS_SLOTS, sizeof *store->seen)};
    return store->seen ? 0 : -ENOMEM;
}

void symbol_store_fini(struct symbol_store *store)
{
    kallsyms_close(&store->kallsyms);
    free(store->seen);
    vec_fini(&store->reported);
    vec_fini(&store->kernel_addresses);
    buf_fini(&store->section);
}

static void end_section(struct symbol_store *store)
{
    if (store->section.len)
        write_section(store->writer, SECTION_NAMES, 0, store->section.data, store->section.len);
    buf_clear(&store->section);
}

/* False if the image has no name for it. */
static bool write_symbol(struct symbol_store *store, const struct image *image, uint64_t at)
{
    struct symbol *symbol = symtab_find(&image->names, at);
    if (!symbol || symbol->stored)
        return symbol != NULL;
    symbol->stored = true;
    struct buf *out = &store->section;
    put_u64(out, image->key);
    put_u64(out, symbol->start);
    put_u32(out, symbol_size(symbol));
    if (symbol->name)
        buf_add(out, symbol->name, strnlen(symbol->name, LIMIT_STORED_NAME));
    buf_putc(out, '\0');
    if (out->len > SECTION_BYTES)
        end_section(store);
    return true;
}

static int add_user(struct symbol_store *store, const struct process *process, uint64_t addr)
{
    const struct mapping *mapping = process_find(process, addr);
    if (!mapping)
        return 0;
    struct image *image = mapping->image;
    bool *reported = vec_reach(&store->reported, image->index);
    if (!reported)
        return -ENOMEM;
    if (image->kind == IMAGE_FILE && !image->binary && !*reported) {
        *reported = true;
        notes_add(store->notes, "%s could not be read while it ran, so its code has no names%s",
                  image->identity.path,
                  binary_is_excessive(image->identity.path, &store->tasks->images.failure)
                      ? ": " BINARY_EXCESSIVE
                      : "");
    }
    TRY(binary_load_names(image, &store->tasks->images.arena));
    if (write_symbol(store, image, mapping_offset(mapping, addr)) || !image->jit ||
        image->jit->unnamed.len >= LIMIT_JIT_UNNAMED)
        return 0;
    return vec_push(&image->jit->unnamed, addr);
}

int symbol_store_add_unseen(struct symbol_store *store, const struct process *process,
                            const struct stack_frame *frame)
{
    return frame->kind == FRAME_KERNEL ? vec_push(&store->kernel_addresses, frame->addr)
                                       : add_user(store, process, frame->addr);
}

static int add_kernel(struct symbol_store *store)
{
    struct image *kernel = store->kernel_addresses.len ? image_kernel(&store->tasks->images) : NULL;
    if (store->kernel_addresses.len && !kernel)
        return -ENOMEM;
    for (size_t i = 0; kernel && i < store->kernel_addresses.len; i++) {
        uint64_t addr = store->kernel_addresses.items[i];
        /* The modules and BPF programs are at the end of the list, and seldom needed. */
        while (!write_symbol(store, kernel, addr) && !store->kallsyms.ended)
            TRY(kallsyms_read_more(&store->kallsyms, &kernel->names, &store->tasks->images.arena));
    }
    if (kernel && !kernel->names.symbols.len)
        notes_add(store->notes,
                  "kernel.kptr_restrict hides the kernel's names; 'tally doctor' gives the fix");
    store->kernel_addresses.len = 0;
    return 0;
}

/* A runtime may name its code after it has run, so unnamed addresses are tried again. */
static int add_jit(struct symbol_store *store, struct image *image, bool last)
{
    struct jit *jit = image->jit;
    const struct thread *leader = thread_get(&store->tasks->processes, image->pid, image->pid);
    if (!leader)
        return -ENOMEM;
    last |= !leader->process->threads;
    if (jit->unnamed.len || (last && image->names.symbols.len))
        TRY(jit_refresh(image, &store->tasks->images.arena));
    size_t kept = 0;
    vec_each(addr, &jit->unnamed)
        if (!write_symbol(store, image, *addr))
            jit->unnamed.items[kept++] = *addr;
    jit->unnamed.len = kept;
    if (last && kept && !image->names.symbols.len)
        notes_add(store->notes, JIT_UNNAMED_NOTE, jit->comm, jit_advice(jit));
    if (jit->reused)
        notes_add(store->notes, JIT_REUSED_NOTE, jit->comm);
    if (last) {
        jit_close(jit);
        image->jit = NULL;
        vec_fini(&image->names.symbols);
    }
    return 0;
}

int symbol_store_flush(struct symbol_store *store, bool is_last)
{
    int rc = add_kernel(store);
    vec_each(image, &store->tasks->images.images)
        if (rc == 0 && (*image)->jit)
            rc = add_jit(store, *image, is_last);
    end_section(store);
    return store->section.failed ? -ENOMEM : rc;
}
