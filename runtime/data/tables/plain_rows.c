// Most lines of a large file hold nothing new: cells of the kinds, and the words, that their
// columns have had already. They change nothing but the table's own rows, so threads can share
// them. This decides nothing and reports nothing: it stops at any other line, which libcsv then
// reads.
#include "runtime/data/tables/table.h"

#include <float.h>
#include <pthread.h>
#include <string.h>

enum { MOST_PARTS = 16, LEAST_PART_BYTES = 1 << 17, LONGEST_WORD = 255 };

typedef struct {
    const GcTable *table;
    const char *text, *end; // `text` moves past the lines that are taken
    int32_t first, count;   // of its rows in the table
} Part;

static inline bool ends_cell(char c, char separator) {
    return c == separator || c == '\n' || c == '\r';
}

// The end of the cell's text, or null.
static const char *find_end(const char *at, bool quoted, char separator) {
    while (*at != '"' && !ends_cell(*at, quoted ? '\n' : separator))
        at++;
    return (*at == '"') == quoted ? at : NULL;
}

static const char *take_word(const GcColumn *column, const char *at, const char *end, float *cell) {
    char word[LONGEST_WORD + 1];
    size_t length = (size_t)(end - at);
    if (length > LONGEST_WORD)
        return NULL;
    memcpy(word, at, length);
    word[length] = '\0';
    json_t *number = json_object_get(column->words, word);
    *cell = number ? (float)json_integer_value(number) : NAN;
    return number || (!length && column->gaps.count) ? end : NULL;
}

static inline const char *take_number(const GcTable *table, const GcColumn *column, const char *at,
                                      float *cell) {
    double value = 0;
    bool takes_comma = table->separator != ',' && table->certain_commas.count;
    GcCellKind kind = gc_scan_number(&at, takes_comma, &value);
    *cell = kind == GC_WORD ? NAN : (float)(value - column->origin);
    if (kind == GC_WORD)
        return column->gaps.count ? at : NULL;
    return fabs(value) < FLT_MAX / 2 && column->numbers.count &&
                   (kind != GC_POINT_NUMBER || table->points.count)
               ? at
               : NULL;
}

static inline const char *take_pixel(const char *at, uint8_t *pixel) {
    const char *start = at;
    unsigned value = 0;
    for (; gc_is_digit(*at) && value <= UINT8_MAX; at++)
        value = 10 * value + (unsigned)(*at - '0');
    *pixel = (uint8_t)value;
    return at > start && value <= UINT8_MAX ? at : NULL;
}

// Returns what follows the cell, or null.
static inline const char *take_cell(const GcTable *table, const GcColumn *column, size_t row,
                                    const char *at) {
    size_t index = row * (size_t)table->inputs + (size_t)column->slot;
    if (table->holds_pixels && column->role == GC_INPUT_COLUMN)
        return take_pixel(at, (uint8_t *)table->cells + index);
    while (*at == ' ')
        at++;
    bool quoted = *at == '"';
    at += quoted;
    if (column->role == GC_DROPPED_COLUMN) {
        at = find_end(at, quoted, table->separator);
    } else {
        float *cell =
            column->role == GC_LABEL_COLUMN ? &table->labels[row] : (float *)table->cells + index;
        const char *end = column->words ? find_end(at, quoted, table->separator) : NULL;
        at = !column->words ? take_number(table, column, at, cell)
             : end          ? take_word(column, at, end, cell)
                            : NULL;
    }
    return !at || !quoted ? at : *at == '"' ? at + 1 : NULL;
}

static const char *take_line(const GcTable *table, size_t row, const char *at) {
    const char separator = table->separator;
    const GcColumn *column = table->columns, *last = column + table->width - 1;
    if (ends_cell(*at, separator) || *at == ' ') // it may be blank
        return NULL;
    while ((at = take_cell(table, column, row, at)) && column++ < last)
        if (*at++ != separator)
            return NULL;
    while (at && *at == separator)
        at++;
    at = at && *at == '\r' ? at + 1 : at;
    return at && *at == '\n' ? at + 1 : NULL;
}

static void *take_part(void *argument) {
    Part *part = argument;
    const char *at = part->text, *next;
    int32_t count = 0;
    for (;
         at < part->end && (next = take_line(part->table, (size_t)part->first + (size_t)count, at));
         count++)
        at = next;
    part->text = at;
    part->count = count;
    return NULL;
}

// Cuts the text at the ends of lines, and returns how many rows the table may then have.
static int64_t divide(const GcTable *table, const char *text, size_t length, Part *parts,
                      size_t count) {
    const char *at = text;
    int64_t rows = table->count;
    for (size_t i = 0; i < count; i++) {
        parts[i] = (Part){.table = table, .text = at, .first = (int32_t)rows};
        for (; at < text + length * (i + 1) / count; rows++)
            at = (const char *)memchr(at, '\n', (size_t)(text + length - at)) + 1;
        parts[i].end = at;
    }
    return rows;
}

size_t gc_table_add_plain_rows(GcTable *table, const char *text, size_t length, int32_t *row) {
    size_t count = 1 + length / LEAST_PART_BYTES, cpus = (size_t)table->reading->cpus, started = 1;
    count = count > MOST_PARTS ? MOST_PARTS : count;
    count = count > cpus ? cpus + !cpus : count;
    Part parts[MOST_PARTS] = {0};
    pthread_t threads[MOST_PARTS];
    int64_t rows = divide(table, text, length, parts, count) - table->count;
    // Blank lines must not make room for rows.
    if (table->id >= 0 || rows > INT32_MAX - *row || (size_t)rows > length / (size_t)table->width ||
        !gc_table_reserve(table, table->count + rows))
        return 0;
    while (started < count &&
           pthread_create(&threads[started], NULL, take_part, &parts[started]) == 0)
        started++;
    take_part(&parts[0]);
    for (size_t i = 1; i < started; i++)
        pthread_join(threads[i], NULL);

    const Part *last = parts;
    while (last->text == last->end && last + 1 < parts + started)
        last++;
    int32_t added = last->first + last->count - table->count;
    for (int32_t i = 0; i < added; i++)
        table->rows[table->count++] = (*row)++;
    for (GcColumn *column = table->columns; column < table->columns + table->width; column++) {
        GcSighting *usual =
            column->texts.count > column->numbers.count ? &column->texts : &column->numbers;
        usual->count += usual->count ? added : 0;
    }
    return (size_t)(last->text - text);
}
