/* The calling process: where its program and libraries are, and how much memory it uses. */
#include <link.h>

#include "lib/papi/library.h"
#include "sys/file.h"

// NOLINTBEGIN(performance-no-int-to-ptr): the loader gives addresses as numbers
static void find_segments(const struct dl_phdr_info *object, PAPI_address_map_t *map)
{
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        char *start = (char *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            map->text_start = map->text_start ?: start;
            map->text_end = start + segment->p_memsz;
        } else if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            map->data_start = map->data_start ?: start;
            map->bss_start = map->data_end = start + segment->p_filesz;
            map->bss_end = start + segment->p_memsz;
        }
    }
}
// NOLINTEND(performance-no-int-to-ptr)

/* The loader lists the program first. */
static int visit_program(struct dl_phdr_info *object, size_t size, void *map)
{
    find_segments(object, map);
    return 1;
}

const PAPI_exe_info_t *PAPI_get_executable_info(void)
{
    static PAPI_exe_info_t known;
    PAPI_exe_info_t info = {0};
    if (readlink("/proc/self/exe", info.fullname, sizeof info.fullname - 1) < 0) {
        fail(PAPI_ESYS);
        return NULL;
    }
    COPY_TEXT(info.address_info.name, basename(info.fullname));
    dl_iterate_phdr(visit_program, &info.address_info);
    LOCKED;
    if (!known.fullname[0])
        known = info;
    return &known;
}

typedef VEC(PAPI_address_map_t) papi_map_vec;

static int visit_library(struct dl_phdr_info *object, size_t size, void *context)
{
    papi_map_vec *maps = context;
    if (!strchr(object->dlpi_name, '/')) /* the program, or the vDSO */
        return 0;
    PAPI_address_map_t map = {0};
    COPY_TEXT(map.name, object->dlpi_name);
    find_segments(object, &map);
    return map.text_start ? vec_push(maps, map) : 0;
}

/* The list lasts until the next call. */
const PAPI_shlib_info_t *PAPI_get_shared_lib_info(void)
{
    static PAPI_shlib_info_t info;
    papi_map_vec maps = {0};
    if (dl_iterate_phdr(visit_library, &maps) < 0) {
        vec_fini(&maps);
        fail(PAPI_ENOMEM);
        return NULL;
    }
    LOCKED;
    free(info.map);
    info = (PAPI_shlib_info_t){maps.items, (int)maps.len};
    return &info;
}

static long long kilobytes(const struct buf *status, const char *key)
{
    const char *value = file_field(buf_text(status), key);
    return value ? strtoll(value, NULL, 10) : 0;
}

int PAPI_get_dmem_info(PAPI_dmem_info_t *memory)
{
    if (!memory)
        return fail(PAPI_EINVAL);
    GUARD(buf_fini) struct buf status = {0};
    int rc = file_read_all(AT_FDCWD, "/proc/self/status", &status);
    if (rc < 0) {
        errno = -rc;
        return fail(PAPI_ESYS);
    }
    *memory = (PAPI_dmem_info_t){
        .peak = kilobytes(&status, "VmPeak:"),
        .size = kilobytes(&status, "VmSize:"),
        .resident = kilobytes(&status, "VmRSS:"),
        .high_water_mark = kilobytes(&status, "VmHWM:"),
        .shared = kilobytes(&status, "RssFile:") + kilobytes(&status, "RssShmem:"),
        .text = kilobytes(&status, "VmExe:"),
        .library = kilobytes(&status, "VmLib:"),
        .heap = kilobytes(&status, "VmData:"),
        .locked = kilobytes(&status, "VmLck:"),
        .stack = kilobytes(&status, "VmStk:"),
        .pagesize = getpagesize(),
        .pte = kilobytes(&status, "VmPTE:"),
    };
    return PAPI_OK;
}
