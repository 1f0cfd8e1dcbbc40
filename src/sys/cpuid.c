#include "sys/cpuid.h"

#include <stdio.h>

#include "base/error.h"
#include "sys/clock.h"
#include "sys/file.h"

#if defined(__x86_64__)

struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct cpuid_leaf cpuid(uint32_t number)
{
    struct cpuid_leaf leaf;
    __asm__("cpuid"
            : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
            : "a"(number), "c"(0));
    return leaf;
}

const char *cpuid_hypervisor(void)
{
    static const char *const names[][2] = {
        {"KVMKVMKVM", "KVM"},    {"Microsoft Hv", "Hyper-V"}, {"VMwareVMware", "VMware"},
        {"XenVMMXenVMM", "Xen"}, {"TCGTCGTCGTCG", "QEMU"},    {"VBoxVBoxVBox", "VirtualBox"}};
    errno = 0;
    if (!(cpuid(1).ecx >> 31))
        return NULL;
    struct cpuid_leaf leaf = cpuid(0x40000000);
    const uint32_t signature[] = {leaf.ebx, leaf.ecx, leaf.edx};
    array_each(pair, names)
        if (strncmp((const char *)signature, (*pair)[0], sizeof signature) == 0)
            return (*pair)[1];
    return "a hypervisor";
}

unsigned cpuid_counters(bool *fixed)
{
    unsigned intel = cpuid(0).eax >= 0xa ? cpuid(0xa).eax >> 8 & 0xff : 0;
    *fixed = intel > 0;
    if (intel)
        return intel;
    if (cpuid(0x80000000).eax >= 0x80000022 && cpuid(0x80000022).eax & 1)
        return cpuid(0x80000022).ebx & 0xf;
    return cpuid(0x80000001).ecx >> 23 & 1 ? 6 : 0; /* AMD's core counter extension */
}

void cpuid_model(char id[CPUID_MODEL_SIZE])
{
    struct cpuid_leaf leaf = cpuid(0);
    const uint32_t vendor[] = {leaf.ebx, leaf.edx, leaf.ecx, 0};
    uint32_t signature = cpuid(1).eax;
    uint32_t family = signature >> 8 & 0xf;
    uint32_t model = (signature >> 4 & 0xf) | (family >= 6 ? signature >> 12 & 0xf0 : 0);
    family += family == 0xf ? signature >> 20 & 0xff : 0;
    snprintf(id, CPUID_MODEL_SIZE, "%.12s-%u-%X-%X", (const char *)vendor, family, model,
             signature & 0xf);
}

/* Pairs a TSC value with the clock's time, using the tightest of a few attempts. */
static uint64_t time_of_tick(uint64_t *tick)
{
    uint64_t time = 0;
    uint64_t closest = UINT64_MAX;
    for (int i = 0; i < 8; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t now = clock_now();
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap < closest) {
            closest = gap;
            time = now;
            *tick = before + gap / 2;
        }
    }
    return time;
}

double cpuid_tsc_hz(void)
{
    struct cpuid_leaf crystal = cpuid(0).eax >= 0x15 ? cpuid(0x15) : (struct cpuid_leaf){0};
    if (crystal.eax && crystal.ebx && crystal.ecx)
        return (double)crystal.ecx * crystal.ebx / crystal.eax;
    uint64_t ticks[2] = {0};
    uint64_t start = time_of_tick(&ticks[0]);
    usleep(10000);
    uint64_t end = time_of_tick(&ticks[1]);
    return (double)(ticks[1] - ticks[0]) * NS_PER_SEC / (double)(end - start);
}

#else

void cpuid_model(char id[CPUID_MODEL_SIZE])
{
    id[0] = '\0';
}

double cpuid_tsc_hz(void)
{
    return 0;
}

const char *cpuid_hypervisor(void)
{
    static const char *const names[] = {"QEMU", "Amazon EC2", "Google", "Microsoft", "VMware"};
    char vendor[128];
    errno = -file_read(AT_FDCWD, "/sys/class/dmi/id/sys_vendor", vendor, sizeof vendor);
    array_each(name, names)
        if (after_prefix(vendor, *name))
            return *name;
    static const char *const signs[] = {"/sys/hypervisor/type", "/sys/bus/virtio/devices/virtio0"};
    array_each(sign, signs)
        if (!error_is_shortage(errno) && file_exists(*sign))
            return "a hypervisor";
    return NULL;
}

unsigned cpuid_counters(bool *fixed)
{
    *fixed = false;
    return 0;
}

#endif
