#include "trace/recorder/symbol_store.h"

#include "base/bounds.h"
#include "base/scratch.h"
#include "stacks/native/function_end.h"
#include "symbols/image/binary.h"
#include "symbols/process/variable.h"

enum {
    SECTION_BYTES = 32768,
    MOST_UNREAD_PATHS = 10000, /* that are counted */
};

int symbol_store_init(struct symbol_store *store, struct writer *writer,
                      struct recorded_tasks *tasks, struct notes *notes)
{
    *store =
        (struct symbol_store){writer, tasks, notes, calloc(SEEN_ADDRESS_SLOTS, sizeof *store->seen),
                              .jit = {writer, tasks, notes}};
    return store->seen ? 0 : -ENOMEM;
}

void symbol_store_fini(struct symbol_store *store)
{
    kernel_lookup_fini(&store->lookup);
    kallsyms_close(&store->kallsyms);
    free(store->seen);
    jit_store_fini(&store->jit);
    array_each(unread, store->unread)
        map_fini(&unread->paths);
    vec_fini(&store->kernel_addresses);
    buf_fini(&store->section);
}

void symbol_store_begin_part(struct symbol_store *store)
{
    store->writer->part++;
    memset(store->seen, 0, SEEN_ADDRESS_SLOTS * sizeof *store->seen);
    store->jit.began = false;
}

static void end_section(struct symbol_store *store)
{
    if (store->section.len)
        write_section(store->writer, SECTION_NAMES, 0, store->section.data, store->section.len);
    buf_clear(&store->section);
}

static void write_once(struct symbol_store *store, uint64_t key, uint64_t start,
                       struct symbol *symbol)
{
    if (symbol->stored_in == store->writer->part)
        return;
    symbol->stored_in = store->writer->part;
    struct buf *out = &store->section;
    put_u64(out, key);
    put_u64(out, start);
    put_u32(out, symbol_size(symbol));
    if (symbol->name)
        buf_add(out, symbol->name, strnlen(symbol->name, LIMIT_STORED_NAME));
    buf_putc(out, '\0');
    if (out->len > SECTION_BYTES)
        end_section(store);
}

/* False if the image has no name for it. */
static bool write_symbol(struct symbol_store *store, struct image *image, uint64_t at)
{
    struct symbol *symbol = function_at(image, at);
    if (symbol)
        write_once(store, image->key, symbol->start, symbol);
    return symbol != NULL;
}

int symbol_store_add_variable(struct symbol_store *store, const struct process *process,
                              uint64_t addr)
{
    const struct mapping *near[2];
    address_space_around(process->space, addr, near);
    array_each(code, near) {
        struct symbol *variable = NULL;
        uint64_t within = 0;
        TRY(*code ? variable_find(*code, addr, &variable, &within) : 0);
        if (variable)
            write_once(store, variable_key((*code)->image), variable_offset(*code, addr) - within,
                       variable);
    }
    return 0;
}

static int add_unread(struct symbol_store *store, struct image *image)
{
    if (image->noted)
        return 0;
    image->noted = true;
    struct image_table *images = &store->tasks->images;
    const char *path = image->identity.path;
    struct unread_files *unread = &store->unread[binary_is_excessive(path, &images->failure)];
    size_t count = unread->paths.len;
    if (count == MOST_UNREAD_PATHS || map_get(&unread->paths, hash_text(path)) != MAP_NONE)
        return 0;
    if (count < UNREAD_PATHS_SHOWN)
        unread->shown[count] = arena_strdup(&images->arena, path);
    return map_put(&unread->paths, hash_text(path), 0);
}

static void note_unread(struct notes *notes, struct unread_files *unread, const char *reason)
{
    size_t count = unread->paths.len;
    if (!count || unread->noted)
        return;
    unread->noted = true;
    SCRATCH_BUF(text, notes->arena.failed);
    for (size_t i = 0; i < min_u64(count, UNREAD_PATHS_SHOWN); i++)
        buf_join(&text, ", ", unread->shown[i]);
    if (count > UNREAD_PATHS_SHOWN)
        buf_printf(&text, " and %s%zu more", count == MOST_UNREAD_PATHS ? "at least " : "",
                   count - UNREAD_PATHS_SHOWN);
    notes_add(notes, "%s could not be read while %s ran, so %s code has no names%s",
              buf_text(&text), count == 1 ? "it" : "they", count == 1 ? "its" : "their", reason);
}

static int add_user(struct symbol_store *store, const struct process *process, uint64_t addr)
{
    const struct mapping *mapping = process_find(process, addr);
    if (!mapping)
        return 0;
    struct image *image = mapping->image;
    if (image->kind == IMAGE_JIT)
        return jit_store_add(&store->jit, process, image, addr);
    if (!image->binary)
        return image->kind == IMAGE_FILE ? add_unread(store, image) : 0;
    /* A 32-bit process has another vDSO than the one that goes by this name. */
    if (image->kind == IMAGE_VDSO && addr <= UINT32_MAX)
        return 0;
    TRY(binary_load_names(image));
    write_symbol(store, image, mapping_offset(mapping, addr));
    return 0;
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
    if (kernel)
        TRY(kernel_lookup_add(&store->lookup, store->kernel_addresses.items,
                              store->kernel_addresses.len, &kernel->names,
                              &store->tasks->images.arena));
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

int symbol_store_name_kernel(struct symbol_store *store, uint64_t addr, const char **name)
{
    struct image_table *images = &store->tasks->images;
    struct image *kernel = image_kernel(images);
    if (!kernel)
        return -ENOMEM;
    TRY(kernel_lookup_add(&store->lookup, &addr, 1, &kernel->names, &images->arena));
    const struct symbol *symbol;
    while (!(symbol = function_at(kernel, addr)) && !store->kallsyms.ended)
        TRY(kallsyms_read_more(&store->kallsyms, &kernel->names, &images->arena));
    *name = symbol && symbol->name ? symbol->name : "";
    return 0;
}

int symbol_store_flush(struct symbol_store *store, uint64_t now, bool is_last)
{
    int rc = store->failure ?: add_kernel(store);
    end_section(store);
    /* A live view cannot wait for the end. */
    if (is_last || store->jit.ends_file || store->writer->stream) {
        note_unread(store->notes, &store->unread[0], "");
        note_unread(store->notes, &store->unread[1], ": " BINARY_EXCESSIVE);
    }
    rc = rc ?: tasks_sweep(store->tasks);
    /* An address of generated code may have another name by its next sample. */
    if (store->jit.sampled)
        memset(store->seen, 0, SEEN_ADDRESS_SLOTS * sizeof *store->seen);
    rc = rc ?: jit_store_flush(&store->jit, now, is_last);
    return store->section.failed ? -ENOMEM : rc;
}
