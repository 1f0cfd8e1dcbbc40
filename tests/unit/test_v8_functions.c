/* The names of JavaScript functions, in a made-up heap where the collector reuses addresses. */
#include "stacks/v8/functions.h"
#include "stacks/v8/v8.h"
#include "unit.h"

enum object {
    META_MAP,
    STRING_MAP,
    SCRIPT_MAP,
    SHARED_MAP,
    NAME,
    SCRIPT,
    SHARED,
    OBJECTS,
};

enum {
    HEAP = 0x100000,
    OBJECT_BYTES = 256,
    MAP_TYPE = 12,
    ONE_BYTE_STRING = 8,
    STRING_LENGTH = 12,
    STRING_CHARACTERS = 16,
    SCRIPT_ID = 64,
};

static char objects[OBJECTS][OBJECT_BYTES];

static size_t read_heap(void *context, uint64_t addr, void *to, size_t size)
{
    if (addr - HEAP > sizeof objects - size)
        return 0;
    memcpy(to, (const char *)objects + (addr - HEAP), size);
    return size;
}

static uint64_t tagged(enum object object)
{
    return HEAP + (uint64_t)object * OBJECT_BYTES + 1;
}

static void put(enum object object, size_t offset, uint64_t word)
{
    memcpy(objects[object] + offset, &word, sizeof word);
}

static void put_map(enum object map, uint32_t type)
{
    put(map, 0, tagged(META_MAP));
    put(map, MAP_TYPE, type);
}

static void put_name(const char *name)
{
    put(NAME, STRING_LENGTH, strlen(name));
    memcpy(objects[NAME] + STRING_CHARACTERS, name, strlen(name));
}

static const char *name_now(struct js_functions *functions, struct v8_heap *heap)
{
    remote_begin(&heap->reader->memory, 0);
    const struct js_function *function = js_function_of_shared(functions, heap, tagged(SHARED));
    assert_non_null(function);
    return heap->reader->functions->list.items[function->number - 1].name;
}

static void test_a_successor_whose_script_was_seen_before_it_gets_its_own_name(void **state)
{
    struct v8_build build = {v8_versions[0]};
    for (uint32_t i = 0; i < V8_CONSTANTS; i++)
        build.constants[i] = V8_FIRST_NONSTRING + i;
    put_map(META_MAP, V8_FIRST_NONSTRING + V8_CONSTANTS);
    put_map(STRING_MAP, ONE_BYTE_STRING);
    put_map(SCRIPT_MAP, build.constants[V8_SCRIPT_TYPE]);
    put_map(SHARED_MAP, build.constants[V8_SHARED_TYPE]);
    put(NAME, 0, tagged(STRING_MAP));
    put(SCRIPT, 0, tagged(SCRIPT_MAP));
    put(SHARED, 0, tagged(SHARED_MAP));
    put(SHARED, build.version.shared_name, tagged(NAME));
    put(SHARED, build.version.shared_script, tagged(SCRIPT));
    GUARD(runtime_functions_fini) struct runtime_functions named = {0};
    struct runtime_reader reader = {&v8_runtime, &build, .memory.read = read_heap,
                                    .functions = &named};
    struct v8_heap heap = {&reader};
    GUARD(js_functions_fini) struct js_functions functions = {0};

    put_name("first");
    assert_string_equal(name_now(&functions, &heap), "first");
    put(SCRIPT, SCRIPT_ID, 1ULL << 32);
    assert_string_equal(name_now(&functions, &heap), "first");
    put_name("other");
    assert_string_equal(name_now(&functions, &heap), "other");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_successor_whose_script_was_seen_before_it_gets_its_own_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
