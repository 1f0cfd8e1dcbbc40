#include "cmd/compare/platform.h"

#include <sys/utsname.h>

#include "base/error.h"
#include "sys/cpuid.h"
#include "sys/file.h"

static const char *cpu_field(const char *text, const char *key, struct arena *arena)
{
    const char *value = file_field(text, key);
    value = value ? value + strspn(value, ": ") : "";
    return arena_strndup(arena, value, strcspn(value, "\n"));
}

/* A hypervisor may give several generations one name, so the numbers go with it. */
static const char *describe_processor(const char *text, struct arena *arena)
{
    if (file_field(text, "CPU part"))
        return arena_printf(arena, "implementer %s, part %s",
                            cpu_field(text, "CPU implementer", arena),
                            cpu_field(text, "CPU part", arena));
    if (!file_field(text, "model name"))
        return "unknown";
    return arena_printf(arena, "%s (family %s, model %s)", cpu_field(text, "model name", arena),
                        cpu_field(text, "cpu family", arena), cpu_field(text, "model\t", arena));
}

int platform_describe(struct platform *platform, struct arena *arena)
{
    struct utsname system = {0};
    uname(&system);
    GUARD(buf_fini) struct buf info = {0};
    TRY(error_if_shortage(NULL, file_read_all(AT_FDCWD, "/proc/cpuinfo", &info)));
    const char *hypervisor = cpuid_hypervisor();
    if (!hypervisor && error_is_shortage(errno))
        return -errno;
    /*
     * Keep only the kernel's series, such as 6.12: a bug-fix release is the same kind of machine.
     */
    size_t major = strcspn(system.release, ".");
    size_t series = major + (system.release[major] != '\0');
    series += strspn(system.release + series, "0123456789");
    *platform = (struct platform){{
        [PLATFORM_ARCHITECTURE] = arena_strdup(arena, system.machine),
        [PLATFORM_PROCESSOR] = describe_processor(buf_text(&info), arena),
        [PLATFORM_CPUS] = arena_printf(arena, "%ld", sysconf(_SC_NPROCESSORS_ONLN)),
        [PLATFORM_HYPERVISOR] = hypervisor ? hypervisor : "none",
        [PLATFORM_KERNEL] = arena_strndup(arena, system.release, series),
    }};
    return arena->failed ? -ENOMEM : 0;
}

const char *platform_trait_name(size_t trait)
{
    static const char *const names[] = {"architecture", "processor", "cpus", "hypervisor",
                                        "kernel"};
    return names[trait];
}
