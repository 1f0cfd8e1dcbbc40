#include "cmd/cli/input_options.h"
#include "symbols/image/binary.h"
#include "symbols/image/debug_file.h"
#include "symbols/image/kallsyms.h"
#include "views/contents/contents.h"

static const struct cli_option options[] = {
    {.help = "Options"},
    {'i', "input", "FILE", "a recording or a binary; by default perf.data; - is stdin"},
    {'H', "with-hits", NULL, "only the binaries that are in a sample's stack"},
    {'k', "kernel", NULL, "the build ID of the running kernel"},
    {'f', "force"},
    {'v', "verbose"},
};

static const struct cli_syntax syntax = {
    .command = "buildid-list",
    .usage = "usage: tally buildid-list [OPTION]...\n\n"
             "Lists the build IDs of the binaries in a recording.\n",
    .examples = "  tally buildid-list --with-hits\n"
                "  tally buildid-list -i /bin/sh\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

struct buildid_request {
    struct input_options input;
    bool only_hit, of_kernel;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct buildid_request *request = context;
    request->only_hit |= option->id == 'H';
    request->of_kernel |= option->id == 'k';
    return input_handle(&request->input, option, text, err);
}

static int print_id(const uint8_t *id, size_t size, const char *owner, struct tally_error *err)
{
    if (!size)
        return error_set(err, ENODATA, "%.200s shows no build ID", owner);
    GUARD(buf_fini) struct buf out = {0};
    buf_printf(&out, "%s\n", build_id_text(&(struct build_id_text){0}, id, size));
    return cli_write(NULL, &out, err);
}

static int print_kernel_id(struct tally_error *err)
{
    static const char notes[] = "/sys/kernel/notes";
    uint8_t id[BUILD_ID_BYTES], size;
    int rc = kernel_build_id(notes, id, &size);
    return rc < 0 ? error_shortage(err, -rc) : print_id(id, size, notes, err);
}

static int list_ids(struct replay *replay, const void *only_hit, struct buf *out,
                    struct tally_error *err)
{
    return contents_build_ids(replay, *(const bool *)only_hit, out, err);
}

static int list(struct buildid_request *request, struct tally_error *err)
{
    if (request->of_kernel)
        return print_kernel_id(err);
    const char *path = request->input.replay.input;
    int failure = 0;
    struct binary *binary = path && !streq(path, "-") ? binary_open_path(path, &failure) : NULL;
    if (!binary)
        return failure ? error_shortage(err, failure)
                       : input_print(&request->input, list_ids, &request->only_hit, err);
    int rc = print_id(binary->build_id, binary->build_id_size, path, err);
    binary_close(binary);
    return rc;
}

int command_buildid_list(int argc, char **argv)
{
    struct tally_error err;
    struct buildid_request request = {0};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, &request, &words, &err);
    if (rc == 0)
        rc = input_refuse_word(syntax.command, argv[words], &err) ?: list(&request, &err);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
