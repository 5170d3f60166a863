// Rows of cells, from a CSV file or an array, on their way to a model: as pixels, or as numbers
// that are standardised and words that are one-hot.
#ifndef GRADCC_RUNTIME_DATA_TABLES_TABLE_H
#define GRADCC_RUNTIME_DATA_TABLES_TABLE_H

#include "runtime/data/source.h"
#include "runtime/data/tables/numbers.h"

enum { GC_MOST_COLUMNS = 1 << 22, GC_MOST_WORDS = 1 << 16, GC_SMALLEST_PICTURE = 16 * 16 };

typedef enum { GC_INPUT_COLUMN, GC_LABEL_COLUMN, GC_DROPPED_COLUMN } GcColumnRole;

// The first cell of some kind, for messages.
typedef struct {
    int64_t count;
    int32_t row;
    char text[44];
} GcSighting;

typedef struct {
    const char *name;
    GcColumnRole role;
    bool is_text;    // whatever its cells look like
    bool is_numeric; // likewise
    int slot;        // among the inputs
    double origin;   // its first number: the rest are held as floats relative to it
    json_t *words;   // from each to its number, which is what its cells hold
    GcSighting numbers, texts, gaps;
} GcColumn;

struct GcTable {
    const char *path;
    const GcReading *reading;
    json_t *names;
    GcColumn *columns;
    int width, inputs;
    int label, id; // columns; -1 for none
    bool holds_pixels;
    bool named_classes; // labels are names, even if they look like numbers

    char separator;                            // 0 if there is no text
    GcSighting points, commas, certain_commas; // in numbers

    int32_t count, capacity;
    void *cells; // of the inputs: bytes for pixels, else floats, with NaN for a gap
    float *labels;
    int32_t *rows;
    json_t *ids;
};

// ---- columns.c

// Gives each column its role. `header` is an array of names, or null; the table takes it.
GcTable *gc_table_create(const char *path, json_t *header, int width, bool holds_labels,
                         const GcReading *reading, GcError *error);
void gc_table_free(GcTable *table);
bool gc_is_label_name(const char *name, const GcReading *reading);
// Starts a message with the file, row and column.
void gc_table_place(const GcTable *table, int32_t row, const GcColumn *column, GcError *error);

// ---- cells.c

// The text is terminated.
GcCellKind gc_cell_kind(const char *text, size_t length, double *value);

// False if there is no memory for that many rows.
bool gc_table_reserve(GcTable *table, int64_t rows);
// `row` is its number in the file. Then put each of its cells.
bool gc_table_add_row(GcTable *table, int32_t row, GcError *error);
bool gc_table_put_text(GcTable *table, int index, const char *text, size_t length, GcError *error);
bool gc_table_put_number(GcTable *table, int index, double value, GcError *error);
// Checks the columns, and gives the source the labels, and the pixels or the table itself.
bool gc_table_finish(GcTable *table, GcSource *source, GcError *error);

// The number of the word in `words`, which gains it if it is new; -1 if it is not UTF-8.
int gc_word_number(json_t *words, const char *text);
// The words' distinct normal forms in order, or null if two differ only in case. `ranks` gets each
// word's place.
json_t *gc_sort_words(json_t *words, int *ranks, GcError *error);
// Turns labels that are words' numbers into their values, or into classes if any is not a number.
bool gc_resolve_labels(GcSource *source, json_t *words, const GcReading *reading,
                       bool named_classes, GcError *error);

// ---- plain_rows.c

// Adds the lines at the start of the text that hold nothing new, moves `row` past them, and returns
// their length. The text ends with a newline.
size_t gc_table_add_plain_rows(GcTable *table, const char *text, size_t length, int32_t *row);

// ---- scaling.c

// Describes each column, with the scaling of those `count` rows; null `rows` means the first.
json_t *gc_table_fit(const GcTable *table, const int32_t *rows, int32_t count, GcError *error);
// Replaces the source's table with the floats that the description gives.
bool gc_table_encode(GcSource *source, json_t *columns, GcError *error);

#endif
