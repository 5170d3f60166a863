// model.c's description of the data.
#ifndef GRADCC_BACKEND_SPLIT_TABLES_H
#define GRADCC_BACKEND_SPLIT_TABLES_H

#include "ir/split.h"
#include "support/text.h"

// Prints the subsets and transforms that print_split refers to; nothing if there are none.
void print_split_tables(Text *out, const char *field, const Split *split);
// Prints the initialiser of one of the model's fields.
void print_split(Text *out, const char *field, const Split *split);

#endif
