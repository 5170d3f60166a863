// Numbers and tables, for people to read.
#ifndef GRADCC_INSPECT_FORMAT_H
#define GRADCC_INSPECT_FORMAT_H

#include "support/text.h"

#include <stdint.h>

// "1,199,882"
const char *grouped(Arena *arena, int64_t number);
// "4.7 MB", for the unit "B"
const char *amount_text(Arena *arena, double amount, const char *unit);
int screen_width(const char *text);

// Start one with `Table table = {.arena = arena, .alignments = "llr"};`: a letter for each column,
// to align it.
typedef struct {
    Arena *arena;
    const char *alignments;
    LIST(const char *) cells;
} Table;

// Takes a string for each column.
#define ADD_ROW(table, ...) table_add_row(table, (const char *const[]){__VA_ARGS__, NULL})
void table_add_row(Table *table, const char *const *cells);
void print_table(Text *out, const Table *table);

#endif
