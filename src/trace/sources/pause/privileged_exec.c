#include "trace/sources/pause/privileged_exec.h"

#include <elf.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "sys/file.h"
#include "sys/privilege.h"

enum {
    CODE_BYTES = 4096,
};

static bool asks_for_privilege(const char *exe, const struct stat *info)
{
    return ((info->st_mode & S_ISUID) && info->st_uid != geteuid()) ||
           ((info->st_mode & S_ISGID) && info->st_gid != getegid()) ||
           getxattr(exe, "security.capability", NULL, 0) > 0;
}

/* Fills in execve()'s arguments from the stack that the kernel has laid out. */
static bool read_arguments(const struct tracee *tracee, struct task_call *call, uint64_t *vdso)
{
    uint64_t word = tracee->is_compat ? sizeof(uint32_t) : sizeof(uint64_t);
    uint64_t at = tracee_sp(tracee);
    uint64_t entry[2];
    if (!tracee_read_words(tracee, at, entry, 1))
        return false;
    call->args[1] = at + word;
    call->args[2] = at += (entry[0] + 2) * word;
    while (tracee_read_words(tracee, at, entry, 1) && entry[0])
        at += word;
    for (at += word; tracee_read_words(tracee, at, entry, 2) && entry[0]; at += 2 * word) {
        call->args[0] = entry[0] == AT_EXECFN ? entry[1] : call->args[0];
        *vdso = entry[0] == AT_SYSINFO_EHDR ? entry[1] : *vdso;
    }
    return call->args[0];
}

/* It does not, for a script or for a descriptor that the exec has closed. */
static bool names_program(const struct tracee *tracee, uint64_t name_at, const struct stat *program)
{
    char name[PATH_MAX] = "";
    process_memory_read(tracee->tid, name_at, name, sizeof name - 1);
    struct path path;
    struct stat named;
    path_printf(&path, "/proc/%d/%s/%s", tracee->tid, *name == '/' ? "root" : "cwd", name);
    return stat(path.text, &named) == 0 && file_is_same(&named, program);
}

/* The address after an instruction that makes a call, or 0. Each vDSO has one in its code. */
static uint64_t find_call(const struct tracee *tracee, uint64_t vdso)
{
    size_t size;
    const void *instruction = tracee_call_instruction(tracee, &size);
    char code[2 * CODE_BYTES];
    size_t len = vdso ? process_memory_read(tracee->tid, vdso, code, sizeof code) : 0;
    size_t step = size == sizeof(uint32_t) ? size : 1;
    for (size_t at = 0; at + size <= len; at += step)
        if (memcmp(code + at, instruction, size) == 0)
            return vdso + at + size;
    return 0;
}

int privileged_exec_redo(const struct tracee *tracee)
{
    if (!tracee_is_at_entry(tracee) || capabilities_read().effective >> CAP_SYS_PTRACE & 1)
        return 0;
    struct path exe;
    struct stat program;
    /* A program that cannot be read hides its process too, so nothing more can be done. */
    if (stat(path_printf(&exe, "/proc/%d/exe", tracee->tid), &program) < 0)
        return errno == EACCES ? EXEC_LOST_PRIVILEGE : error_if_shortage(NULL, -errno);
    if (!asks_for_privilege(exe.text, &program))
        return 0;
    struct task_call call = {tracee->is_compat ? I386_EXECVE : SYS_execve};
    uint64_t vdso = 0;
    if (!read_arguments(tracee, &call, &vdso) || !names_program(tracee, call.args[0], &program) ||
        !(call.pc = find_call(tracee, vdso)))
        return EXEC_LOST_PRIVILEGE;
    struct tracee again = *tracee;
    tracee_set_call(&again, &call);
    tracee_store(&again);
    return EXEC_IS_REPEATED;
}
