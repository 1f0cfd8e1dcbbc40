/*
 * The names of the recorded kernel, its modules and its BPF programs. Each boot loads them at other
 * addresses, so each symbol table is relocated by the offset of one known symbol.
 */
#include <inttypes.h>

#include "base/text.h"
#include "sys/foreign.h"
#include "trace/perfdata/sideband.h"
#include "trace/symbolizer/internal.h"
#include "trace/symbolizer/kernel_list.h"

#define KERNEL_FIX "give --kallsyms FILE or --vmlinux FILE"

/* A module, or code that the kernel announced by name, such as a BPF program. */
struct kernel_module {
    struct image image; /* first, so that a mapping's image can be cast to it */
    const char *file;   /* "[xfs]" */
    const char *name;   /* of announced code */
    uint64_t start;
    bool tried, is_listed, reported;
    uint64_t shift; /* from a recorded address to the list's */
};

struct recorded_kernel {
    struct file_identity identity;
    const char *anchor;
    uint64_t anchor_addr, end; /* as recorded; 0 if they were hidden */

    struct process_table space; /* one process, whose mappings are the modules */
    VEC(struct kernel_module *) modules;

    bool names_searched, live_searched, vmlinux_searched;
    struct kernel_list saved; /* --kallsyms, or perf's copy */
    struct kernel_list live;
    struct kernel_list *list; /* the one with the kernel's own names, if any */
    struct image vmlinux;
    uint64_t vmlinux_shift;
    const char *why_not; /* the running kernel's names cannot be used */
};

void kernel_free(struct recorded_kernel *kernel)
{
    if (!kernel)
        return;
    vec_each(module, &kernel->modules)
        image_fini(&(*module)->image);
    vec_fini(&kernel->modules);
    image_fini(&kernel->vmlinux);
    kernel_list_close(&kernel->saved);
    kernel_list_close(&kernel->live);
    process_table_fini(&kernel->space);
    free(kernel);
}

static struct recorded_kernel *kernel_of(struct symbolizer *symbolizer)
{
    if (!symbolizer->kernel && (symbolizer->kernel = malloc(sizeof *symbolizer->kernel)))
        *symbolizer->kernel = (struct recorded_kernel){{KERNEL_PATH}, "_stext"};
    return symbolizer->kernel;
}

const struct file_identity *kernel_identity(const struct symbolizer *symbolizer)
{
    return symbolizer->kernel ? &symbolizer->kernel->identity : NULL;
}

static int add_module(struct symbolizer *symbolizer, struct kernel_module module, uint64_t size)
{
    struct kernel_module *kept = arena_copy(&symbolizer->arena, &module, sizeof module);
    TRY(kept ? vec_push(&symbolizer->kernel->modules, kept) : -ENOMEM);
    return process_map(&symbolizer->kernel->space, 0,
                       (struct mapping){module.start, module.start + size, 0, &kept->image});
}

static struct kernel_module *module_at(const struct recorded_kernel *kernel, uint64_t addr)
{
    const struct mapping *mapping =
        kernel->space.processes.len ? process_find(kernel->space.processes.items[0], addr) : NULL;
    return mapping ? (struct kernel_module *)mapping->image : NULL;
}

static int take_announced(struct symbolizer *symbolizer, struct cursor body)
{
    uint64_t addr = cursor_u64(&body);
    uint32_t size = cursor_u32(&body);
    uint32_t flags = cursor_u32(&body) >> 16;
    const char *name = cursor_text(&body);
    if (body.failed || flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
        return 0;
    name = arena_strdup(&symbolizer->arena, name);
    return add_module(symbolizer, (struct kernel_module){{.identity.path = name}, name, name, addr},
                      size);
}

/* "/lib/modules/6.1/dm-mod.ko.xz" is "[dm_mod]". */
static const char *module_file(const char *path, struct arena *arena)
{
    if (path[0] == '[')
        return path;
    const char *name = basename(path);
    char text[NAME_MAX];
    snprintf(text, sizeof text, "[%.*s]", (int)strcspn(name, "."), name);
    for (char *dash = text; (dash = strchr(dash, '-'));)
        *dash = '_';
    return arena_strdup(arena, text);
}

int kernel_take_record(struct symbolizer *symbolizer, const struct perf_event_header *record)
{
    struct recorded_kernel *kernel = kernel_of(symbolizer);
    struct sideband change;
    if (!kernel)
        return -ENOMEM;
    if (record->type == PERF_RECORD_KSYMBOL)
        return take_announced(symbolizer, record_body(record));
    if (sideband_decode(record, &change) <= 0 || change.is_data)
        return 0;
    const char *path = change.file.path = arena_strdup(&symbolizer->arena, change.file.path);
    const char *anchor = after_prefix(path, KERNEL_PATH);
    if (!anchor && (path[0] == '[' || path[0] == '/'))
        return add_module(symbolizer,
                          (struct kernel_module){{.identity = change.file},
                                                 module_file(path, &symbolizer->arena),
                                                 .start = change.start},
                          change.size);
    if (anchor && !kernel->names_searched) {
        kernel->identity = change.file;
        kernel->identity.path = KERNEL_PATH;
        kernel->anchor = *anchor ? anchor : kernel->anchor;
        kernel->anchor_addr = *anchor ? change.file_off : 0;
        kernel->end = change.start + change.size;
    }
    return 0;
}

/* Whether a file of ELF notes, as sysfs has for the kernel and each module, holds that id. */
static bool notes_have_id(struct symbolizer *symbolizer, const char *path,
                          const struct build_id *id)
{
    struct build_id found;
    error_keep_file_failure(failure_of(symbolizer),
                            -kernel_build_id(path, found.bytes, &found.size));
    return found.size && !memcmp(found.bytes, id->bytes, min_u64(found.size, id->size));
}

/* A recording that perf never finished records only where the kernel began and ended. */
static bool has_same_extent(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    struct kernel_list *live = &kernel->live;
    if (live->anchor_addr != kernel->anchor_addr)
        return false;
    error_keep_file_failure(failure_of(symbolizer), -kernel_list_finish(live));
    return (live->ends[0] == kernel->end || live->ends[1] == kernel->end);
}

/* Opens the running kernel's list, or returns why it cannot be used. */
static const char *try_live(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    struct build_id id = files_recorded_id(symbolizer, &kernel->identity);
    bool is_identified = id.size || *reader_feature_text(symbolizer->reader, FEATURE_OS_RELEASE);
    const char *other = "the recording is from another kernel than this; " KERNEL_FIX;
    if (is_identified && !(id.size ? notes_have_id(symbolizer, KERNEL_NOTES_PATH, &id)
                                   : files_same_system(symbolizer)))
        return other;
    if (!kernel->anchor_addr)
        return "the recording does not say where it was loaded; give --kallsyms FILE from the "
               "same boot";
    if (!kernel_list_open(&kernel->live, KALLSYMS_PATH, kernel->anchor, failure_of(symbolizer)))
        return KALLSYMS_PATH " hides them from this user; run as root, or " KERNEL_FIX;
    return is_identified || has_same_extent(symbolizer) ? NULL : other;
}

static bool open_live(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    if (!kernel->live_searched)
        kernel->why_not = try_live(symbolizer);
    kernel->live_searched = true;
    return !kernel->why_not;
}

static bool use_vmlinux(struct symbolizer *symbolizer, struct binary *binary,
                        const struct build_id *id)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    uint64_t anchor_addr;
    if (!binary || (id->size && !binary_has_build_id(binary, id->bytes, id->size)) ||
        !binary_symbol_vaddr(binary, kernel->anchor, &anchor_addr)) {
        binary_close(binary);
        return false;
    }
    binary->paths = &symbolizer->paths;
    binary->prefers_perf_aliases = !has_stored_symbols(symbolizer);
    binary_address_by_vaddr(binary);
    kernel->vmlinux = (struct image){IMAGE_FILE, kernel->identity, .binary = binary};
    kernel->vmlinux_shift = kernel->anchor_addr ? anchor_addr - kernel->anchor_addr : 0;
    return true;
}

static bool open_vmlinux(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    if (kernel->vmlinux_searched)
        return kernel->vmlinux.binary;
    kernel->vmlinux_searched = true;
    struct build_id id = files_recorded_id(symbolizer, &kernel->identity);
    const char *given = symbolizer->options->vmlinux;
    if (given && use_vmlinux(symbolizer, binary_open_path(given, failure_of(symbolizer)), &id))
        return true;
    if (given)
        notes_add(symbolizer->notes, "%s is not used: it is no vmlinux with symbols%s", given,
                  id.size ? " and the recorded build id" : "");
    if (!id.size || !kernel->anchor_addr)
        return false;
    static const char *const places[][2] = {{DEBUG_ROOT "/boot/vmlinux-", ""},
                                            {DEBUG_ROOT "/lib/modules/", "/vmlinux"},
                                            {"/lib/modules/", "/build/vmlinux"},
                                            {"/boot/vmlinux-", ""}};
    const char *release = reader_feature_text(symbolizer->reader, FEATURE_OS_RELEASE);
    struct path path;
    array_each(place, places) {
        path_printf(&path, "%s%s%s%s", symbolizer->paths.symfs, (*place)[0], release, (*place)[1]);
        if (use_vmlinux(symbolizer, binary_open_path(path.text, failure_of(symbolizer)), &id))
            return true;
    }
    return use_vmlinux(
        symbolizer, debug_file_by_id(&symbolizer->paths, id.bytes, id.size, failure_of(symbolizer)),
        &id);
}

/* perf's copy reads in a fraction of the time that the kernel takes to format its list. */
static bool open_copy(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    struct build_id id = files_recorded_id(symbolizer, &kernel->identity);
    struct build_id_text text;
    struct path path;
    path_printf(&path, "%s/" KERNEL_PATH "/%s/kallsyms", symbolizer->paths.cache,
                build_id_text(&text, id.bytes, id.size));
    return id.size && kernel->anchor_addr &&
           kernel_list_open(&kernel->saved, path.text, kernel->anchor, failure_of(symbolizer));
}

static int find_names(struct symbolizer *symbolizer)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    const char *given = symbolizer->options->kallsyms;
    kernel->names_searched = true;
    if (given && kernel_list_open(&kernel->saved, given, kernel->anchor, failure_of(symbolizer))) {
        kernel->list = &kernel->saved;
        /* It may be in any order. */
        return kernel_list_finish(kernel->list);
    }
    if (given)
        notes_add(symbolizer->notes, "%s is not used: it gives no address for %s; copy it as root",
                  given, kernel->anchor);
    if ((symbolizer->options->vmlinux && open_vmlinux(symbolizer)) ||
        has_stored_symbols(symbolizer))
        return 0;
    if (open_copy(symbolizer))
        kernel->list = &kernel->saved;
    else if (open_live(symbolizer))
        kernel->list = &kernel->live;
    else if (!open_vmlinux(symbolizer))
        notes_add(symbolizer->notes, "names are missing for the kernel: %s", kernel->why_not);
    if (kernel->list && symbolizer->kernel_can_wait)
        kernel_list_read_ahead(kernel->list);
    return 0;
}

static bool is_given(const struct symbolizer *symbolizer)
{
    return symbolizer->options->kallsyms && symbolizer->kernel->list == &symbolizer->kernel->saved;
}

static int name_own(struct symbolizer *symbolizer, struct code_location *location)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    struct kernel_list *list = kernel->list;
    if (!list) {
        TRY(binary_load_names(&kernel->vmlinux));
        name_location(location, &kernel->vmlinux.names, location->offset + kernel->vmlinux_shift);
        return 0;
    }
    uint64_t shift = kernel->anchor_addr ? list->anchor_addr - kernel->anchor_addr : 0;
    TRY(kernel_list_reach(list, location->offset + shift));
    if (!name_location(location, &list->own, location->offset + shift) && !shift &&
        is_given(symbolizer))
        name_location(location, &list->others, location->offset);
    return 0;
}

/* Where the module now is, from a line such as "xfs 2002944 1 - Live 0xffffffffc0a00000". */
static uint64_t loaded_at(struct symbolizer *symbolizer, const char *name)
{
    GUARD(buf_fini) struct buf modules = {0};
    struct path key;
    error_keep_file_failure(failure_of(symbolizer),
                            -file_read_all(AT_FDCWD, "/proc/modules", &modules));
    const char *line = file_field(buf_text(&modules), path_printf(&key, "%s ", name));
    const char *addr = line ? strstr(line, " 0x") : NULL;
    return addr ? strtoull(addr, NULL, 16) : 0;
}

static void find_module(struct symbolizer *symbolizer, struct kernel_module *module)
{
    const struct recorded_kernel *kernel = symbolizer->kernel;
    module->tried = true;
    if (is_given(symbolizer)) {
        module->is_listed =
            !kernel->anchor_addr || kernel->saved.anchor_addr == kernel->anchor_addr;
    } else if (open_live(symbolizer)) {
        char name[NAME_MAX];
        struct path notes;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(module->file + 1, "]/"), module->file + 1);
        path_printf(&notes, "/sys/module/%s/notes/.note.gnu.build-id", name);
        struct build_id id = files_recorded_id(symbolizer, &module->image.identity);
        uint64_t now = loaded_at(symbolizer, name);
        module->is_listed = now && (!id.size || notes_have_id(symbolizer, notes.text, &id));
        module->shift = now - module->start;
    }
    if (!module->is_listed && module->image.identity.path[0] == '/')
        files_open(symbolizer, &module->image);
}

static int name_in_module(struct symbolizer *symbolizer, struct kernel_module *module,
                          struct code_location *location)
{
    if (!module->tried)
        find_module(symbolizer, module);
    struct image *image = &module->image;
    uint64_t file_off;
    if (module->is_listed) {
        struct kernel_list *list =
            is_given(symbolizer) ? &symbolizer->kernel->saved : &symbolizer->kernel->live;
        TRY(kernel_list_finish(list));
        const struct symbol *symbol = symtab_find(&list->others, location->offset + module->shift);
        if (symbol && symbol->start >= module->start + module->shift)
            name_location(location, &list->others, location->offset + module->shift);
    } else if (image->binary) {
        TRY(binary_load_names(image));
        if (binary_to_offset(image->binary, location->offset - module->start, &file_off))
            name_location(location, &image->names, file_off);
    } else if (!module->reported) {
        module->reported = true;
        return vec_push(&symbolizer->missing_names[MISSING_MODULE], module->file);
    }
    return 0;
}

int kernel_locate(struct symbolizer *symbolizer, struct code_location *location)
{
    struct recorded_kernel *kernel = kernel_of(symbolizer);
    if (!kernel)
        return -ENOMEM;
    struct kernel_module *module = module_at(kernel, location->offset);
    if (module) {
        location->file = module->file;
        location->path = module->image.identity.path;
    }
    if (module && module->name) {
        location->name = module->name;
        location->start = module->start;
    }
    if (!location->name)
        TRY(simpleperf_locate(symbolizer, location->path, location->offset,
                              module ? module->start : 0, location));
    if (location->name)
        return 0;
    if (!kernel->names_searched)
        TRY(find_names(symbolizer));
    if (module)
        return name_in_module(symbolizer, module, location);
    return kernel->list && kernel_list_is_busy(kernel->list) ? 0 : name_own(symbolizer, location);
}

int kernel_retry(struct symbolizer *symbolizer, struct code_location *location)
{
    bool has_waited = symbolizer->kernel_can_wait && symbolizer->kernel &&
                      symbolizer->kernel->list && streq(location->path, KERNEL_PATH);
    return has_waited ? name_own(symbolizer, location) : 0;
}

size_t kernel_source(struct symbolizer *symbolizer, uint64_t addr, struct source_frame *frames)
{
    struct recorded_kernel *kernel = kernel_of(symbolizer);
    error_keep_file_failure(failure_of(symbolizer), kernel ? 0 : ENOMEM);
    if (!kernel || module_at(kernel, addr) || !open_vmlinux(symbolizer))
        return 0;
    return source_at(&kernel->vmlinux, addr + kernel->vmlinux_shift, frames);
}

struct kernel_mapping symbolizer_kernel_mapping(struct symbolizer *symbolizer, uint64_t addr)
{
    const struct recorded_kernel *kernel = symbolizer->kernel;
    const struct kernel_module *module = kernel ? module_at(kernel, addr) : NULL;
    struct kernel_mapping mapping = {0};
    if (module)
        mapping = (struct kernel_mapping){
            module->start, process_find(kernel->space.processes.items[0], addr)->end};
    else if (kernel && kernel->anchor_addr)
        mapping = (struct kernel_mapping){kernel->anchor_addr, kernel->end, kernel->anchor};
    struct build_id id =
        files_recorded_id(symbolizer, module   ? &module->image.identity
                                      : kernel ? &kernel->identity
                                               : &(struct file_identity){KERNEL_PATH});
    memcpy(mapping.build_id, id.bytes, sizeof id.bytes);
    mapping.build_id_size = id.size;
    return mapping;
}

struct kernel_code_source kernel_live_source(struct symbolizer *symbolizer, uint64_t addr)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    if (!kernel || !open_live(symbolizer))
        return (struct kernel_code_source){0};
    error_keep_file_failure(failure_of(symbolizer), -kernel_list_finish(&kernel->live));
    struct kernel_module *module = module_at(kernel, addr);
    if (!module)
        return (struct kernel_code_source){&kernel->live.own,
                                           kernel->live.anchor_addr - kernel->anchor_addr};
    /* Another BPF program may now be where the recorded one was. */
    if (module->name || is_given(symbolizer))
        return (struct kernel_code_source){0};
    if (!module->tried)
        find_module(symbolizer, module);
    return (struct kernel_code_source){module->is_listed ? &kernel->live.others : NULL,
                                       module->shift};
}

const struct symtab *kernel_live_names(const struct symbolizer *symbolizer)
{
    return &symbolizer->kernel->live.own;
}

struct kernel_code_source kernel_file_source(struct symbolizer *symbolizer, uint64_t addr)
{
    struct recorded_kernel *kernel = symbolizer->kernel;
    if (!kernel || module_at(kernel, addr) || !open_vmlinux(symbolizer))
        return (struct kernel_code_source){0};
    error_keep_file_failure(failure_of(symbolizer), -binary_load_names(&kernel->vmlinux));
    return (struct kernel_code_source){&kernel->vmlinux.names, kernel->vmlinux_shift,
                                       kernel->vmlinux.binary};
}
