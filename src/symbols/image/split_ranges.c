/* The range lists of a split unit: DWARF 5's, and those of GNU's extension to DWARF 4. */
#include <dwarf.h>

#include "base/leb128.h"
#include "symbols/image/split_dwarf.h"

enum {
    RANGE_LISTS_HEADER = 12
};

static uint64_t take_address(const struct split_unit *unit, struct cursor *cursor)
{
    return unit->address_size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static uint64_t take_indexed_address(const struct split_unit *unit, struct cursor *list)
{
    struct cursor table = unit->addresses;
    cursor_take(&table, cursor_uleb(list) * unit->address_size);
    uint64_t address = take_address(unit, &table);
    list->failed |= table.failed;
    return address;
}

static struct cursor find_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    struct cursor value = unit->entries;
    cursor_take(&value, (uintptr_t)attribute->valp - (uintptr_t)value.at);
    struct cursor list = unit->range_lists;
    if (attribute->form == DW_FORM_rnglistx) {
        cursor_take(&list, RANGE_LISTS_HEADER);
        struct cursor offsets = list;
        cursor_take(&offsets, cursor_uleb(&value) * sizeof(uint32_t));
        cursor_take(&list, cursor_u32(&offsets));
        list.failed |= offsets.failed;
    } else {
        cursor_take(&list, cursor_u32(&value));
    }
    list.failed |= value.failed;
    return list;
}

static bool next_in_dwarf4(struct range_walk *walk)
{
    uint64_t selects_base = walk->split->address_size == 4 ? UINT32_MAX : UINT64_MAX;
    for (;;) {
        uint64_t start = take_address(walk->split, &walk->list);
        uint64_t end = take_address(walk->split, &walk->list);
        if (start != selects_base) {
            walk->start = walk->base + start;
            walk->end = walk->base + end;
            return start || end;
        }
        walk->base = end;
    }
}

static bool next_in_dwarf5(struct range_walk *walk)
{
    const struct split_unit *unit = walk->split;
    struct cursor *list = &walk->list;
    for (;;) {
        uint8_t kind;
        cursor_copy(list, &kind, 1);
        bool is_indexed = kind <= DW_RLE_startx_length;
        if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
            return false;
        if (kind == DW_RLE_offset_pair) {
            walk->start = walk->base + cursor_uleb(list);
            walk->end = walk->base + cursor_uleb(list);
            return true;
        }
        walk->start = is_indexed ? take_indexed_address(unit, list) : take_address(unit, list);
        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address) {
            walk->base = walk->start;
            continue;
        }
        walk->end = kind == DW_RLE_startx_endx ? take_indexed_address(unit, list)
                    : kind == DW_RLE_start_end ? take_address(unit, list)
                                               : walk->start + cursor_uleb(list);
        return true;
    }
}

bool range_walk_next(struct range_walk *walk)
{
    if (!walk->split) {
        walk->at = dwarf_ranges(walk->die, walk->at, &walk->base, &walk->start, &walk->end);
        return walk->at > 0;
    }
    if (!walk->at++) {
        Dwarf_Attribute attribute;
        if (!dwarf_attr(walk->die, DW_AT_ranges, &attribute))
            return dwarf_lowpc(walk->die, &walk->start) == 0 &&
                   dwarf_highpc(walk->die, &walk->end) == 0;
        walk->list = find_list(walk->split, &attribute);
        walk->base = walk->split->base_address;
    }
    return (walk->split->is_dwarf5 ? next_in_dwarf5(walk) : next_in_dwarf4(walk)) &&
           !walk->list.failed;
}
