#include "trace/recorder/tasks.h"

#include "symbols/image/binary.h"
#include "symbols/image/jit.h"

void tasks_fini(struct recorded_tasks *tasks)
{
    image_table_fini(&tasks->images);
    process_table_fini(&tasks->processes);
    vec_fini(&tasks->loading);
}

/* Finds the image of a mapping and opens its file, whose build ID then identifies it. */
static struct image *open_image(struct recorded_tasks *tasks, const struct sideband *change)
{
    struct image_table *images = &tasks->images;
    struct file_identity identity = change->file;
    struct image *image = image_by_key(images, image_key_of(&identity, change->pid));
    enum image_kind kind = image_kind_of(identity.path);
    if (image && (image->binary || kind > IMAGE_VDSO))
        return image;
    struct binary *binary = NULL;
    /* A 32-bit process has a different vDSO from ours. */
    if (kind == IMAGE_VDSO && change->start > UINT32_MAX)
        binary = binary_open_vdso(&images->failure);
    else if (kind == IMAGE_FILE)
        binary = binary_open(&identity, change->pid, change->start, change->start + change->size,
                             &images->failure);
    if (!image && binary && kind == IMAGE_FILE) {
        identity.build_id_size = binary->build_id_size;
        memcpy(identity.build_id, binary->build_id, sizeof identity.build_id);
    }
    image = image ? image : image_get(images, &identity, change->pid);
    if (image && !image->binary)
        image->binary = binary;
    else
        binary_close(binary);
    if (!image || (kind == IMAGE_FILE && image_alias(images, &change->file, image) < 0))
        return NULL;
    return image;
}

static int open_jit(struct recorded_tasks *tasks, const struct sideband *change)
{
    struct image *image = image_get(&tasks->images, &(struct file_identity){"//anon"}, change->pid);
    const struct thread *thread = thread_get(&tasks->processes, change->pid, change->pid);
    if (!image || !thread)
        return -ENOMEM;
    if (!image->jit)
        TRY(jit_open(image, thread->comm));
    if (jit_is_dump(change->file.path))
        TRY(jit_use_dump(image->jit, change->pid, change->file.path));
    return 0;
}

int tasks_open_early(struct recorded_tasks *tasks, const struct perf_event_header *record)
{
    struct sideband change;
    return sideband_decode(record, &change) <= 0 || change.is_data || open_image(tasks, &change)
               ? 0
               : -ENOMEM;
}

int tasks_apply(struct recorded_tasks *tasks, struct sideband *change)
{
    if (sideband_is_mapping(change)) {
        const struct image *image = open_image(tasks, change);
        const char *path = change->file.path;
        if (!image)
            return -ENOMEM;
        if (image->kind == IMAGE_JIT || jit_is_dump(path))
            TRY(open_jit(tasks, change));
        if (image->kind == IMAGE_FILE) {
            change->file = image->identity;
            change->file.path = path;
        }
    }
    return sideband_apply(change, &tasks->processes, &tasks->images);
}

int tasks_is_false_exit(struct recorded_tasks *tasks, const struct sideband *change)
{
    pid_vec *loading = &tasks->loading;
    if (change->is_exec)
        return vec_push(loading, change->tid);
    /* A true exit comes after the mappings of the new program. */
    bool was_loading = false;
    for (size_t i = loading->len; i-- > 0;) {
        if (loading->items[i] == change->tid) {
            loading->items[i] = loading->items[--loading->len];
            was_loading = true;
        }
    }
    return was_loading && change->type == PERF_RECORD_EXIT;
}
