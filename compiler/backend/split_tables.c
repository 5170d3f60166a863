#include "backend/split_tables.h"

#include "backend/literals.h"
#include "backend/names.h"

void print_split(Text *out, const char *field, const Split *split) {
    text_printf(out,
                "    .%s = {.present = %s, .dataset = %s, .root = %s,\n"
                "        .train_files = %s, .shuffle = %s, .drop_last = %s},\n",
                field, bool_literal(split->present), string_literal(out->arena, split->dataset),
                string_literal(out->arena, split->root), bool_literal(split->train_files),
                bool_literal(split->shuffle), bool_literal(split->drop_last));
}
