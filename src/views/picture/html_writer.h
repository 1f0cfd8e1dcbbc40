/* What the kinds of page share. The data is JSON, which page/data.js reads. */
#pragma once

#include "base/json.h"
#include "views/picture/flame.h"

/* A zeroed struct is empty. */
struct html_writer {
    const struct profile *profile;
    struct flame flame;
    const uint32_t *flame_nodes;
    struct buf data, visible, text;
    struct json json;
};

/* Opens the data's object, and writes the functions and stacks of `flame`. */
void html_open(struct html_writer *page);
/* Writes what was recorded, with its notes. */
void html_put_recording(struct html_writer *page, const struct profile *profile);
/* Does both for a page of one profile. */
int html_begin(struct html_writer *page, const struct profile *profile);
/* Fails only for a shortage or a disk error. `folder` is as for source_file_read(). */
int html_put_source(struct html_writer *page, const char *folder);
/* Closes the object, and writes the page around it. */
int html_finish(struct html_writer *page, struct buf *out);
void html_writer_fini(struct html_writer *page);

/* Escapes control characters and bad bytes as for a terminal, since HTML would hide them. */
void html_put_text(struct html_writer *page, const char *key, const char *text);
/* Writes the contents of `text`, and empties it. */
void html_put_pending(struct html_writer *page, const char *key);
/* Adds a number to `text`, in a few letters. */
void html_pack(struct html_writer *page, uint64_t number);
