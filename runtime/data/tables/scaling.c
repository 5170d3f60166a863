// A table's description has an object for each column, in the order of the training file:
//   {"name", "role": "label" or "dropped"}
//   {"name", "mean", "deviation", "fill"}        a number; it has a fill only after --fill
//   {"name", "categories": [...], "commonest"}   a word, which becomes an input for each category
// The last two also have "gaps", a count, if there are any.
#include "runtime/core/context.h"
#include "runtime/data/spellings.h"
#include "runtime/data/tables/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const float *row_cells(const GcTable *table, const int32_t *rows, int32_t index) {
    return (const float *)table->cells +
           (size_t)(rows ? rows[index] : index) * (size_t)table->inputs;
}

static bool out_of_memory(const GcTable *table, GcError *error) {
    return GC_FAIL(error, "out of memory for %s", table->path);
}

typedef struct {
    double count, mean, squares;
} Moments;

// Row by row, which is how the cells lie. They are relative to one of them, so little cancels.
static void measure(const GcTable *table, const int32_t *rows, int32_t count, Moments *moments) {
    for (int32_t i = 0; i < count; i++) {
        const float *cells = row_cells(table, rows, i);
        for (int slot = 0, inputs = table->inputs; slot < inputs; slot++) {
            double cell = cells[slot];
            if (isnan(cell))
                continue;
            moments[slot].count++;
            moments[slot].mean += cell;
            moments[slot].squares += cell * cell;
        }
    }
    for (Moments *of = moments; of < moments + table->inputs; of++) {
        of->mean /= fmax(of->count, 1);
        double about_mean = of->squares - of->count * of->mean * of->mean;
        of->squares = about_mean > 1e-13 * of->squares ? about_mean : 0;
    }
}

static int by_size(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

// NaN if there is no memory.
static double median(const GcTable *table, const int32_t *rows, int32_t count, int slot) {
    float *values = malloc((size_t)count * sizeof *values);
    size_t found = 0;
    for (int32_t i = 0; values && i < count; i++)
        if (!isnan(row_cells(table, rows, i)[slot]))
            values[found++] = row_cells(table, rows, i)[slot];
    if (found)
        qsort(values, found, sizeof *values, by_size);
    double middle = found ? ((double)values[(found - 1) / 2] + values[found / 2]) / 2 : NAN;
    free(values);
    return middle;
}

static json_t *gap_count(double gaps) {
    return gaps ? json_integer((json_int_t)gaps) : NULL;
}

// The gaps count as what fills them.
static json_t *fit_numbers(const GcTable *table, const GcColumn *column, const int32_t *rows,
                           int32_t count, Moments of, GcError *error) {
    const char *option = table->reading->options.fill;
    double fill = of.mean, gaps = count - of.count;
    if (option && strcmp(option, "median") == 0)
        fill = median(table, rows, count, column->slot);
    else if (option && strcmp(option, "mean") != 0)
        fill = strtod(option, NULL) - column->origin;
    if (!of.count) {
        gc_error_append(error, "it is empty; --drop it");
        return NULL;
    }
    double mean = of.mean + (fill - of.mean) * gaps / count;
    double squares = of.squares + (fill - of.mean) * (fill - of.mean) * gaps * of.count / count;
    return json_pack("{s:s, s:f, s:f, s:o*, s:o*}", "name", column->name, "mean",
                     mean + column->origin, "deviation", squares > 0 ? sqrt(squares / count) : 1,
                     "fill", option ? json_real(fill + column->origin) : NULL, "gaps",
                     gap_count(gaps));
}

// The categories are those of all rows, so that rows which are set aside bring no new one.
static json_t *fit_words(const GcTable *table, const GcColumn *column, const int32_t *rows,
                         int32_t count, Moments of, GcError *error) {
    size_t words = json_object_size(column->words), commonest = 0;
    int *ranks = calloc(2 * words, sizeof *ranks), *counts = ranks ? ranks + words : NULL;
    json_t *categories = ranks ? gc_sort_words(column->words, ranks, error) : NULL;
    for (int32_t i = 0; categories && i < count; i++)
        if (!isnan(row_cells(table, rows, i)[column->slot]))
            counts[ranks[(int)row_cells(table, rows, i)[column->slot]]]++;
    for (size_t i = 0; categories && i < words; i++)
        commonest = counts[i] > counts[commonest] ? i : commonest;
    free(ranks);
    return categories
               ? json_pack("{s:s, s:o, s:i, s:o*}", "name", column->name, "categories", categories,
                           "commonest", (int)commonest, "gaps", gap_count(count - of.count))
               : NULL;
}

json_t *gc_table_fit(const GcTable *table, const int32_t *rows, int32_t count, GcError *error) {
    Moments *moments = calloc((size_t)table->inputs, sizeof *moments);
    if (!moments) {
        out_of_memory(table, error);
        return NULL;
    }
    measure(table, rows, count, moments);
    json_t *columns = json_array();
    for (int i = 0; columns && i < table->width; i++) {
        const GcColumn *column = &table->columns[i];
        gc_error_set(error, "%s: column '%s': ", table->path, column->name);
        json_t *described =
            column->role != GC_INPUT_COLUMN ? json_pack("{s:s, s:s}", "name", column->name, "role",
                                                        i == table->label ? "label" : "dropped")
            : column->words ? fit_words(table, column, rows, count, moments[column->slot], error)
                            : fit_numbers(table, column, rows, count, moments[column->slot], error);
        if (json_array_append_new(columns, described) != 0) {
            json_decref(columns);
            columns = NULL;
        }
    }
    free(moments);
    return columns;
}

// How one column's cells become inputs.
typedef struct {
    const GcColumn *column;
    int first;           // of its inputs
    double shift, scale; // of a number
    double fill;         // a cell, or a category
    int *categories;     // by word; -1 for one that training did not have
} Recipe;

static double real_field(json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static bool plan_numbers(const GcTable *table, Recipe *recipe, json_t *described, GcError *error) {
    const GcColumn *column = recipe->column;
    const char *option = table->reading->options.fill ? table->reading->options.fill : "mean";
    bool stored = json_object_get(described, "fill"), by_median = strcmp(option, "median") == 0;
    recipe->shift = column->origin - real_field(described, "mean");
    recipe->scale = 1 / real_field(described, "deviation");
    if (!by_median && strcmp(option, "mean") != 0)
        recipe->fill = strtod(option, NULL) - column->origin;
    else
        recipe->fill = real_field(described, stored ? "fill" : "mean") - column->origin;
    return stored || !by_median || !column->gaps.count ||
           GC_FAIL(error, "the weights keep no medians; use --fill mean");
}

static bool plan_words(const GcTable *table, Recipe *recipe, json_t *described, GcError *error) {
    json_t *categories = json_object_get(described, "categories"), *words = recipe->column->words;
    size_t count = json_object_size(words);
    recipe->categories = malloc((count + 1) * sizeof(int));
    if (!recipe->categories)
        return out_of_memory(table, error);
    json_t *places = gc_index_names(categories), *number;
    const char *word;
    json_object_foreach(words, word, number) {
        recipe->categories[json_integer_value(number)] = gc_find_place(places, word);
    }
    json_decref(places);
    recipe->fill = real_field(described, "commonest");
    return (recipe->fill >= 0 && recipe->fill < (double)json_array_size(categories)) ||
           GC_FAIL(error, "the weights' description of '%s' is corrupt", recipe->column->name);
}

// There is a recipe for each input of the table. Counts the model's inputs.
static bool plan(const GcTable *table, json_t *columns, Recipe *recipes, int64_t *inputs,
                 GcError *error) {
    int planned = 0;
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_t *described = json_array_get(columns, i);
        const char *name = json_string_value(json_object_get(described, "name"));
        if (json_object_get(described, "role"))
            continue;
        // It is nearly always in the same place.
        const GcColumn *column = NULL;
        for (int step = 0; name && step < 2 * table->width && !column; step++) {
            const GcColumn *other = &table->columns[(i + (size_t)step) % (size_t)table->width];
            bool same = step < table->width ? strcmp(other->name, name) == 0
                                            : gc_is_among(other->name, name);
            column = same && other->role == GC_INPUT_COLUMN ? other : NULL;
        }
        if (!column || planned == table->inputs || *inputs > GC_MOST_COLUMNS)
            return GC_FAIL(error, "%s does not have the columns that the weights describe",
                           table->path);
        Recipe *recipe = &recipes[planned++];
        *recipe = (Recipe){.column = column, .first = (int)*inputs};
        json_t *categories = json_object_get(described, "categories");
        *inputs += categories ? (int64_t)json_array_size(categories) : 1;
        if (!(categories ? plan_words : plan_numbers)(table, recipe, described, error))
            return false;
    }
    return planned == table->inputs || GC_FAIL(error, "%s has too many columns", table->path);
}

// Data that is only looked at may have them.
static bool check_gaps(const GcTable *table, GcError *error) {
    if (table->reading->options.fill || !table->reading->model->sample_rank)
        return true;
    int found = 0;
    for (const GcColumn *column = table->columns; column < table->columns + table->width;
         column++) {
        if (!column->gaps.count)
            continue;
        if (found++) {
            gc_error_append(error, "%s %s", found == 2 ? "\nnote: there are also gaps in" : ",",
                            column->name);
            continue;
        }
        gc_table_place(table, column->gaps.row, column, error);
        gc_error_append(error, "the value is missing; give it, fill the gaps with --fill mean, or "
                               "--drop the column");
    }
    return !found;
}

static bool check_width(const GcTable *table, json_t *columns, int64_t inputs, GcError *error) {
    const GcModel *model = table->reading->model;
    if (!model->sample_rank || inputs == model->sample_shape[0])
        return true;
    gc_error_set(error,
                 "%s gives %lld inputs, but %s takes %lld; leave columns out with --drop, or "
                 "change the model and --input\nnote: the inputs are",
                 table->path, (long long)inputs, model->name, (long long)model->sample_shape[0]);
    for (size_t i = 0, listed = 0; i < json_array_size(columns); i++) {
        json_t *described = json_array_get(columns, i);
        size_t categories = json_array_size(json_object_get(described, "categories"));
        if (!json_object_get(described, "role") && (listed < 30 || categories))
            gc_error_append(error, "%s %s", listed++ ? "," : "",
                            json_string_value(json_object_get(described, "name")));
        if (categories)
            gc_error_append(error, " (%zu categories)", categories);
    }
    return false;
}

static bool refuse_category(const GcTable *table, const GcColumn *column, int32_t index, int number,
                            GcError *error) {
    const char *word;
    json_t *value;
    gc_table_place(table, table->rows[index], column, error);
    json_object_foreach(column->words, word, value) if (json_integer_value(value) == number)
        gc_error_append(error,
                        "'%s' is not a category of the training data; correct it, or take it as a "
                        "gap with --fill mean",
                        word);
    return false;
}

static bool encode_row(const GcTable *table, const Recipe *recipes, int32_t index, float *inputs,
                       GcError *error) {
    const float *cells = row_cells(table, NULL, index);
    for (const Recipe *recipe = recipes; recipe < recipes + table->inputs; recipe++) {
        float cell = cells[recipe->column->slot];
        if (!recipe->categories) {
            inputs[recipe->first] =
                (float)(((isnan(cell) ? recipe->fill : cell) + recipe->shift) * recipe->scale);
            continue;
        }
        int category = isnan(cell) ? -1 : recipe->categories[(int)cell];
        if (category < 0 && !isnan(cell) && !table->reading->options.fill)
            return refuse_category(table, recipe->column, index, (int)cell, error);
        inputs[recipe->first + (category < 0 ? (int)recipe->fill : category)] = 1;
    }
    return true;
}

bool gc_table_encode(GcSource *source, json_t *columns, GcError *error) {
    GcTable *table = source->table;
    Recipe *recipes = calloc((size_t)table->inputs, sizeof *recipes);
    int64_t inputs = 0;
    bool ok = (recipes || out_of_memory(table, error)) && check_gaps(table, error) &&
              plan(table, columns, recipes, &inputs, error) &&
              check_width(table, columns, inputs, error) &&
              gc_source_allocate(source, table->count, 1,
                                 &(int64_t){inputs * (int64_t)sizeof(float)}, false, error);
    source->rank = 0;
    for (int32_t i = 0; ok && i < table->count; i++)
        ok = encode_row(table, recipes, i, (float *)source->block + i * inputs, error);
    for (int i = 0; recipes && i < table->inputs; i++)
        free(recipes[i].categories);
    free(recipes);
    gc_table_free(table);
    source->table = NULL;
    return ok;
}
