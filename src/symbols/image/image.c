#include "symbols/image/image.h"

#include "symbols/image/binary.h"
#include "symbols/image/jit.h"
#include "sys/clock.h"

const struct file_identity anonymous_memory = {"//anon"};

void image_fini(struct image *image)
{
    binary_close(image->binary);
    jit_close(image->jit);
    vec_fini(&image->names.symbols);
    image->binary = NULL;
    image->jit = NULL;
}

static void image_free(struct image *image)
{
    image_fini(image);
    free(image);
}

void image_table_fini(struct image_table *table)
{
    vec_each(image, &table->images)
        image_free(*image);
    vec_fini(&table->images);
    vec_fini(&table->free_indices);
    map_fini(&table->by_key);
    arena_fini(&table->arena);
}

bool image_is_stale(const struct image *image, uint64_t now)
{
    return image->last_used != now && !image->binary && !image->jit && image->kind != IMAGE_KERNEL;
}

int image_table_sweep(struct image_table *table, uint64_t now)
{
    int rc = 0;
    size_t kept = 0;
    vec_each(image, &table->images) {
        if (!image_is_stale(*image, now)) {
            table->images.items[kept++] = *image;
            continue;
        }
        rc = rc ?: vec_push(&table->free_indices, (*image)->index);
        image_free(*image);
    }
    if (kept == table->images.len)
        return 0;
    table->images.len = kept;
    map_fini(&table->by_key);
    for (uint32_t i = 0; i < kept; i++)
        TRY(map_put(&table->by_key, table->images.items[i]->key, i));
    return rc;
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

/* Recordings store these numbers, so the function is part of their format. */
uint64_t image_versioned_inode(const struct stat *info)
{
    uint64_t version = hash_word(hash_word(timespec_ns(info->st_ctim)) + (uint64_t)info->st_size);
    return info->st_ino ^ (version | 1ULL << 63) >> INODE_VERSION_SHIFT << INODE_VERSION_SHIFT;
}

struct image *image_by_key(const struct image_table *table, uint64_t key)
{
    uint32_t index = map_get(&table->by_key, key);
    struct image *image = index == MAP_NONE ? NULL : table->images.items[index];
    return image && !image->retired ? image : NULL;
}

static struct image *add_image(struct image_table *table, enum image_kind kind, uint64_t key,
                               const struct file_identity *identity, pid_t pid)
{
    const char *path = kind == IMAGE_JIT      ? "[jit]"
                       : kind == IMAGE_KERNEL ? KERNEL_PATH
                                              : identity->path;
    size_t path_size = strlen(path) + 1;
    struct image *image = malloc(sizeof *image + path_size);
    if (!image || vec_push(&table->images, image) < 0) {
        free(image);
        return NULL;
    }
    uint32_t last = (uint32_t)table->images.len - 1;
    uint32_t index =
        table->free_indices.len ? table->free_indices.items[--table->free_indices.len] : last;
    *image = (struct image){kind, *identity, key, index, pid};
    image->identity.path = memcpy(image + 1, path, path_size);
    return map_put(&table->by_key, key, last) < 0 ? NULL : image;
}

struct image *image_get(struct image_table *table, const struct file_identity *identity, pid_t pid)
{
    uint64_t key = image_key_of(identity, pid);
    return image_by_key(table, key)
               ?: add_image(table, image_kind_of(identity->path), key, identity, pid);
}

struct image *image_runtime(struct image_table *table)
{
    uint64_t key = (uint64_t)IMAGE_RUNTIME << 32;
    return image_by_key(table, key)
               ?: add_image(table, IMAGE_RUNTIME, key, &(struct file_identity){"[runtime]"}, 0);
}

struct image *image_kernel(struct image_table *table)
{
    return image_get(table, &(struct file_identity){KERNEL_PATH}, 0);
}

const char *image_name(const struct image *image)
{
    return basename(image->identity.path);
}
