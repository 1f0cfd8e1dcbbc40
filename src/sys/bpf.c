#include "sys/bpf.h"

#include <bpf/skel_internal.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "sys/perf.h"
#include "sys/privilege.h"

/* The loader's argument. The programs follow the last map that the object has. */
struct loader_argument {
    struct bpf_loader_ctx head;
    union {
        struct bpf_map_desc maps[BPF_MOST_MAPS + 1];
        struct bpf_prog_desc programs[4 * (BPF_MOST_MAPS + 1)];
    };
};

/* With "", the number of names. */
static size_t index_of(const char (*names)[BPF_NAME_BYTES], size_t most, const char *name)
{
    size_t i = 0;
    while (i < most && !streq(names[i], name))
        i++;
    return i;
}

bool bpf_has_capabilities(void)
{
    uint64_t held = capabilities_read().effective;
    return held >> CAP_SYS_ADMIN & 1 || (held >> CAP_BPF & 1 && held >> CAP_PERFMON & 1);
}

/* A seccomp filter, such as systemd's, may kill a process for the call. So a child tries it. */
static int survives_call(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return true;
    /* With no exit signal, neither a handler of SIGCHLD nor a plain wait() sees this child. */
    pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(SYS_bpf, -1, NULL, 0);
        syscall(SYS_exit, 0);
    }
    int status;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) < 0)
        return errno == ENOMEM ? -ENOMEM : false;
    return status == 0;
}

static int check_allowed(struct tally_error *err)
{
    if (!bpf_has_capabilities())
        return error_set_hint(err, EPERM, "run as root, or with those two capabilities",
                              "BPF needs CAP_BPF and CAP_PERFMON");
    if (!perf_kernel_is_from("6.0"))
        return error_set(err, EOPNOTSUPP, "tally's BPF programs need Linux 6.0");
    struct stat btf;
    bool has_btf = stat("/sys/kernel/btf/vmlinux", &btf) == 0 && btf.st_size;
    int survives = has_btf ? survives_call() : errno == ENOMEM ? -ENOMEM : 0;
    TRY(error_if_shortage(err, survives));
    if (!has_btf)
        return error_set_hint(err, ENOENT, "use a kernel that is built with CONFIG_DEBUG_INFO_BTF",
                              "the kernel has no BTF in /sys/kernel/btf/vmlinux");
    if (!survives)
        return error_set_hint(err, EPERM, "allow bpf() in the filter",
                              "a seccomp filter forbids the system call bpf()");
    return 0;
}

static int explain_refusal(int code, struct tally_error *err)
{
    TRY(error_if_shortage(err, -code));
    struct privilege privilege = privilege_read();
    TRY(error_if_shortage(err, -privilege.shortage));
    if (code == EPERM && privilege.user_namespace)
        return error_set_hint(err, code, "run as root outside the namespace",
                              "capabilities inside a user namespace do not allow BPF");
    if ((code == EPERM || code == ENOSYS) && privilege.seccomp)
        return error_set_hint(err, code, "allow bpf() in the filter",
                              "a seccomp filter probably forbids the system call bpf()");
    if (code == ENOSYS)
        return error_set_hint(err, code, "use a kernel that is built with CONFIG_BPF_SYSCALL",
                              "the kernel has no BPF");
    return error_set(err, code, "the kernel refuses tally's BPF program: %s", strerror(code));
}

int loaded_bpf_init(struct loaded_bpf *bpf, const struct embedded_bpf *object,
                    const char *sized_map, uint32_t entries, struct tally_error *err)
{
    *bpf = (struct loaded_bpf){0};
    TRY(check_allowed(err));
    size_t maps = index_of(object->maps, BPF_MOST_MAPS, "");
    size_t programs = index_of(object->programs, BPF_MOST_PROGRAMS, "");
    size_t first_program = maps * sizeof(struct bpf_map_desc) / sizeof(struct bpf_prog_desc);
    struct loader_argument argument = {.head.sz = sizeof argument};
    for (size_t i = 0; sized_map && i < maps; i++)
        if (after_prefix(object->maps[i], sized_map))
            argument.maps[i].max_entries = entries;
    int rc =
        bpf_load_and_run(&(struct bpf_load_and_run_opts){.ctx = &argument.head,
                                                         .data = object->data,
                                                         .data_sz = object->data_size,
                                                         .insns = object->instructions,
                                                         .insns_sz = object->instructions_size});
    if (rc < 0)
        return explain_refusal(-rc, err);
    bpf->object = object;
    for (size_t i = 0; i < BPF_MOST_MAPS; i++)
        bpf->maps[i] = i < maps ? argument.maps[i].map_fd : -1;
    for (size_t i = 0; i < BPF_MOST_PROGRAMS; i++)
        bpf->programs[i] = i < programs ? argument.programs[first_program + i].prog_fd : -1;
    return 0;
}

void loaded_bpf_fini(struct loaded_bpf *bpf)
{
    if (!bpf->object)
        return;
    array_each(fd, bpf->programs)
        fd_close(fd);
    array_each(fd, bpf->maps)
        fd_close(fd);
    bpf->object = NULL;
}

int loaded_bpf_program(const struct loaded_bpf *bpf, const char *name)
{
    return bpf->programs[index_of(bpf->object->programs, BPF_MOST_PROGRAMS - 1, name)];
}

int loaded_bpf_map(const struct loaded_bpf *bpf, const char *name)
{
    return bpf->maps[index_of(bpf->object->maps, BPF_MOST_MAPS, name)];
}

int loaded_bpf_set(const struct loaded_bpf *bpf, const char *map, const void *key,
                   const void *value)
{
    int fd = bpf->maps[index_of(bpf->object->maps, BPF_MOST_MAPS - 1, map)];
    return skel_map_update_elem(fd, key, value, BPF_ANY) < 0 ? -errno : 0;
}

/* Both commands have the result's address in the same place. */
static int look_up(enum bpf_cmd command, int map, const void *key, void *result)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_fd = (uint32_t)map;
    attr.key = (uintptr_t)key;
    attr.value = (uintptr_t)result;
    return skel_sys_bpf(command, &attr, sizeof attr) < 0 ? -errno : 0;
}

int loaded_bpf_get(const struct loaded_bpf *bpf, const char *map, const void *key, void *value)
{
    return look_up(BPF_MAP_LOOKUP_ELEM, loaded_bpf_map(bpf, map), key, value);
}

int loaded_bpf_next(const struct loaded_bpf *bpf, const char *map, const void *after, void *key)
{
    return look_up(BPF_MAP_GET_NEXT_KEY, loaded_bpf_map(bpf, map), after, key);
}

int loaded_bpf_attach(const struct loaded_bpf *bpf, const char *program)
{
    int link = skel_raw_tracepoint_open(NULL, loaded_bpf_program(bpf, program));
    return link < 0 ? -errno : link;
}

int loaded_bpf_count_misses(const struct loaded_bpf *bpf, uint64_t *misses)
{
    for (size_t i = 0; i < BPF_MOST_PROGRAMS && bpf->programs[i] >= 0; i++) {
        struct bpf_prog_info info;
        union bpf_attr attr;
        memset(&info, 0, sizeof info);
        memset(&attr, 0, sizeof attr);
        attr.info.bpf_fd = (uint32_t)bpf->programs[i];
        attr.info.info_len = sizeof info;
        attr.info.info = (uintptr_t)&info;
        if (skel_sys_bpf(BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof attr) < 0)
            return -errno;
        *misses += info.recursion_misses;
    }
    return 0;
}

int loaded_bpf_call(const struct loaded_bpf *bpf, const char *program, void *argument, size_t size)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.test.prog_fd = (uint32_t)loaded_bpf_program(bpf, program);
    attr.test.ctx_in = (uintptr_t)argument;
    attr.test.ctx_size_in = (uint32_t)size;
    return skel_sys_bpf(BPF_PROG_RUN, &attr, sizeof attr) < 0 ? -errno : 0;
}
