// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The part of the BPF program that says what a descriptor stands for, at the instant of a call. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "trace/syscalls/shared.h"

/* The kernel ignores a name's suffix from three underscores on. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    __u32 i_generation;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path___calls {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path___calls f_path;
    void *private_data;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path___calls root, pwd;
};

struct in6_addr {
    __u8 unused;
};

struct sock_common {
    __u32 skc_daddr, skc_rcv_saddr;
    __u16 skc_dport, skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_protocol;
};

struct socket {
    struct sock *sk;
};

struct unix_address {
    int len;
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct thread_info {
    unsigned long flags;
    __u32 status; /* x86-64 */
};

struct task_struct___calls {
    struct thread_info thread_info;
    int pid, tgid;
    struct task_struct___calls *group_leader;
    struct pid *thread_pid;
    struct fs_struct *fs;
    struct files_struct *files;
};
#pragma clang attribute pop

enum {
    FILE_TYPE = 0170000,
    TYPE_SOCKET = 0140000,
    TYPE_FIFO = 0010000,
    FAMILY_UNIX = 1,
    FAMILY_INET = 2,
    FAMILY_INET6 = 10,
    WORKING_DIRECTORY_FD = -100,
    COMPONENT_BYTES = 256,
    MOST_COMPONENTS = 512,
};

struct open_file {
    struct vfsmount *mnt;
    struct dentry *dentry;
    struct file *file; /* NULL for the working directory */
};

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 29;
}

/* The name's text must be zero up to the end of its last word. */
static __always_inline __u64 hash_name(const struct call_name *name)
{
    __u64 hash = name->head.kind;
    for (__u32 i = 0; i < CALL_NAME_BYTES / 8 && i * 8 < name->head.size; i++)
        hash = mix(hash, ((const __u64 *)name->text)[i]);
    return hash | 1;
}

static __always_inline int find_file(const struct task_struct___calls *task, int fd,
                                     int is_directory, struct open_file *found)
{
    found->file = 0;
    /* A struct path is the first two pointers. Older verifiers let only copied ones be hashed. */
    if (is_directory && fd == WORKING_DIRECTORY_FD)
        return !bpf_probe_read_kernel(found, 2 * sizeof(void *), &task->fs->pwd);
    const struct fdtable *table = task->files->fdt;
    if ((__u32)fd >= table->max_fds)
        return 0;
    struct file *file = 0;
    bpf_probe_read_kernel(&file, sizeof(void *), table->fd + (__u32)fd);
    found->file = file;
    return file && !bpf_probe_read_kernel(found, 2 * sizeof(void *), &file->f_path);
}

static __always_inline void name_unix_socket(const struct unix_sock *sock, struct socket_ends *ends)
{
    const struct unix_address *address = BPF_CORE_READ(sock, addr);
    if (!address) {
        const struct unix_sock *peer = (const void *)BPF_CORE_READ(sock, peer);
        address = BPF_CORE_READ(peer, addr);
    }
    /* The address ends the struct, and its path follows the family. */
    __u64 size = (__u64)BPF_CORE_READ(address, len) - sizeof ends->family;
    barrier_var(size);
    if (size < sizeof ends->path)
        bpf_probe_read_kernel(ends->path, (__u32)size,
                              (const char *)address + bpf_core_type_size(struct unix_address) +
                                  sizeof ends->family);
}

static __always_inline void name_socket(const struct file *file, struct call_name *name)
{
    struct socket_ends *ends = (void *)name->text;
    const struct socket *socket = BPF_CORE_READ(file, private_data);
    const struct sock *sock = BPF_CORE_READ(socket, sk);
    const struct sock_common *common = &sock->__sk_common;
    __builtin_memset(__builtin_assume_aligned(ends, 8), 0, sizeof *ends);
    name->head.kind = NAME_SOCKET;
    name->head.size = sizeof *ends;
    ends->family = BPF_CORE_READ(common, skc_family);
    if (ends->family == FAMILY_UNIX && bpf_core_type_exists(struct unix_sock))
        name_unix_socket((const void *)sock, ends);
    if (ends->family != FAMILY_INET && ends->family != FAMILY_INET6)
        return;
    ends->protocol = BPF_CORE_READ(sock, sk_protocol);
    ends->local_port = BPF_CORE_READ(common, skc_num);
    ends->remote_port = BPF_CORE_READ(common, skc_dport);
    if (ends->family == FAMILY_INET) {
        bpf_core_read(ends->local, sizeof(__u32), &common->skc_rcv_saddr);
        bpf_core_read(ends->remote, sizeof(__u32), &common->skc_daddr);
    } else if (bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(ends->local, sizeof ends->local, &common->skc_v6_rcv_saddr);
        bpf_core_read(ends->remote, sizeof ends->remote, &common->skc_v6_daddr);
    }
}

struct dentry_walk {
    struct vfsmount *mnt, *root_mnt;
    struct dentry *dentry, *root;
    struct call_name *name;
};

/* Returns 1 to stop. */
static long walk_up(__u32 step, struct dentry_walk *walk)
{
    struct call_name *name = walk->name;
    const struct dentry *dentry = walk->dentry;
    const struct vfsmount *mnt = walk->mnt;
    if (dentry == walk->root && mnt == walk->root_mnt) {
        name->head.is_cut = 0;
        return 1;
    }
    __u64 offset = bpf_core_field_offset(struct mount, mnt);
    if (dentry == BPF_CORE_READ(mnt, mnt_root)) {
        const struct mount *mount = (const void *)((const char *)mnt - offset);
        struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
        if (parent == mount) {
            name->head.is_cut = 0;
            return 1;
        }
        walk->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
        walk->mnt = (void *)((char *)parent + offset);
        return 0;
    }
    __u64 used = *(volatile __u16 *)&name->head.size;
    if (used > CALL_NAME_BYTES - COMPONENT_BYTES)
        return 1;
    long size = bpf_probe_read_kernel_str(name->text + used, COMPONENT_BYTES,
                                          BPF_CORE_READ(dentry, d_name.name));
    if (size <= 0)
        return 1;
    name->head.size = (__u16)(used + (__u64)size);
    walk->dentry = BPF_CORE_READ(dentry, d_parent);
    if (walk->dentry != dentry)
        return 0;
    name->head.kind = used ? NAME_IN_TREE : NAME_PSEUDO;
    name->head.is_cut = used != 0;
    return 1;
}

/*
 * Returns a key that changes with the file's name and its directory's. `known` is a map of the keys
 * whose names need not be read again, or NULL; `name` is left absent for those.
 */
static __always_inline __u64 name_file(const struct task_struct___calls *task,
                                       const struct open_file *file, void *known, int needs_name,
                                       struct call_name *name)
{
    const struct dentry *dentry = file->dentry;
    const struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
    __u64 number = BPF_CORE_READ(inode, i_ino);
    __u32 type = parent == dentry ? BPF_CORE_READ(inode, i_mode) & FILE_TYPE : 0;
    name->head = (struct call_name_head){(__u32)number};
    if (type == TYPE_SOCKET) {
        name_socket(file->file, name);
        return hash_name(name);
    }
    /* Addresses and inode numbers are both used again soon after a directory is removed. */
    __u64 key = mix(mix((__u64)file->mnt, (__u64)parent), number);
    key = mix(mix(key, BPF_CORE_READ(inode, i_generation)), BPF_CORE_READ(parent, d_name.hash_len));
    key = mix(key, BPF_CORE_READ(dentry, d_name.hash_len)) | 1;
    if (!needs_name && bpf_map_lookup_elem(known, &key))
        return key;
    if (type == TYPE_FIFO) {
        name->head.kind = NAME_PIPE;
        return key;
    }
    name->head.kind = NAME_IN_TREE;
    name->head.is_cut = 1;
    struct dentry_walk walk = {file->mnt, BPF_CORE_READ(task, fs, root.mnt), file->dentry,
                               BPF_CORE_READ(task, fs, root.dentry), name};
    bpf_loop(MOST_COMPONENTS, walk_up, &walk, 0);
    return key;
}
