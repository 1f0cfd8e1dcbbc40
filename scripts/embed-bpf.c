/*
 * Turns a BPF object into C: the loader that libbpf generates for it, which src/sys/bpf.h runs.
 * bpftool's light skeletons do the same, but compile only against one version of libbpf's headers.
 * usage: embed-bpf SYMBOL OBJECT >OUTPUT.c
 */
#include <bpf/libbpf.h>
#include <stdio.h>

static void print_bytes(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        printf("%s\\%03o", i % 24 ? "" : i ? "\"\n\"" : "\"", (unsigned char)bytes[i]);
    printf("\", %zu,\n", size);
}

int main(int argc, char **argv)
{
    struct gen_loader_opts loader = {.sz = sizeof loader};
    struct bpf_object *object = argc == 3 ? bpf_object__open(argv[2]) : NULL;
    if (!object || bpf_object__gen_loader(object, &loader) || bpf_object__load(object)) {
        fputs("embed-bpf: cannot make a loader; usage: embed-bpf SYMBOL OBJECT\n", stderr);
        return 1;
    }
    printf("#include \"sys/bpf.h\"\nconst struct embedded_bpf %s = {\n", argv[1]);
    print_bytes(loader.data, loader.data_sz);
    print_bytes(loader.insns, loader.insns_sz);
    fputs("{", stdout);
    const struct bpf_map *map;
    bpf_object__for_each_map(map, object)
    {
        printf("\"%s\", ", bpf_map__name(map));
    }
    fputs("},\n{", stdout);
    struct bpf_program *program;
    bpf_object__for_each_program(program, object)
    {
        printf("\"%s\", ", bpf_program__name(program));
    }
    puts("}};");
    bpf_object__close(object);
    return fclose(stdout) != 0;
}
