#include "lib/event/vendor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <perfmon/pfmlib.h>
#include <pthread.h>
#include <sys/mman.h>

/* A copy of pfm_perf_encode_arg_t, whose header defines a clashing perf_event_attr. */
struct perf_encoding {
    union perf_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

#define FUNCTIONS(X)           \
    X(pfm_initialize)          \
    X(pfm_strerror)            \
    X(pfm_get_pmu_info)        \
    X(pfm_get_event_info)      \
    X(pfm_get_event_next)      \
    X(pfm_get_event_attr_info) \
    X(pfm_get_os_event_encoding)

/* Written once, under `once`. */
static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
    bool installed, ready;
    const char *failure; /* why it was not started, though it is installed */
    int shortage;        /* the errno that kept it from loading */
} lib;
static pthread_once_t once = PTHREAD_ONCE_INIT;

int (*vendor_start_guard)(int (*start)(void), bool *crashed);

#ifndef TALLY_LINK_LIBPFM
static int shortage_behind_dlerror(void)
{
    enum {
        LIBPFM_BYTES = 8 << 20 /* more than it maps */
    };
    errno = 0;
    dlerror(); /* sets errno to the cause, except after a failed mmap() */
    if (errno)
        return error_is_shortage(errno) ? errno : 0;
    void *room = mmap(NULL, LIBPFM_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return ENOMEM;
    munmap(room, LIBPFM_BYTES);
    return 0;
}
#endif

static void fail_to_start(const char *why, int code)
{
    lib.failure = why;
    lib.shortage = error_is_shortage(code) ? code : 0;
}

/* libpfm4 copes with a file that it cannot open, but not with one that then gives nothing. */
static bool check_file(const char *path, const char *why)
{
    GUARD(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    char byte;
    ssize_t got = fd < 0 ? -1 : read(fd, &byte, 1);
    if (got > 0 || (fd < 0 && !error_is_shortage(errno)))
        return true;
    fail_to_start(why, got < 0 ? errno : 0);
    return false;
}

static void start(void)
{
    if (!check_file("/proc/mounts",
                    "libpfm4 cannot start, since /proc/mounts is empty or unreadable"))
        return;
#if defined(__aarch64__) || defined(__arm__)
    if (!check_file("/proc/cpuinfo",
                    "libpfm4 cannot start, since /proc/cpuinfo is empty or unreadable"))
        return;
#endif
    bool crashed = false;
    int rc = vendor_start_guard ? vendor_start_guard(lib.pfm_initialize, &crashed)
                                : lib.pfm_initialize();
    if (crashed)
        fail_to_start("libpfm4 crashed as it started, as it does if it cannot read /proc", errno);
    else if (rc != PFM_SUCCESS)
        fail_to_start("libpfm4 failed to start", rc == PFM_ERR_NOMEM ? ENOMEM : 0);
    lib.ready = !lib.failure;
}

static void load(void)
{
#ifdef TALLY_LINK_LIBPFM
#define BIND(name) lib.name = name;
#else
    void *handle = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        lib.shortage = shortage_behind_dlerror();
#define BIND(name)                                                       \
    lib.name = handle ? (__typeof__(name) *)dlsym(handle, #name) : NULL; \
    if (!lib.name)                                                       \
        return;
#endif
    FUNCTIONS(BIND)
    lib.installed = true;
    start();
}

static bool is_ready(void)
{
    pthread_once(&once, load);
    return lib.ready;
}

bool vendor_installed(void)
{
    return is_ready() || lib.installed;
}

int vendor_check(struct tally_error *err)
{
    return is_ready() ? 0 : error_if_shortage(err, -lib.shortage);
}

/* Steps through the hardware PMUs that are present; start with *next at 0. */
static bool next_pmu(int *next, pfm_pmu_info_t *info)
{
    /* The installed library may be newer than its header, and know more PMUs. */
    while (*next < 4 * PFM_PMU_MAX) {
        *info = (pfm_pmu_info_t){.size = sizeof *info};
        if (lib.pfm_get_pmu_info((pfm_pmu_t)(*next)++, info) == PFM_SUCCESS && info->is_present &&
            info->type != PFM_PMU_TYPE_OS_GENERIC)
            return true;
    }
    return false;
}

static bool core_pmu(pfm_pmu_info_t *info)
{
    for (int next = 0; next_pmu(&next, info);)
        if (info->type == PFM_PMU_TYPE_CORE)
            return true;
    return false;
}

const char *vendor_unavailable(void)
{
    pfm_pmu_info_t info;
    if (!is_ready())
        return lib.installed ? lib.failure : "libpfm4 is not installed";
    return core_pmu(&info) ? NULL : "the installed libpfm4 does not know this CPU model";
}

unsigned vendor_counters(void)
{
    pfm_pmu_info_t info;
    return is_ready() && core_pmu(&info) && info.num_cntrs > 0 ? (unsigned)info.num_cntrs : 0;
}

int vendor_encode(const char *name, union perf_attr *attr, const char **pmu,
                  struct tally_error *err)
{
    TRY(vendor_check(err));
    if (!is_ready())
        return -ENOENT;
    *attr = (union perf_attr){.words = {0}};
    struct perf_encoding encoding = {.attr = attr, .size = sizeof encoding};
    int rc = lib.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                           PFM_OS_PERF_EVENT_EXT, &encoding);
    if (rc == PFM_ERR_NOTFOUND)
        return -ENOENT;
    if (rc == PFM_ERR_NOMEM)
        return error_oom(err);
    if (rc != PFM_SUCCESS)
        return error_set(err, EINVAL, "libpfm4 refuses '%.200s': %s", name, lib.pfm_strerror(rc));
    pfm_event_info_t event = {.size = sizeof event};
    pfm_pmu_info_t info = {.size = sizeof info};
    bool known = lib.pfm_get_event_info(encoding.index, PFM_OS_NONE, &event) == PFM_SUCCESS &&
                 lib.pfm_get_pmu_info(event.pmu, &info) == PFM_SUCCESS;
    *pmu = known ? info.name : "";
    attr->f.size = 0;
    return 0;
}

static int visit_event(const pfm_pmu_info_t *pmu, int index,
                       int (*visit)(void *context, const struct vendor_event *event), void *context)
{
    pfm_event_info_t info = {.size = sizeof info};
    if (lib.pfm_get_event_info(index, PFM_OS_NONE, &info) != PFM_SUCCESS)
        return 0;
    struct vendor_event event = {pmu->name, info.name, NULL, info.desc ? info.desc : "",
                                 pmu->type == PFM_PMU_TYPE_CORE};
    TRY(visit(context, &event));
    for (int i = 0; i < info.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof attribute};
        if (lib.pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attribute) != PFM_SUCCESS ||
            attribute.type != PFM_ATTR_UMASK)
            continue;
        event.umask = attribute.name;
        event.description = attribute.desc ? attribute.desc : "";
        TRY(visit(context, &event));
    }
    return 0;
}

int vendor_each(int (*visit)(void *context, const struct vendor_event *event), void *context)
{
    TRY(vendor_check(NULL));
    pfm_pmu_info_t pmu;
    for (int next = 0; is_ready() && next_pmu(&next, &pmu);)
        for (int index = pmu.first_event; index >= 0; index = lib.pfm_get_event_next(index))
            TRY(visit_event(&pmu, index, visit, context));
    return 0;
}
