#include "trace/replay/data_names.h"

#include <sys/mman.h>

enum {
    STACK_REACH = 8 << 20, /* the usual limit on a stack's size */
};

/* The spaces after these are those of shared objects. */
#define KERNEL_SPACE (1ULL << 32)

struct mapped_object {
    struct image image; /* only its identity is used; mappings point here */
    const char *label;
    bool is_file;
    uint64_t shared_space; /* 0 if each process has its own copy */
};

void data_names_fini(struct data_names *names)
{
    process_table_fini(&names->processes);
    vec_fini(&names->objects);
    interner_fini(&names->index);
    arena_fini(&names->arena);
}

static const struct mapped_object *object_of(const struct mapping *mapping)
{
    return mapping ? (const struct mapped_object *)mapping->image : NULL;
}

static bool is_object(const struct mapped_object *object, const struct file_identity *file,
                      bool is_shared)
{
    return object->image.identity.inode == file->inode && !object->shared_space == !is_shared &&
           streq(object->image.identity.path, file->path);
}

static struct mapped_object *intern_object(struct data_names *names, const struct sideband *change)
{
    const struct file_identity *file = &change->file;
    bool is_shared = (change->flags & MAP_TYPE) == MAP_SHARED && file->inode;
    uint64_t hash = hash_text(file->path) + file->inode;
    uint32_t index =
        interner_find(&names->index, hash, i, is_object(names->objects.items[i], file, is_shared));
    if (index != INTERNER_NONE)
        return names->objects.items[index];
    struct mapped_object *object = arena_new(&names->arena, struct mapped_object, 1);
    if (!object || vec_push(&names->objects, object) < 0 ||
        interner_add(&names->index, hash, (uint32_t)names->objects.len - 1) < 0)
        return NULL;
    const char *path = arena_strdup(&names->arena, file->path);
    object->image.identity = (struct file_identity){path, .inode = file->inode};
    object->is_file = image_kind_of(path) == IMAGE_FILE;
    object->shared_space = is_shared ? KERNEL_SPACE + names->objects.len : 0;
    if (object->is_file)
        object->label = strrchr(path, '/') + 1;
    else
        object->label = path[0] == '[' ? path : is_shared ? "[shared anon]" : "[anon]";
    return names->arena.failed ? NULL : object;
}

int data_names_take(struct data_names *names, const struct replayed_record *record)
{
    const struct sideband *change = &record->sideband;
    /* As in the replay, mappings outlast an exit, and a made-up fork passes none on. */
    if (record->kind == REPLAY_TASK && change->type != PERF_RECORD_EXIT &&
        !(change->type == PERF_RECORD_FORK && record->at.misc & MISC_FORK_EXEC))
        return sideband_apply(change, &names->processes, NULL);
    if (record->kind != REPLAY_MAPPING ||
        (record->at.misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER)
        return 0;
    names->has_data_mappings |= change->is_data;
    struct mapped_object *object = intern_object(names, change);
    if (!object)
        return -ENOMEM;
    return process_map(&names->processes, change->pid,
                       (struct mapping){change->start, change->start + change->size,
                                        change->file_off, &object->image});
}

/* No record tells of an munmap(), so other memory may have taken the place of a library. */
static bool may_belong_to(const struct process *all, const struct mapped_object *object,
                          const struct mapping *code)
{
    const struct mapped_object *now = object_of(process_find(all, code->start));
    return now && now->is_file &&
           (!object || !object->is_file ||
            streq(object->image.identity.path, now->image.identity.path));
}

/* The fault that makes a stack grow is sampled before the record of the larger stack. */
static const struct mapping *find_mapping(const struct process *all, uint64_t addr)
{
    const struct mapping *near[2];
    address_space_around(all->space, addr, near);
    if (near[0] && addr < near[0]->end)
        return near[0];
    bool grows = near[1] && near[1]->start - addr < STACK_REACH &&
                 streq(object_of(near[1])->label, "[stack]");
    return grows ? near[1] : NULL;
}

int data_names_locate(struct data_names *names, struct replay *replay,
                      const struct replayed_sample *sampled, struct data_location *location)
{
    const struct process *process = sampled->thread->process;
    uint64_t addr = sampled->sample.address;
    *location = (struct data_location){"[unknown]", .space = (uint32_t)process->pid, .place = addr};
    if (address_is_kernel(addr)) {
        location->object = "[kernel]";
        location->space = KERNEL_SPACE;
        return 0;
    }
    const struct process *all = process_by_pid(&names->processes, process->pid);
    if (!all || !addr)
        return 0;
    const struct mapping *mapping = find_mapping(all, addr);
    location->is_unmapped = !mapping;
    const struct mapped_object *object = object_of(mapping);
    location->object = object ? object->label : location->object;
    if (object && object->shared_space) {
        location->space = object->shared_space;
        location->place = addr - mapping->start + mapping->file_off;
        return 0;
    }
    const struct mapping *near[2];
    address_space_around(process->space, addr, near);
    array_each(code, near) {
        if (!*code || !may_belong_to(all, object, *code))
            continue;
        TRY(symbolizer_variable(replay->symbolizer, *code, addr, &location->variable,
                                &location->within));
        if (location->variable) {
            location->object = image_name((*code)->image);
            break;
        }
    }
    return 0;
}
