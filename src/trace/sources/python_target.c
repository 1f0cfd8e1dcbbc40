#include "trace/sources/python_target.h"

#include "sys/foreign.h"

static bool is_python(const char *path)
{
    return after_prefix(basename(path), "python");
}

static int command_is_python(const char *command)
{
    struct path found;
    if (is_python(command))
        return true;
    if (!strchr(command, '/') && !path_search(&found, getenv("PATH"), command, X_OK))
        return error_if_shortage(NULL, -errno);
    struct stat info;
    GUARD(fd_close) int fd = foreign_open(strchr(command, '/') ? command : found.text, &info);
    char line[256] = "";
    if (fd < 0 || read(fd, line, sizeof line - 1) < 0)
        return error_if_shortage(NULL, -errno);
    line[strcspn(line, "\n")] = '\0';
    return after_prefix(line, "#!") && strstr(line, "python");
}

static bool runs_python(const pid_vec *ids)
{
    vec_each(id, ids) {
        struct path link;
        struct path program = {""};
        if (readlink(path_printf(&link, "/proc/%d/exe", *id), program.text, PATH_MAX - 1) > 0 &&
            is_python(program.text))
            return true;
    }
    return false;
}

int target_is_python(const struct selection *selection)
{
    if (selection->pids.len || selection->tids.len)
        return runs_python(&selection->pids) || runs_python(&selection->tids);
    return selection->argv ? command_is_python(selection->argv[0]) : 0;
}
