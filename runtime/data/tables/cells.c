// Reads each cell as a number, a word or a gap, and refuses what could be read in two ways.
#define _DEFAULT_SOURCE
#include "runtime/data/spellings.h"
#include "runtime/data/tables/table.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { COLUMNS_TRIED_FOR_TOTALS = 2 }; // each takes a pass over the table

static const char GAP_WORDS[] = "na n/a nan null ? #n/a <na>";

GcCellKind gc_cell_kind(const char *text, size_t length, double *value) {
    const char *end = text;
    GcCellKind kind = gc_scan_number(&end, true, value);
    if (kind != GC_WORD && end == text + length)
        return kind;
    return !length || gc_is_among(text, GAP_WORDS) ? GC_GAP : GC_WORD;
}

static bool grow(void *pointer, size_t count, size_t item_bytes) {
    void *old, *grown;
    memcpy(&old, pointer, sizeof old);
    grown = realloc(old, count * item_bytes);
    if (grown)
        memcpy(pointer, &grown, sizeof grown);
    return grown;
}

bool gc_table_reserve(GcTable *table, int64_t rows) {
    if (rows <= table->capacity)
        return true;
    size_t room = (size_t)fmin(1.5 * (double)rows, INT32_MAX);
    size_t row_bytes = (size_t)table->inputs * (table->holds_pixels ? 1 : sizeof(float));
    if (rows > INT32_MAX || !grow(&table->cells, room, row_bytes) ||
        !grow(&table->labels, room, sizeof(float)) || !grow(&table->rows, room, sizeof(int32_t)))
        return false;
    table->capacity = (int32_t)room;
    return true;
}

bool gc_table_add_row(GcTable *table, int32_t row, GcError *error) {
    if (!gc_table_reserve(table, (int64_t)table->count + 1))
        return GC_FAIL(error, "out of memory at row %d of %s", row, table->path);
    table->rows[table->count++] = row;
    return true;
}

static inline void sight(GcSighting *sighting, const GcTable *table, const char *text) {
    if (sighting->count++)
        return;
    sighting->row = table->rows[table->count - 1];
    snprintf(sighting->text, sizeof sighting->text, "%s", text);
}

static bool refuse_cell(const GcTable *table, const GcColumn *column, const char *text,
                        const char *why, GcError *error) {
    gc_table_place(table, table->rows[table->count - 1], column, error);
    gc_error_append(error, "'%.60s' %s", text, why);
    return false;
}

static bool refuse_encoding(const GcTable *table, const GcColumn *column, GcError *error) {
    gc_table_place(table, table->rows[table->count - 1], column, error);
    gc_error_append(error, "the text is not UTF-8; save the file as CSV UTF-8");
    return false;
}

static inline size_t cell_index(const GcTable *table, const GcColumn *column) {
    return (size_t)(table->count - 1) * (size_t)table->inputs + (size_t)column->slot;
}

static inline void store(GcTable *table, const GcColumn *column, float value) {
    if (column->role == GC_LABEL_COLUMN)
        table->labels[table->count - 1] = value;
    else
        ((float *)table->cells)[cell_index(table, column)] = value;
}

static bool put_gap(GcTable *table, GcColumn *column, const char *text, GcError *error) {
    bool is_label = column->role == GC_LABEL_COLUMN;
    if (!is_label && !table->holds_pixels) { // gc_table_encode decides
        sight(&column->gaps, table, text);
        store(table, column, NAN);
        return true;
    }
    gc_table_place(table, table->rows[table->count - 1], column, error);
    gc_error_append(error, "the %s is missing; give it, or remove the row",
                    is_label ? "label" : "value");
    return false;
}

static inline bool put_number(GcTable *table, GcColumn *column, double value, const char *text,
                              GcError *error) {
    if (table->holds_pixels && column->role == GC_INPUT_COLUMN) {
        if (!(value >= 0 && value <= UINT8_MAX) || value != (uint8_t)value)
            return refuse_cell(table, column, text,
                               "is not a pixel, a whole number from 0 to 255; for other numbers, "
                               "build the program with --table",
                               error);
        ((uint8_t *)table->cells)[cell_index(table, column)] = (uint8_t)value;
        return true;
    }
    if (!(fabs(value) < FLT_MAX / 2))
        return refuse_cell(table, column, text, "is too large", error);
    if (!column->numbers.count && column->role == GC_INPUT_COLUMN)
        column->origin = value;
    sight(&column->numbers, table, text);
    store(table, column, (float)(value - column->origin));
    return true;
}

int gc_word_number(json_t *words, const char *text) {
    json_t *number = json_object_get(words, text);
    if (number)
        return (int)json_integer_value(number);
    size_t count = json_object_size(words);
    return json_object_set_new(words, text, json_integer((json_int_t)count)) ? -1 : (int)count;
}

static bool put_word(GcTable *table, GcColumn *column, const char *text, GcError *error) {
    if (column->is_numeric || (table->holds_pixels && column->role == GC_INPUT_COLUMN))
        return refuse_cell(table, column, text, "is not a number", error);
    column->words = column->words ? column->words : json_object();
    int number = gc_word_number(column->words, text);
    if (number < 0)
        return refuse_encoding(table, column, error);
    if (number >= GC_MOST_WORDS)
        return refuse_cell(table, column, text,
                           "is past the limit of 65,536 different words in a column; if they are "
                           "ids or names, --drop it",
                           error);
    store(table, column, (float)number);
    return true;
}

// A comma before other than three digits, or after a lone 0, can't be one between thousands.
static void note_comma(GcTable *table, const char *text) {
    const char *comma = strchr(text, ',');
    size_t before = (size_t)(comma - text) - (*text == '-' || *text == '+');
    sight(&table->commas, table, text);
    if (strlen(comma) != 4 || before < 1 || before > 3 || comma[-(ptrdiff_t)before] == '0')
        sight(&table->certain_commas, table, text);
}

bool gc_table_put_text(GcTable *table, int index, const char *text, size_t length, GcError *error) {
    GcColumn *column = &table->columns[index];
    if (index == table->id && json_array_append_new(table->ids, json_string(text)) != 0)
        return refuse_encoding(table, column, error);
    if (column->role == GC_DROPPED_COLUMN)
        return true;
    double value = 0;
    GcCellKind kind = gc_cell_kind(text, length, &value);
    if (kind == GC_GAP)
        return put_gap(table, column, text, error);
    if (kind == GC_WORD || column->is_text) {
        bool may_mix = column->role == GC_LABEL_COLUMN ? table->named_classes : column->is_text;
        sight(kind == GC_WORD || may_mix ? &column->texts : &column->numbers, table, text);
        return put_word(table, column, text, error);
    }
    if (kind == GC_POINT_NUMBER)
        sight(&table->points, table, text);
    else if (kind == GC_COMMA_NUMBER)
        note_comma(table, text);
    return put_number(table, column, value, text, error);
}

bool gc_table_put_number(GcTable *table, int index, double value, GcError *error) {
    GcColumn *column = &table->columns[index];
    if (!column->is_text && index != table->id && column->role == GC_INPUT_COLUMN &&
        !table->holds_pixels && fabs(value) < FLT_MAX / 2)
        return put_number(table, column, value, "", error);
    char text[32];
    int length = snprintf(text, sizeof text, "%.17g", isnan(value) ? NAN : value);
    return gc_table_put_text(table, index, text, (size_t)length, error);
}

static bool check_decimal_marks(const GcTable *table, GcError *error) {
    const GcSighting *comma = &table->commas, *point = &table->points;
    if (comma->count && point->count)
        return GC_FAIL(error,
                       "%s: '%s' in row %d has a comma and '%s' in row %d a point, so one may "
                       "part thousands; write all numbers with one decimal mark and no other",
                       table->path, comma->text, comma->row, point->text, point->row);
    return !comma->count || table->certain_commas.count || table->separator == ';' ||
           GC_FAIL(error,
                   "%s: the comma of '%s' in row %d may mark decimals or thousands; write it with "
                   "a decimal point, or with no mark",
                   table->path, comma->text, comma->row);
}

static bool check_kind(const GcTable *table, const GcColumn *column, GcError *error) {
    const GcSighting *numbers = &column->numbers, *texts = &column->texts;
    if (!numbers->count || !texts->count)
        return true;
    bool mostly_numbers = numbers->count >= texts->count;
    if (!mostly_numbers && column->role == GC_LABEL_COLUMN)
        return true;
    const GcSighting *odd = mostly_numbers ? texts : numbers;
    gc_table_place(table, odd->row, column, error);
    gc_error_append(error,
                    "'%s' is %s, unlike most of the column; correct it, --drop the column, or "
                    "take all its cells as categories with --text",
                    odd->text, mostly_numbers ? "not a number" : "a number");
    return false;
}

// Whether the last cell is the sum of those above it, and well beyond any one of them.
static bool ends_in_total(const GcTable *table, const GcColumn *column) {
    double sum = 0, largest = 0, value = 0;
    for (size_t row = 0; row < (size_t)table->count; row++) {
        sum += isnan(value) ? 0 : value;
        largest = fmax(largest, fabs(value));
        value = ((const float *)table->cells)[row * (size_t)table->inputs + (size_t)column->slot] +
                column->origin;
    }
    return fabs(value - sum) <= 1e-3 * fabs(value) && fabs(value) > 3 * largest;
}

// A spreadsheet's last row would be one sample that outweighs all the others.
static bool check_last_row(const GcTable *table, GcError *error) {
    int tried = 0;
    for (const GcColumn *column = table->columns;
         column < table->columns + table->width && tried < COLUMNS_TRIED_FOR_TOTALS; column++) {
        if (column->role != GC_INPUT_COLUMN || column->words || table->holds_pixels)
            continue;
        tried++;
        if (ends_in_total(table, column)) {
            gc_table_place(table, table->rows[table->count - 1], column, error);
            gc_error_append(error, "this is the total of the rows above; remove the row");
            return false;
        }
    }
    return true;
}

static int by_bytes(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int by_letters(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *sort_spellings(json_t *words, int *ranks, GcError *error) {
    const char **list = calloc(json_object_size(words) + 1, sizeof *list), *word;
    if (!list)
        return NULL;
    size_t count = 0;
    json_t *number, *sorted = json_array();
    json_object_foreach(words, word, number) list[count++] = word;
    qsort(list, count, sizeof *list, by_letters);
    for (size_t i = 1; sorted && i < count; i++)
        if (strlen(list[i]) > 1 && by_letters(&list[i - 1], &list[i]) == 0) {
            gc_error_append(error, "'%s' and '%s' differ only in letter case; spell them alike",
                            list[i - 1], list[i]);
            json_decref(sorted);
            sorted = NULL;
        }
    qsort(list, count, sizeof *list, by_bytes);
    for (size_t i = 0; sorted && i < count; i++) {
        json_array_append_new(sorted, json_string(list[i]));
        ranks[json_integer_value(json_object_get(words, list[i]))] = (int)i;
    }
    free(list);
    return sorted;
}

json_t *gc_sort_words(json_t *words, int *ranks, GcError *error) {
    size_t count = json_object_size(words);
    int *merged_ranks = calloc(count + 1, sizeof *merged_ranks);
    json_t *merged = json_object(), *number;
    bool ok = merged_ranks;
    const char *word;
    json_object_foreach(words, word, number) {
        json_t *normal = gc_normal_form(word);
        int merged_number = gc_word_number(merged, json_string_value(normal));
        ranks[json_integer_value(number)] = merged_number;
        ok &= merged_number >= 0;
        json_decref(normal);
    }
    json_t *sorted = ok ? sort_spellings(merged, merged_ranks, error) : NULL;
    for (size_t i = 0; sorted && i < count; i++)
        ranks[i] = merged_ranks[ranks[i]];
    json_decref(merged);
    free(merged_ranks);
    return sorted;
}

bool gc_resolve_labels(GcSource *source, json_t *words, const GcReading *reading,
                       bool named_classes, GcError *error) {
    size_t count = json_object_size(words), numbers = 0;
    double *values = calloc(count + 1, sizeof *values);
    int *ranks = calloc(count + 1, sizeof *ranks);
    const char *word;
    json_t *number;
    gc_error_set(error, "%s: the labels ", source->labels_path.text);
    json_object_foreach(words, word, number) numbers +=
        values && gc_cell_kind(word, strlen(word), &values[json_integer_value(number)]) > GC_WORD;
    source->by_name = numbers < count || named_classes;
    // Where the classes are known, each spelling is looked for among them later.
    if (source->by_name && ranks)
        source->classes =
            (reading->named_classes ? sort_spellings : gc_sort_words)(words, ranks, error);
    bool ok = values && ranks && (source->classes || !source->by_name);
    for (int32_t i = 0; ok && i < source->count; i++) {
        size_t at = (size_t)source->labels[i];
        source->labels[i] = source->by_name ? (float)ranks[at] : (float)values[at];
    }
    free(values);
    free(ranks);
    return ok;
}

static bool hand_over(GcTable *table, GcSource *source, GcError *error) {
    if (!table->count)
        return GC_FAIL(error, "%s holds no samples", table->path);
    for (int i = 0; i < table->width; i++)
        if (!check_kind(table, &table->columns[i], error))
            return false;
    if (!check_decimal_marks(table, error) || (table->separator && !check_last_row(table, error)))
        return false;
    if (table->holds_pixels) {
        if (!gc_source_allocate(source, table->count, 1, &(int64_t){table->inputs}, false, error))
            return false;
        memcpy(source->block, table->cells, (size_t)table->count * (size_t)table->inputs);
        gc_source_unflatten(source, table->reading->model);
    }
    source->count = table->count;
    source->ids = json_incref(table->ids);
    source->rows = malloc((size_t)table->count * sizeof(int32_t));
    if (source->rows)
        memcpy(source->rows, table->rows, (size_t)table->count * sizeof(int32_t));
    if (table->label < 0 || table->columns[table->label].role != GC_LABEL_COLUMN)
        return true;
    const GcColumn *label = &table->columns[table->label];
    source->labels = table->labels;
    table->labels = NULL;
    // A corner's pixel, taken for the label of a file that has it elsewhere, would train quietly.
    if (json_object_size(label->words) == 1 && table->count > 16 && table->holds_pixels &&
        !table->reading->options.label && !gc_is_label_name(label->name, table->reading))
        return GC_FAIL(error,
                       "%s: the first column is the same in every row, so it is not the label; "
                       "name that with --label, where -1 is the last column",
                       table->path);
    return !label->words ||
           gc_resolve_labels(source, label->words, table->reading, table->named_classes, error);
}

bool gc_table_finish(GcTable *table, GcSource *source, GcError *error) {
    source->table = table;
    bool ok = hand_over(table, source, error);
    if (table->holds_pixels) {
        gc_table_free(table);
        source->table = NULL;
    }
    return ok;
}
