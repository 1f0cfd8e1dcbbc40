#include "stacks/native/process_code.h"

#include <fcntl.h>

#include "stacks/native/code_rows.h"
#include "stacks/native/paths.h"
#include "symbols/image/binary.h"
#include "sys/file.h"

enum {
    LARGEST_VDSO = 65536,
    SKID_BYTES = 128, /* of code that may run between an event and its interrupt */
    /* These stand in an answer's slot where a callee's address does. */
    ASK_NEVER_RETURNS = 1,
    ASK_FOLLOWS_CALL,
    UNSEEN_CALLEE,
};

#define NO_OFFSET UINT64_MAX

void process_code_fini(struct process_code *code)
{
    image_fini(&code->compat_vdso);
}

void process_code_read_vdso(struct process_code *code, pid_t pid, uint64_t start, uint64_t size,
                            int *failure)
{
    if (code->compat_vdso.binary || size > LARGEST_VDSO)
        return;
    struct path path;
    GUARD(fd_close) int fd = open(path_printf(&path, "/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC);
    char *copy = fd < 0 ? NULL : malloc(size);
    errno = copy ? 0 : errno;
    if (copy && pread(fd, copy, size, (off_t)start) == (ssize_t)size) {
        code->compat_vdso = (struct image){
            IMAGE_VDSO, {"[vdso]"}, .binary = binary_open_memory(copy, size, failure)};
        return;
    }
    *failure = !*failure && error_is_shortage(errno) ? errno : *failure;
    free(copy);
}

struct code_place {
    struct image *image; /* NULL if nothing is mapped there */
    uint64_t file_off;
};

static struct code_place find_place(struct process_code *code, const struct process *process,
                                    uint64_t addr)
{
    const struct mapping *mapping = process_find(process, addr);
    if (!mapping)
        return (struct code_place){0};
    struct image *image = mapping->image;
    if (code->open)
        code->open(code->context, image);
    if (image->kind == IMAGE_VDSO && addr <= UINT32_MAX &&
        !(image->binary && binary_machine(image->binary) == EM_386))
        image = &code->compat_vdso;
    return (struct code_place){image, mapping_offset(mapping, addr)};
}

static bool is_uprobe_page(const struct image *image)
{
    return image && image->kind != IMAGE_FILE && streq(image->identity.path ?: "", "[uprobes]");
}

const struct unwind_rule *process_code_look_up(struct process_code *code,
                                               const struct process *process, uint64_t pc,
                                               enum rule_wanted wanted)
{
    bool is_return = wanted == WANT_CALL;
    static const struct unwind_rule uprobe_rule = {RULE_UPROBE, .is_planted = true};
    /* A return probe's trampoline is the first byte of its page. */
    const struct mapping *next = is_return && pc % 4096 == 0 ? process_find(process, pc) : NULL;
    struct code_place place = find_place(code, process, pc - is_return);
    if (is_uprobe_page(next ? next->image : place.image))
        return &uprobe_rule;
    if (!place.image)
        return NULL;
    return rule_at(place.image, &code->spent, place.file_off, wanted);
}

/* False if the code there cannot be read. */
static bool open_code(struct process_code *code, struct code_place place, struct code *reader)
{
    if (!place.image)
        return false;
    code_init(reader, place.image, &code->spent);
    return reader->abi && !binary_changed(place.image->binary);
}

static const struct symbol *symbol_at(struct code_place place)
{
    return place.image ? symtab_find(&place.image->names, place.file_off) : NULL;
}

/* `goal` is NO_OFFSET for a frame in another image, which only an indirect jump can reach. */
static enum call_verdict follow_call(struct code *reader, uint64_t target, uint64_t goal)
{
    const struct symbol *function = symtab_find(&reader->image->names, goal);
    if (function && function->start == target)
        return CALL_PROVEN;
    struct code_path path;
    enum path_outcome outcome = path_to(reader, target, goal, &path);
    return outcome == PATH_FOUND ? CALL_PROVEN : outcome == PATH_NONE ? CALL_NONE : CALL_POSSIBLE;
}

static enum call_verdict check_call(struct process_code *code, const struct process *process,
                                    uint64_t return_address, uint64_t callee)
{
    struct code_place caller = find_place(code, process, return_address - 1);
    struct code_place frame = find_place(code, process, callee);
    struct code reader;
    if (!open_code(code, caller, &reader))
        return CALL_UNSEEN;
    uint64_t goal = frame.image == caller.image ? frame.file_off : NO_OFFSET;
    uint64_t end = caller.file_off + 1;
    enum call_verdict best = CALL_NONE;
    for (unsigned size = reader.abi->longest_call; size >= reader.abi->shortest_call; size--) {
        struct instruction call;
        if (!code_call_before(&reader, end, size, &call))
            continue;
        enum call_verdict verdict =
            call.flow == FLOW_CALL
                ? follow_call(&reader, end - size + (uint64_t)call.distance, goal)
                : CALL_POSSIBLE;
        best = verdict > best ? verdict : best;
    }
    return best;
}

/* Its answer is negative if it has none yet. */
static struct answer_slot *find_answer(struct process_code *code, const struct process *process,
                                       uint64_t addr, uint64_t other)
{
    struct answer_slot *slot =
        &code->answers[hash_word(hash_word(addr + process->version) ^ other) >>
                       (64 - ANSWER_SLOT_BITS)];
    if (slot->addr != addr || slot->other != other || slot->version != process->version)
        *slot = (struct answer_slot){addr, other, process->version, -1};
    return slot;
}

enum call_verdict process_code_check_call(struct process_code *code, const struct process *process,
                                          uint64_t return_address, uint64_t callee)
{
    const struct unwind_rule *rule = process_code_rule(code, process, return_address, true);
    if (!rule || rule->is_planted)
        return !rule ? CALL_NONE : rule->kind == RULE_ROOT ? CALL_PLANTED : CALL_UNSEEN;
    const struct mapping *mapping = process_find(process, callee);
    callee = mapping && mapping->image->kind != IMAGE_JIT ? callee : UNSEEN_CALLEE;
    struct answer_slot *slot = find_answer(code, process, return_address, callee);
    if (slot->answer < 0)
        slot->answer = (int)check_call(code, process, return_address, callee);
    return (enum call_verdict)slot->answer;
}

static bool ask(struct process_code *code, const struct process *process, uint64_t pc,
                uint64_t question)
{
    struct answer_slot *slot = find_answer(code, process, pc, question);
    if (slot->answer < 0) {
        struct code_place place = find_place(code, process, pc);
        struct code reader;
        slot->answer = open_code(code, place, &reader) &&
                       (question == ASK_NEVER_RETURNS ? code_never_returns(&reader, place.file_off)
                                                      : code_follows_call(&reader, place.file_off));
    }
    return slot->answer;
}

bool process_code_never_returns(struct process_code *code, const struct process *process,
                                uint64_t pc)
{
    return ask(code, process, pc, ASK_NEVER_RETURNS);
}

bool process_code_follows_call(struct process_code *code, const struct process *process,
                               uint64_t pc)
{
    return ask(code, process, pc, ASK_FOLLOWS_CALL);
}

bool process_code_same_function(struct process_code *code, const struct process *process,
                                uint64_t addr, uint64_t other)
{
    const struct symbol *function = symbol_at(find_place(code, process, addr));
    return addr == other || (function && function == symbol_at(find_place(code, process, other)));
}

bool process_code_has_just_called(struct process_code *code, const struct process *process,
                                  uint64_t addr, uint64_t callee)
{
    struct code_place caller = find_place(code, process, addr);
    struct code_place frame = find_place(code, process, callee);
    const struct symbol *own = symbol_at(caller);
    const struct symbol *function = symbol_at(frame);
    struct code reader;
    if (!own || !function || frame.image != caller.image || !open_code(code, caller, &reader))
        return false;
    uint64_t first = caller.file_off - min_u64(caller.file_off - own->start, SKID_BYTES);
    for (uint64_t at = first; at < caller.file_off; at++) {
        struct instruction call;
        if (code_decode(&reader, at, &call) && call.flow == FLOW_CALL &&
            at + (uint64_t)call.distance == function->start)
            return true;
    }
    return false;
}
