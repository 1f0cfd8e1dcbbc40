#include "sys/privilege.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "sys/file.h"

enum {
    CAPABILITY_PERFMON = 38 /* Linux 5.8 */
};

int sysctl_read(const char *name, int64_t *value)
{
    struct path path;
    return file_read_int(AT_FDCWD, path_printf(&path, "/proc/sys/kernel/%s", name), value);
}

static bool in_user_namespace(int *shortage)
{
    const ino_t initial_namespace = 0xeffffffd; /* fixed by the kernel */
    struct stat info;
    if (stat("/proc/self/ns/user", &info) == 0)
        return info.st_ino != initial_namespace;
    error_keep_shortage(shortage, -errno);
    return false;
}

struct capabilities capabilities_read(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[2] = {0};
    if (syscall(SYS_capget, &header, data) < 0)
        return (struct capabilities){0};
    return (struct capabilities){data[0].effective | (uint64_t)data[1].effective << 32,
                                 data[0].permitted | (uint64_t)data[1].permitted << 32,
                                 data[0].inheritable | (uint64_t)data[1].inheritable << 32};
}

struct privilege privilege_read(void)
{
    struct privilege privilege = {0};
    privilege.user_namespace = in_user_namespace(&privilege.shortage);
    int64_t level = 2;
    privilege.has_sysctl =
        error_keep_shortage(&privilege.shortage, sysctl_read("perf_event_paranoid", &level)) == 0;
    privilege.paranoid = (int)level;
    uint64_t held = privilege.user_namespace ? 0 : capabilities_read().effective;
    privilege.sys_admin = held >> CAP_SYS_ADMIN & 1;
    privilege.perfmon = privilege.sys_admin || (held >> CAPABILITY_PERFMON & 1);
    privilege.all_denied = privilege.paranoid > 2 && !privilege.sys_admin;
    privilege.ipc_lock = held >> CAP_IPC_LOCK & 1;
    privilege.seccomp = prctl(PR_GET_SECCOMP) > 0;
    return privilege;
}
