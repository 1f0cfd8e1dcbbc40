#include "stacks/v8/functions.h"

enum {
    SHARED_DATA = 8,
    WRAPPED = 8, /* the only pointer of an object that stands for another */
    SCOPE_LOCAL_COUNT = 24,
    MOST_LISTED_LOCALS = 74, /* the names of more are in one hash table */
    WORD = 8,
};

enum asker {
    FOR_FRAME,
    FOR_CODE,
};

void js_functions_fini(struct js_functions *functions)
{
    vec_each(function, &functions->functions)
        vec_fini(&function->lines);
    vec_fini(&functions->functions);
    map_fini(&functions->by_shared);
    map_fini(&functions->by_bytecode);
    v8_scripts_fini(&functions->scripts);
    *functions = (struct js_functions){0};
}

uint64_t js_find_bytecode(struct v8_heap *heap, uint64_t data)
{
    const struct v8_build *build = v8_build_of(heap);
    for (int step = 0; step < 3; step++) {
        uint32_t type = v8_type(heap, data);
        if (type == build->constants[V8_BYTECODE_TYPE])
            return data;
        bool is_code = type == build->constants[V8_CODE_TYPE];
        if (!is_code && type != build->constants[V8_INTERPRETER_DATA_TYPE])
            break;
        data = v8_field(heap, data, is_code ? build->version.code_data : WRAPPED);
    }
    return 0;
}

/*
 * After its variables, a scope has the function's name and a slot's number; then, unless it is a
 * whole script's, the name that V8 has inferred; and in older versions its start. Returns that.
 */
static uint64_t read_scope(struct v8_heap *heap, uint64_t scope, struct buf *name)
{
    const struct v8_version *version = &v8_build_of(heap)->version;
    uint64_t locals = v8_smi(v8_field(heap, scope, SCOPE_LOCAL_COUNT));
    uint64_t at =
        version->scope_locals + WORD * (locals + (locals > MOST_LISTED_LOCALS ? 1 : locals));
    uint64_t inferred = v8_field(heap, scope, at + 2ULL * WORD);
    /* A module's scope has one more word before them, and no name. */
    if (v8_is_smi(v8_field(heap, scope, at + WORD))) {
        v8_string_read(heap, v8_field(heap, scope, at), name);
        if (!name->len)
            v8_string_read(heap, inferred, name);
    }
    return version->scope_start  ? v8_field(heap, scope, version->scope_start)
           : v8_is_smi(inferred) ? inferred
                                 : v8_field(heap, scope, at + 3ULL * WORD);
}

/* Returns the function's number, or 0. */
static uint32_t read_name(struct v8_heap *heap, const struct v8_script *script, uint64_t named)
{
    char storage[128];
    GUARD(buf_fini) struct buf name = BUF_IN(storage);
    uint32_t line = 0;
    if (v8_has_type(heap, named, V8_SCOPE_TYPE))
        line = lines_find(&script->lines, v8_smi(read_scope(heap, named, &name)));
    else
        v8_string_read(heap, named, &name);
    if (!name.len)
        buf_printf(&name, "<anonymous> (%s:%u)", *script->path ? basename(script->path) : "eval",
                   line);
    if (!runtime_keep(heap->reader, name.failed ? -ENOMEM : 0) || heap->reader->memory.is_gone)
        return 0;
    return runtime_name_function(heap->reader, buf_text(&name), script->path, line);
}

static void read_lines(struct js_functions *functions, struct v8_heap *heap,
                       struct js_function *function)
{
    GUARD(buf_fini) struct buf bytes = {0};
    size_t before = function->lines.cap;
    function->lines.len = 0;
    if (!v8_read_bytes(
            heap, v8_field(heap, function->bytecode, v8_build_of(heap)->version.bytecode_positions),
            &bytes))
        return;
    struct cursor table = {buf_text(&bytes), bytes.len};
    /* The check of the stack at a function's entry is at offset -1. */
    struct v8_position position = {-1};
    while (v8_position_next(&table, &position) &&
           runtime_keep(
               heap->reader,
               lines_add(&function->lines, position.code_offset < 0 ? 0 : position.code_offset,
                         v8_source_line(&functions->scripts, function->script, position.source))))
        continue;
    functions->bytes += (function->lines.cap - before) * sizeof *function->lines.items;
}

/*
 * The addresses do not vouch for the name. A freed function points to its successor's script as
 * soon as that exists, and the successor's other parts may then get the old addresses too. So the
 * name is read again: for frames less often as it ages, and always for code, which keeps it.
 */
static bool is_name_due(const struct js_function *function, uint64_t now, enum asker asker)
{
    return asker == FOR_CODE ||
           now - function->named_at >= (function->named_at - function->found_at) / 4;
}

static void refresh(struct js_functions *functions, struct v8_heap *heap,
                    struct js_function *function, enum asker asker)
{
    struct runtime_reader *reader = heap->reader;
    const struct v8_build *build = v8_build_of(heap);
    struct remote_struct shared;
    function->checked_at = reader->now;
    bool is_read = remote_read_struct(&reader->memory, function->shared - 1,
                                      build->version.shared_script + WORD, &shared);
    /* The last samples are unwound after the exit. */
    if (!is_read && reader->memory.is_gone)
        return;
    uint64_t named = remote_field(&shared, build->version.shared_name, WORD);
    uint64_t script = remote_field(&shared, build->version.shared_script, WORD);
    uint64_t bytecode = js_find_bytecode(heap, remote_field(&shared, SHARED_DATA, WORD));
    uint64_t identity = hash_word(hash_word(named) ^ bytecode) ^ v8_script_id(heap, script);
    bool is_same = function->number && identity == function->identity;
    uint32_t index = MAP_NONE;
    if (v8_map_type(heap, remote_field(&shared, 0, WORD)) == build->constants[V8_SHARED_TYPE])
        index = is_same ? function->script : v8_scripts_find(&functions->scripts, heap, script);
    if (is_same && index != MAP_NONE && !is_name_due(function, reader->now, asker))
        return;
    function->named_at = reader->now;
    uint32_t number =
        index == MAP_NONE ? 0 : read_name(heap, &functions->scripts.scripts.items[index], named);
    if (reader->memory.is_gone || (is_same && number == function->number))
        return;
    function->number = number;
    if (!number)
        return;
    function->identity = identity;
    function->found_at = reader->now;
    function->script = index;
    function->bytecode = bytecode;
    function->bytecode_size = v8_smi(v8_field(heap, bytecode, V8_LENGTH));
    heap->doubted_at = reader->now;
    read_lines(functions, heap, function);
    functions->bytes += 4UL * WORD;
    runtime_keep(reader, map_put(&functions->by_bytecode, bytecode,
                                 (uint32_t)(function - functions->functions.items)));
}

static const struct js_function *checked(struct js_functions *functions, struct v8_heap *heap,
                                         uint32_t index, enum asker asker)
{
    struct js_function *function = &functions->functions.items[index];
    refresh(functions, heap, function, asker);
    return function->number ? function : NULL;
}

static const struct js_function *find(struct js_functions *functions, struct v8_heap *heap,
                                      uint64_t shared, enum asker asker)
{
    uint32_t index = map_get(&functions->by_shared, shared);
    if (index == MAP_NONE) {
        index = (uint32_t)functions->functions.len;
        if (!v8_has_type(heap, shared, V8_SHARED_TYPE) ||
            !runtime_keep(heap->reader,
                          vec_push(&functions->functions, (struct js_function){shared})
                              ?: map_put(&functions->by_shared, shared, index)))
            return NULL;
        functions->bytes += 2 * sizeof(struct js_function);
    }
    return checked(functions, heap, index, asker);
}

const struct js_function *js_function_of_shared(struct js_functions *functions,
                                                struct v8_heap *heap, uint64_t shared)
{
    if (!v8_has_type(heap, shared, V8_SHARED_TYPE))
        shared = v8_field(heap, shared, WRAPPED);
    return find(functions, heap, shared, FOR_CODE);
}

const struct js_function *js_function_of_bytecode(struct js_functions *functions,
                                                  struct v8_heap *heap, uint64_t bytecode,
                                                  uint64_t closure)
{
    uint32_t index = map_get(&functions->by_bytecode, bytecode);
    const struct js_function *function =
        index == MAP_NONE ? NULL : &functions->functions.items[index];
    bool is_known = index != MAP_NONE && function->number && function->bytecode == bytecode;
    if (is_known && v8_is_recent(heap, function->checked_at))
        return function;
    /* The closure comes first, since a freed function may still point to a reused address. */
    function = find(functions, heap,
                    v8_field(heap, closure, v8_build_of(heap)->version.function_shared), FOR_FRAME);
    if (is_known && (!function || function->bytecode != bytecode))
        function = checked(functions, heap, index, FOR_FRAME);
    return function && bytecode && function->bytecode == bytecode ? function : NULL;
}
