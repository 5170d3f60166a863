#include "inspect/format.h"

#include <assert.h>
#include <string.h>
#include <uniwidth.h>

const char *grouped(Arena *arena, int64_t number) {
    if (number < 1000)
        return arena_printf(arena, "%d", (int)number);
    return arena_printf(arena, "%s,%03d", grouped(arena, number / 1000), (int)(number % 1000));
}

const char *amount_text(Arena *arena, double amount, const char *unit) {
    if (amount < 1000)
        return arena_printf(arena, "%.0f %s", amount, unit);
    const char *prefix = "kMGTP";
    for (amount /= 1000; amount >= 1000 && prefix[1]; amount /= 1000)
        prefix++;
    return arena_printf(arena, "%.1f %c%s", amount, *prefix, unit);
}

int screen_width(const char *text) {
    return u8_strwidth((const uint8_t *)text, "UTF-8");
}

void table_add_row(Table *table, const char *const *cells) {
    for (; *cells; cells++)
        PUSH(table->arena, table->cells, *cells);
    assert(table->cells.count % (int)strlen(table->alignments) == 0);
}

void print_table(Text *out, const Table *table) {
    int columns = (int)strlen(table->alignments), *widths = NEW_ARRAY(table->arena, int, columns);
    FOR_EACH (cell, table->cells)
        if (screen_width(cell) > widths[cell_at % columns])
            widths[cell_at % columns] = screen_width(cell);
    int blanks = 0; // held back, so that no line ends with any
    FOR_EACH (cell, table->cells) {
        int column = cell_at % columns, gap = widths[column] - screen_width(cell);
        bool on_right = table->alignments[column] == 'r';
        blanks += on_right ? gap : 0;
        if (*cell) {
            text_printf(out, "%*s%s", blanks, "", cell);
            blanks = 0;
        }
        blanks += 2 + (on_right ? 0 : gap);
        if (column + 1 == columns) {
            text_puts(out, "\n");
            blanks = 0;
        }
    }
}
