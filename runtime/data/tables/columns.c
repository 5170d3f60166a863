// Decides which column holds the labels, which are left out, and whether the rest are pixels.
#define _DEFAULT_SOURCE
#include "runtime/data/tables/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { NAMES_LISTED = 30 };

static const char *const LABEL_NAMES[] = {"label", "labels", "target", "class", "y"};
enum { LABEL_NAME_COUNT = sizeof LABEL_NAMES / sizeof *LABEL_NAMES };

bool gc_is_label_name(const char *name, const GcReading *reading) {
    bool found = reading->options.label && strcasecmp(name, reading->options.label) == 0;
    for (int i = 0; i < LABEL_NAME_COUNT; i++)
        found |= strcasecmp(name, LABEL_NAMES[i]) == 0;
    return found;
}

void gc_table_place(const GcTable *table, int32_t row, const GcColumn *column, GcError *error) {
    gc_error_set(error, "%s: row %d, column '%s': ", table->path, row, column->name);
}

static bool list_columns(const GcTable *table, GcError *error) {
    gc_error_append(error, "\nnote: its columns are");
    for (int i = 0; i < table->width && i < NAMES_LISTED; i++)
        gc_error_append(error, "%s %s", i ? "," : "", table->columns[i].name);
    if (table->width > NAMES_LISTED)
        gc_error_append(error, " and %d more", table->width - NAMES_LISTED);
    return false;
}

// By its name, exactly or else in any case; -1 if there is none.
static int column_named(const GcTable *table, const char *name) {
    for (int exact = 1; exact >= 0; exact--)
        for (int i = 0; i < table->width; i++)
            if ((exact ? strcmp : strcasecmp)(table->columns[i].name, name) == 0)
                return i;
    return -1;
}

// Also by its number from 1, or from -1 at the end.
static int find_column(const GcTable *table, const char *option, const char *name, GcError *error) {
    int index = column_named(table, name);
    char *end;
    long number = strtol(name, &end, 10);
    if (index < 0 && !*end && number && number >= -table->width && number <= table->width)
        index = (int)(number < 0 ? table->width + number : number - 1);
    if (index < 0) {
        gc_error_set(error, "%s has no column '%s', which %s names", table->path, name, option);
        list_columns(table, error);
    }
    return index;
}

static bool mark_columns(GcTable *table, const char *option, const char *list, GcError *error) {
    bool drops = strcmp(option, "--drop") == 0;
    GcPath names = gc_path("%s", list ? list : "");
    const char *commas = list && column_named(table, list) >= 0 ? "" : ",";
    for (char *rest = names.text, *name; list && (name = strsep(&rest, commas));) {
        int index = find_column(table, option, name + strspn(name, " "), error);
        if (index < 0)
            return false;
        if (!drops)
            table->columns[index].is_text = true;
        else if (index == table->label)
            return GC_FAIL(error, "--drop and --label both name '%s'", table->columns[index].name);
        else
            table->columns[index].role = GC_DROPPED_COLUMN;
        table->id = drops && table->id < 0 ? index : table->id;
    }
    return true;
}

static int count_inputs(const GcTable *table) {
    int count = 0;
    for (int i = 0; i < table->width; i++)
        count += table->columns[i].role == GC_INPUT_COLUMN && i != table->label;
    return count;
}

// As many as the model takes, or those of a square that its transforms may resize.
static bool could_be_picture(const GcModel *model, int64_t pixels) {
    const int64_t *shape = model->sample_shape;
    int64_t side = llround(sqrt((double)pixels));
    if (model->sample_is_float)
        return false;
    return (model->sample_rank == 1 && pixels == shape[0]) ||
           (model->sample_rank == 3 && pixels == shape[0] * shape[1] * shape[2]) ||
           (side * side == pixels && (model->sample_rank || pixels >= GC_SMALLEST_PICTURE));
}

static bool guess_label(GcTable *table, bool has_header, GcError *error) {
    for (int i = 0; i < LABEL_NAME_COUNT; i++) {
        int index = column_named(table, LABEL_NAMES[i]);
        if (index < 0 || table->columns[index].role != GC_INPUT_COLUMN)
            continue;
        if (table->label >= 0)
            return GC_FAIL(error, "%s: both '%s' and '%s' could hold the labels; pass --label",
                           table->path, table->columns[table->label].name,
                           table->columns[index].name);
        table->label = index;
    }
    // Kaggle's pixels follow their label.
    if (!has_header && table->columns[0].role == GC_INPUT_COLUMN &&
        could_be_picture(table->reading->model, count_inputs(table) - 1))
        table->label = 0;
    return true;
}

// The roles that the options give, in a table that the model has not seen.
static bool choose_roles(GcTable *table, bool has_header, bool holds_labels, GcError *error) {
    const GcReading *reading = table->reading;
    const GcDataOptions *options = &reading->options;
    // A file to classify may lack what training left out.
    GcError *complaint = reading->unlabelled ? &(GcError){""} : error;
    if (options->label)
        table->label = find_column(table, "--label", options->label, complaint);
    if (options->label && !has_header && reading->unlabelled &&
        could_be_picture(reading->model, table->width))
        table->label = -1;
    if (((options->label && table->label < 0) ||
         !mark_columns(table, "--drop", options->drop, complaint)) &&
        !reading->unlabelled)
        return false;
    int id = column_named(table, "id");
    if (reading->unlabelled && id >= 0 && !reading->model->sample_is_float)
        table->columns[table->id = id].role = GC_DROPPED_COLUMN;
    return mark_columns(table, "--text", options->text, error) &&
           (options->label || !holds_labels || guess_label(table, has_header, error));
}

static const char *field(json_t *column, const char *key) {
    const char *text = json_string_value(json_object_get(column, key));
    return text ? text : "";
}

// With no header, the columns are those of training: all, all but the label, or the inputs alone.
static json_t *borrow_names(json_t *known, int width) {
    for (int left_out = 0; left_out <= 2; left_out++) {
        json_t *names = json_array();
        for (size_t i = 0; i < json_array_size(known); i++) {
            const char *role = field(json_array_get(known, i), "role");
            if (!*role || left_out < (strcmp(role, "label") == 0 ? 1 : 2))
                json_array_append_new(names, json_string(field(json_array_get(known, i), "name")));
        }
        if (json_array_size(names) == (size_t)width)
            return names;
        json_decref(names);
    }
    return NULL;
}

// The roles that the columns had in training, whatever their order is now.
static bool recall_roles(GcTable *table, json_t *places, GcError *error) {
    json_t *known = table->reading->columns;
    for (size_t i = 0; i < json_array_size(known); i++) {
        json_t *column = json_array_get(known, i);
        const char *name = field(column, "name"), *role = field(column, "role");
        json_t *place = json_object_get(places, name);
        int index = place ? (int)json_integer_value(place) : column_named(table, name);
        if (index < 0 && !*role) {
            gc_error_set(error, "%s lacks the column '%s', which the model was trained on",
                         table->path, name);
            return list_columns(table, error);
        }
        if (index < 0)
            continue;
        GcColumn *found = &table->columns[index];
        found->is_text = json_object_get(column, "categories");
        found->is_numeric = !*role && !found->is_text;
        found->slot = (int)i + 1;
        if (strcmp(role, "label") == 0)
            table->label = index;
        else if (*role)
            found->role = GC_DROPPED_COLUMN;
        table->id = found->role == GC_DROPPED_COLUMN && table->id < 0 ? index : table->id;
    }
    for (int i = 0; i < table->width; i++) {
        GcColumn *column = &table->columns[i];
        if (column->slot)
            continue;
        column->role = GC_DROPPED_COLUMN;
        bool is_id = i == 0 || strcasecmp(column->name, "id") == 0;
        table->id = is_id && table->id < 0 ? i : table->id;
    }
    return true;
}

static bool name_columns(GcTable *table, json_t *places, GcError *error) {
    for (int i = 0; i < table->width; i++) {
        const char *name = json_string_value(json_array_get(table->names, (size_t)i));
        if (!name)
            json_array_append_new(table->names, json_sprintf("%d", i + 1));
        else if (!*name) // pandas writes its index so
            json_array_set_new(table->names, (size_t)i, json_sprintf("Unnamed: %d", i));
        name = table->columns[i].name = json_string_value(json_array_get(table->names, (size_t)i));
        if (!name)
            return GC_FAIL(error, "out of memory for %s", table->path);
        if (json_object_get(places, name))
            return GC_FAIL(error, "%s has two columns named '%s'; rename one", table->path, name);
        json_object_set_new(places, name, json_integer(i));
    }
    return true;
}

static bool check_has_label(const GcTable *table, GcError *error) {
    if (table->label >= 0 || !table->reading->needs_labels)
        return true;
    gc_error_set(error,
                 "%s has no labels; name their column with --label. A file with none is for "
                 "`predict` only",
                 table->path);
    return list_columns(table, error);
}

static bool settle_roles(GcTable *table, GcError *error) {
    const GcReading *reading = table->reading;
    const GcModel *model = reading->model;
    table->inputs = count_inputs(table);
    table->holds_pixels = could_be_picture(model, table->inputs);
    if (table->label >= 0) {
        GcColumn *label = &table->columns[table->label];
        label->role = reading->unlabelled ? GC_DROPPED_COLUMN : GC_LABEL_COLUMN;
        table->named_classes = label->is_text || reading->named_classes;
        label->is_numeric = model->task == GC_REGRESS;
        label->is_text = !label->is_numeric;
    }
    for (int i = 0, slot = 0; i < table->width; i++)
        table->columns[i].slot = table->columns[i].role == GC_INPUT_COLUMN ? slot++ : -1;
    if (!reading->unlabelled)
        table->id = -1;
    else if (table->id >= 0)
        table->ids = json_pack("[s]", table->columns[table->id].name);
    if (table->inputs && (table->holds_pixels || model->sample_is_float || !model->sample_rank))
        return true;
    if (!table->inputs)
        gc_error_set(error, "%s has no column of inputs", table->path);
    else
        gc_error_set(error,
                     "%s has %d columns of inputs, which are not the pixels of an image that %s "
                     "takes; name the labels with --label and any others with --drop, or build it "
                     "with --table for rows that are not pixels",
                     table->path, table->inputs, model->name);
    return list_columns(table, error);
}

GcTable *gc_table_create(const char *path, json_t *header, int width, bool holds_labels,
                         const GcReading *reading, GcError *error) {
    GcTable *table = malloc(sizeof *table);
    if (table) {
        *table = (GcTable){.path = path, .reading = reading, .label = -1, .id = -1};
        table->names = header             ? header
                       : reading->columns ? borrow_names(reading->columns, width)
                                          : json_array();
        table->columns = width <= GC_MOST_COLUMNS ? calloc((size_t)width, sizeof(GcColumn)) : NULL;
        table->width = table->columns ? width : 0;
    }
    json_t *places = json_object();
    bool ok = false;
    if (!table || !table->columns)
        gc_error_set(error, "%s has too many columns; the limit is %d", path, GC_MOST_COLUMNS);
    else if (!table->names)
        gc_error_set(error, "%s has %d columns and no header, but the model was trained on %zu",
                     path, width, json_array_size(reading->columns));
    else
        ok = name_columns(table, places, error) &&
             (reading->columns ? recall_roles(table, places, error)
                               : choose_roles(table, header, holds_labels, error)) &&
             settle_roles(table, error) && (!holds_labels || check_has_label(table, error));
    json_decref(places);
    if (!ok)
        gc_table_free(table);
    return ok ? table : NULL;
}

void gc_table_free(GcTable *table) {
    if (!table)
        return;
    for (int i = 0; i < table->width; i++)
        json_decref(table->columns[i].words);
    json_decref(table->names);
    json_decref(table->ids);
    free(table->columns);
    free(table->cells);
    free(table->labels);
    free(table->rows);
    free(table);
}
