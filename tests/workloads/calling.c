/* Makes system calls whose number, files and callers are known. usage: calling MODE [COUNT] */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static long count;

APART static void write_log(int fd)
{
    for (long i = 0; i < 3 * count; i++)
        MUST(write(fd, "x", 1) == 1);
}

APART static void write_journal(int fd)
{
    for (long i = 0; i < count; i++)
        MUST(write(fd, "four", 4) == 4);
}

APART static void nap(void)
{
    MUST(syscall(SYS_nanosleep, &(struct timespec){0, 30000000}, NULL) == 0);
}

/* Both files have the same descriptor, and every path has the same address. */
static void files(void)
{
    int fd = open("log", O_WRONLY | O_CREAT, 0600);
    write_log(fd);
    close(fd);
    MUST(open("./journal", O_WRONLY | O_CREAT, 0600) == fd);
    write_journal(fd);
    for (long i = 0; i < count; i++) {
        char path[32];
        snprintf(path, sizeof path, "%s", i % 4 ? "/nonexistent/conf" : "log/below");
        MUST(syscall(SYS_faccessat, AT_FDCWD, path, F_OK) < 0);
    }
    nap();
}

static void *only_call(void *unused)
{
    for (long i = 0; i < count; i++)
        syscall(SYS_getppid);
    return unused;
}

static void family(void)
{
    pid_t child = fork();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        MUST(pthread_create(&threads[i], NULL, only_call, NULL) == 0);
    only_call(NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    MUST(!child || wait(NULL) == child);
}

static void sockets(void)
{
    struct sockaddr_in inet = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {AF_UNIX, "door"};
    struct sockaddr *addresses[] = {(struct sockaddr *)&inet, (struct sockaddr *)&local};
    socklen_t sizes[] = {sizeof inet, sizeof local};
    for (int i = 0; i < 2; i++) {
        int server = socket(addresses[i]->sa_family, SOCK_STREAM, 0);
        int client = socket(addresses[i]->sa_family, SOCK_STREAM, 0);
        MUST(!bind(server, addresses[i], sizes[i]) && !listen(server, 1));
        MUST(!getsockname(server, addresses[i], &sizes[i]));
        MUST(!connect(client, addresses[i], sizes[i]) && write(client, "ab", 2) == 2);
    }
    int ends[2];
    struct stat status;
    MUST(!pipe(ends) && write(ends[1], "abc", 3) == 3 && !fstat(ends[1], &status));
    MUST(eventfd_write(eventfd(0, 0), 1) == 0);
    printf("%d %lu\n", ntohs(inet.sin_port), (unsigned long)status.st_ino);
}

static void odd(void)
{
    /* This path's page is first touched by the kernel. */
    int fd = open("text", O_RDWR | O_CREAT, 0600);
    MUST(write(fd, "/untouched\033[0m", 15) == 15);
    syscall(SYS_faccessat, AT_FDCWD, mmap(NULL, 15, PROT_READ, MAP_PRIVATE, fd, 0), F_OK);
    syscall(SYS_faccessat, AT_FDCWD, 8L, F_OK);
    syscall(1000);
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    MUST(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    MUST(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    only_call(NULL);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (!strcmp(mode, "files"))
        files();
    else if (!strcmp(mode, "sockets"))
        sockets();
    else if (!strcmp(mode, "odd"))
        odd();
    else if (!strcmp(mode, "family") || (!strcmp(mode, "told") && getchar() != EOF))
        family();
    else
        only_call(NULL);
    return 0;
}
