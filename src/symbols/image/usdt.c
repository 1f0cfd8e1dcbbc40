#include "symbols/image/usdt.h"

#include <stdio.h>

#include "base/text.h"
#include "symbols/image/elf_symbol.h"

enum {
    NOTE_STAPSDT = 3
};

static struct cursor take_padded(struct cursor *notes, size_t size)
{
    const char *start = cursor_take(notes, size);
    cursor_take(notes, min_u64(-size & 3, notes->left));
    return start ? (struct cursor){start, size} : (struct cursor){"", 0};
}

bool usdt_next(struct cursor *notes, size_t word, struct usdt_note *note)
{
    while (notes->left) {
        uint32_t owner_size = cursor_u32(notes);
        uint32_t body_size = cursor_u32(notes);
        uint32_t type = cursor_u32(notes);
        struct cursor owner = take_padded(notes, owner_size);
        struct cursor body = take_padded(notes, body_size);
        if (notes->failed || type != NOTE_STAPSDT || !streq(cursor_text(&owner), "stapsdt"))
            continue;
        note->address = cursor_word(&body, word);
        note->base = cursor_word(&body, word);
        note->semaphore = cursor_word(&body, word);
        note->provider = cursor_text(&body);
        note->name = cursor_text(&body);
        if (!body.failed)
            return true;
    }
    return false;
}

int usdt_places(const struct binary *binary, const char *provider, const char *name,
                probe_place_vec *places, struct nearest *near)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_section(binary, ".note.stapsdt", &header);
    Elf_Data *data = section ? binary_data(binary, section) : NULL;
    if (!data || !data->d_buf)
        return 0;
    bool has_base = binary_section(binary, ".stapsdt.base", &header);
    size_t word = gelf_getclass(binary->elf) == ELFCLASS32 ? 4 : 8;
    struct cursor notes = {data->d_buf, data->d_size};
    for (struct usdt_note note; usdt_next(&notes, word, &note);) {
        if (!streq(note.name, name) || (provider && !streq(note.provider, provider))) {
            char whole[sizeof near->best];
            snprintf(whole, sizeof whole, "%s:%s", note.provider, note.name);
            if (near)
                nearest_offer(near, whole);
            continue;
        }
        /* A tool that moves the sections after linking leaves the notes as they were. */
        uint64_t moved = has_base && note.base ? header.sh_addr - note.base : 0;
        struct probe_place place = {0};
        /* The linker gives the address 0 to a probe in code that it has dropped. */
        if (note.address && binary_to_offset(binary, note.address + moved, &place.offset) &&
            (!note.semaphore || binary_to_offset(binary, note.semaphore + moved, &place.semaphore)))
            TRY(vec_push(places, place));
    }
    return 0;
}

int usdt_find(const char *path, const char *provider, const char *name, probe_place_vec *places,
              struct tally_error *err)
{
    int failure = 0;
    struct binary *binary;
    TRY(elf_open_to_probe(path, &failure, &binary, err));
    struct nearest near = {0};
    char whole[sizeof near.best];
    snprintf(whole, sizeof whole, "%s:%s", provider, name);
    near.word = whole;
    int rc = usdt_places(binary, provider, name, places, &near);
    binary_close(binary);
    if (rc < 0 || failure)
        return error_shortage(err, failure ?: -rc);
    if (places->len)
        return 0;
    error_write(err, ENOENT, "%.200s has no USDT probe '%s'", path, whole);
    if (near.best[0])
        error_hint(err, "did you mean '%s'?", near.best);
    else
        error_hint(err, "'readelf -n' lists a file's probes");
    return -ENOENT;
}
