#include "symbols/image/image.h"

#include "symbols/image/binary.h"
#include "symbols/image/jit.h"

void image_fini(struct image *image)
{
    binary_close(image->binary);
    jit_close(image->jit);
    vec_fini(&image->names.symbols);
    image->binary = NULL;
    image->jit = NULL;
}

void image_table_fini(struct image_table *table)
{
    vec_each(image, &table->images)
        image_fini(*image);
    vec_fini(&table->images);
    map_fini(&table->by_key);
    arena_fini(&table->arena);
}

enum image_kind image_kind_of(const char *path)
{
    if (after_prefix(path, KERNEL_PATH))
        return IMAGE_KERNEL;
    if (streq(path, "[vdso]"))
        return IMAGE_VDSO;
    if (after_prefix(path, "[uprobes"))
        return IMAGE_UPROBES;
    bool anonymous = path[0] != '/' || after_prefix(path, "//anon") ||
                     after_prefix(path, "/dev/zero") || after_prefix(path, "/anon_hugepage");
    return anonymous ? IMAGE_JIT : IMAGE_FILE;
}

/* Recordings store these keys, so the function is part of their format. */
uint64_t image_key_of(const struct file_identity *identity, pid_t pid)
{
    enum image_kind kind = image_kind_of(identity->path);
    if (kind != IMAGE_FILE)
        return (uint64_t)kind << 32 | (kind == IMAGE_JIT ? (uint32_t)pid : 0);
    if (identity->build_id_size)
        return hash_bytes(HASH_START, identity->build_id, identity->build_id_size);
    uint64_t hash = hash_text(identity->path);
    return hash_bytes(hash, &identity->inode, sizeof identity->inode);
}

struct image *image_by_key(const struct image_table *table, uint64_t key)
{
    uint32_t index = map_get(&table->by_key, key);
    struct image *image = index == MAP_NONE ? NULL : table->images.items[index];
    return image && !image->retired ? image : NULL;
}

struct image *image_get(struct image_table *table, const struct file_identity *identity, pid_t pid)
{
    uint64_t key = image_key_of(identity, pid);
    struct image *image = image_by_key(table, key);
    if (image)
        return image;
    image = arena_new(&table->arena, struct image, 1);
    if (!image)
        return NULL;
    *image = (struct image){image_kind_of(identity->path), *identity, key,
                            (uint32_t)table->images.len, pid};
    image->identity.path = image->kind == IMAGE_JIT ? "[jit]"
                           : image->kind == IMAGE_KERNEL
                               ? KERNEL_PATH
                               : arena_strdup(&table->arena, identity->path);
    if (vec_push(&table->images, image) < 0 || map_put(&table->by_key, key, image->index) < 0)
        return NULL;
    return image;
}

struct image *image_kernel(struct image_table *table)
{
    return image_get(table, &(struct file_identity){KERNEL_PATH}, 0);
}

const char *image_name(const struct image *image)
{
    const char *slash = strrchr(image->identity.path, '/');
    return slash ? slash + 1 : image->identity.path;
}
