#include "stacks/v8/build.h"

#include "stacks/runtime/exports.h"

enum {
    WHOLE_POINTER_SMI_SHIFT = 31
};

/* Those of Node 18, 20, 22 and 24. */
const struct v8_version v8_versions[V8_VERSIONS] = {
    {10, 2, 24, 16, 32, 32, 0, 32, 54, 0, 128, 16, 24, 48, 40, 2, 5, 6, 7},
    {11, 3, 24, 16, 32, 32, 0, 32, 54, 8, 16, 16, 24, 48, 56, 2, 5, 6, 7},
    {12, 4, 32, 16, 32, 32, 0, 24, 64, 8, 32, 8, 16, 48, 52, 2, 5, 6, 7},
    {13, 6, 32, 24, 40, 48, 32, 24, 64, 8, 32, 8, 16, 52, 56, 3, 6, 7, 8, 12},
};

static const char *const constant_names[V8_CONSTANTS] = {
    [V8_SMI_SHIFT] = "SmiShiftSize",
    [V8_BYTECODE_TYPE] = "type_BytecodeArray__BYTECODE_ARRAY_TYPE",
    [V8_CODE_TYPE] = "type_Code__CODE_TYPE",
    [V8_STREAM_TYPE] = "type_InstructionStream__INSTRUCTION_STREAM_TYPE",
    [V8_INTERPRETER_DATA_TYPE] = "type_InterpreterData__INTERPRETER_DATA_TYPE",
    [V8_SCOPE_TYPE] = "type_ScopeInfo__SCOPE_INFO_TYPE",
    [V8_SCRIPT_TYPE] = "type_Script__SCRIPT_TYPE",
    [V8_SHARED_TYPE] = "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE",
    [V8_BASELINE_KIND] = "CodeKindBaseline",
    [V8_WASM_FRAME] = "frametype_WasmFrame",
    [V8_ARRAY_REGISTER] = "InterpreterBytecodeArrayRegister",
    [V8_OFFSET_REGISTER] = "InterpreterBytecodeOffsetRegister",
};

struct description {
    const struct binary *binary;
    struct v8_build *build;
    uint32_t major, minor;
};

static void take_constant(void *context, const char *name, const GElf_Sym *symbol)
{
    struct description *own = context;
    for (size_t i = 0; i < V8_CONSTANTS; i++)
        if (streq(name + strlen("v8dbg_"), constant_names[i]))
            exports_read(own->binary, symbol->st_value, &own->build->constants[i],
                         sizeof(uint32_t));
}

static void take_variable(void *context, const char *name, const GElf_Sym *symbol)
{
    struct description *own = context;
    struct v8_build *build = own->build;
    if (streq(name, "_ZN2v88internal7Version6major_E"))
        exports_read(own->binary, symbol->st_value, &own->major, sizeof own->major);
    if (streq(name, "_ZN2v88internal7Version6minor_E"))
        exports_read(own->binary, symbol->st_value, &own->minor, sizeof own->minor);
    if (streq(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE") &&
        symbol->st_size <= sizeof build->bytecode_sizes &&
        exports_read(own->binary, symbol->st_value, build->bytecode_sizes, symbol->st_size))
        build->bytecode_count = symbol->st_size / V8_OPERAND_SCALES;
}

bool v8_describe(const struct binary *binary, void *build, struct buf *refusal)
{
    struct description own = {binary, build};
    exports_each(binary, "v8dbg_", false, take_constant, &own);
    exports_each(binary, "_ZN2v88internal", false, take_variable, &own);
    if (!own.build->bytecode_count)
        exports_each(binary, "_ZN2v88internal", true, take_variable, &own);
    uint32_t *constants = own.build->constants;
    constants[V8_STREAM_TYPE] = constants[V8_STREAM_TYPE] ?: constants[V8_CODE_TYPE];
    array_each(version, v8_versions)
        if (version->major == own.major && version->minor == own.minor)
            own.build->version = *version;
    if (!own.build->version.major)
        buf_printf(refusal, "version %u.%u of V8", own.major, own.minor);
    else if (!exports_are_native(binary) || constants[V8_SMI_SHIFT] != WHOLE_POINTER_SMI_SHIFT)
        buf_puts(refusal, "a build of V8 with 32-bit pointers");
    return !refusal->len && !refusal->failed;
}
