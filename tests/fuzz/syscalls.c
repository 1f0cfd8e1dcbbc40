/* A system call's format in tracefs, then a NUL, then a sample of the BPF program for that call. */
#include "views/syscalls/syscalls.h"
#include "fuzz.h"

static bool run(struct cursor input, unsigned way)
{
    static struct syscall_table table;
    syscall_table_init(&table);
    const char *format = cursor_text(&input);
    uint32_t number = header_syscalls->number;
    CHECK(syscall_table_take_format(&table, number, format) == 0);
    const struct syscall_type *type = &table.types[number];
    array_each(index, type->shape.strings)
        CHECK(*index == NO_ARGUMENT || type->arguments[*index].kind == ARGUMENT_STRING);
    struct traced_call call;
    bool is_whole = traced_call_decode(&call, input);
    if (is_whole) {
        call.head.number = call.head.number ?: number;
        GUARD(buf_fini) struct buf out = {0};
        struct syscall_line line = {&table, &call, "comm"};
        if (way)
            syscall_line_json(&line, &(struct json){&out});
        else
            syscall_line_text(&line, &out);
        (way ? check_json : check_text)(&out);
    }
    syscall_table_fini(&table);
    return is_whole;
}

const struct fuzz_target syscalls_target = {"syscalls", run, 2};
