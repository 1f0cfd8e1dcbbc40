/*
 * Assembly often gives a function no size, so that it seems to reach the next symbol. In a stripped
 * file other functions may lie in between, and they must not get its name.
 */
#pragma once

#include "symbols/image/image.h"

/* As symtab_find(), after ending such a symbol where its code does. The names must be loaded. */
struct symbol *function_at(struct image *image, uint64_t file_off);
