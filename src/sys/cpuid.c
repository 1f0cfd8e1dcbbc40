#include "sys/cpuid.h"

#include "sys/file.h"

#if defined(__x86_64__)

struct leaf {
    uint32_t eax, ebx, ecx, edx;
};

static struct leaf cpuid(uint32_t number)
{
    struct leaf leaf;
    __asm__("cpuid"
            : "=a"(leaf.eax), "=b"(leaf.ebx), "=c"(leaf.ecx), "=d"(leaf.edx)
            : "a"(number), "c"(0));
    return leaf;
}

const char *cpuid_hypervisor(void)
{
    static const char names[][2][13] = {{"KVMKVMKVM", "KVM"},       {"Microsoft Hv", "Hyper-V"},
                                        {"VMwareVMware", "VMware"}, {"XenVMMXenVMM", "Xen"},
                                        {"TCGTCGTCGTCG", "QEMU"},   {"VBoxVBoxVBox", "VirtualBox"}};
    if (!(cpuid(1).ecx >> 31))
        return NULL;
    struct leaf leaf = cpuid(0x40000000);
    const uint32_t signature[] = {leaf.ebx, leaf.ecx, leaf.edx};
    array_each(pair, names)
        if (memcmp(signature, (*pair)[0], sizeof signature) == 0)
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

#else

const char *cpuid_hypervisor(void)
{
    static const char names[][12] = {"QEMU", "Amazon EC2", "Google", "Microsoft", "VMware"};
    char vendor[128];
    file_read(AT_FDCWD, "/sys/class/dmi/id/sys_vendor", vendor, sizeof vendor);
    array_each(name, names)
        if (after_prefix(vendor, *name))
            return *name;
    if (file_exists("/sys/hypervisor/type") || file_exists("/sys/bus/virtio/devices/virtio0"))
        return "a hypervisor";
    return NULL;
}

unsigned cpuid_counters(bool *fixed)
{
    *fixed = false;
    return 0;
}

#endif
