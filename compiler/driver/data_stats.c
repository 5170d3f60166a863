#include "driver/data_views.h"
#include "runtime/data/tables/table.h"
#include "support/text.h"

#include <math.h>
#include <string.h>

enum { LEVELS = 256, CLASSES_LISTED = 100 };

// Counts are exact however many pixels there are, as sums of floats would not be.
typedef struct {
    uint64_t counts[3][LEVELS];
    int channels, least[2], most[2];
} Histogram;

static void count_pixels(Histogram *histogram, const GcImage *image) {
    const int sides[] = {image->height, image->width};
    for (int axis = 0; axis < 2; axis++) {
        if (!histogram->channels || sides[axis] < histogram->least[axis])
            histogram->least[axis] = sides[axis];
        if (sides[axis] > histogram->most[axis])
            histogram->most[axis] = sides[axis];
    }
    histogram->channels = image->channels;
    for (int c = 0; c < image->channels; c++)
        for (size_t i = (size_t)c, end = gc_image_bytes(image); i < end;
             i += (size_t)image->channels)
            histogram->counts[c][image->pixels[i]]++;
}

static json_t *describe_pixels(const Histogram *histogram) {
    json_t *means = json_array(), *deviations = json_array();
    for (int c = 0; c < histogram->channels; c++) {
        double count = 0, sum = 0, squares = 0;
        for (int level = 0; level < LEVELS; level++) {
            count += (double)histogram->counts[c][level];
            sum += (double)histogram->counts[c][level] * level;
        }
        for (int level = 0; level < LEVELS; level++)
            squares += (double)histogram->counts[c][level] * pow(level - sum / count, 2);
        json_array_append_new(means, json_real(sum / count / UINT8_MAX));
        json_array_append_new(deviations, json_real(sqrt(squares / count) / UINT8_MAX));
    }
    return json_pack("{s:i, s:[ii], s:[ii], s:o, s:o}", "channels", histogram->channels, "height",
                     histogram->least[0], histogram->most[0], "width", histogram->least[1],
                     histogram->most[1], "mean", means, "std", deviations);
}

static bool measure_pixels(GcDataset *dataset, json_t *split, GcError *error) {
    Histogram histogram = {0};
    GcImage image = {0};
    bool ok = true;
    for (int32_t i = 0; ok && i < dataset->count; i++)
        if ((ok = gc_dataset_picture(dataset, i, &image, error)))
            count_pixels(&histogram, &image);
    gc_image_free(&image);
    if (ok)
        json_object_update_new(split, describe_pixels(&histogram));
    return ok || (!histogram.channels && !gc_dataset_file(dataset, 0)); // they are no pictures
}

static json_t *count_classes(Arena *arena, const GcDataset *dataset, size_t classes) {
    for (int32_t i = 0; i < dataset->count; i++)
        classes = (size_t)dataset->labels[i] < classes ? classes : (size_t)dataset->labels[i] + 1;
    json_int_t *counts = NEW_ARRAY(arena, json_int_t, classes);
    for (int32_t i = 0; i < dataset->count; i++)
        counts[dataset->labels[i]]++;
    json_t *list = json_array();
    for (size_t label = 0; label < classes; label++)
        json_array_append_new(list, json_integer(counts[label]));
    return list;
}

static json_t *label_range(const GcDataset *dataset) {
    float least = INFINITY, most = -INFINITY, label;
    for (int32_t i = 0; i < dataset->count; i++) {
        memcpy(&label, &dataset->labels[i], sizeof label);
        least = fminf(least, label);
        most = fmaxf(most, label);
    }
    return json_pack("[ff]", least, most);
}

json_t *measure_data(Arena *arena, GcData *data, GcTask task, GcError *error) {
    const char *table = json_string_value(json_object_get(data->metadata, "table"));
    json_t *stats = json_pack("{s:O*, s:o*}", "classes", data->classes, "columns",
                              table ? json_loads(table, 0, NULL) : NULL);
    for (int at = 0; at < 2; at++) {
        GcDataset *dataset = at ? &data->test : &data->train;
        if (!dataset->count)
            continue;
        json_t *split = json_pack("{s:i}", "samples", dataset->count);
        json_object_set_new(stats, at ? "test" : "train", split);
        if (dataset->is_labelled && task == GC_REGRESS)
            json_object_set_new(split, "label_range", label_range(dataset));
        else if (dataset->is_labelled)
            json_object_set_new(split, "class_counts",
                                count_classes(arena, dataset, json_array_size(data->classes)));
        if (!measure_pixels(dataset, split, error)) {
            json_decref(stats);
            return NULL;
        }
    }
    return stats;
}

static double number_at(json_t *object, const char *key, size_t index) {
    return json_number_value(json_array_get(json_object_get(object, key), index));
}

static void print_split(Text *out, const char *name, json_t *split) {
    size_t channels = json_array_size(json_object_get(split, "mean"));
    text_printf(out, "%s: %.0f samples", name,
                json_number_value(json_object_get(split, "samples")));
    for (size_t end = 0; channels && end < 2; end++)
        if (!end || number_at(split, "height", 0) != number_at(split, "height", 1) ||
            number_at(split, "width", 0) != number_at(split, "width", 1))
            text_printf(out, "%s%zux%.0fx%.0f", end ? " to " : ", ", channels,
                        number_at(split, "height", end), number_at(split, "width", end));
    if (json_object_get(split, "label_range"))
        text_printf(out, ", labels from %g to %g", number_at(split, "label_range", 0),
                    number_at(split, "label_range", 1));
    for (int at = 0; channels && at < 2; at++) {
        text_printf(out, "\n  %-4s", at ? "std" : "mean");
        for (size_t c = 0; c < channels; c++)
            text_printf(out, " %.4f", number_at(split, at ? "std" : "mean", c));
    }
    text_puts(out, "\n");
}

static void print_classes(Text *out, json_t *stats) {
    json_t *train = json_object_get(stats, "train"), *test = json_object_get(stats, "test");
    size_t classes = json_array_size(json_object_get(train, "class_counts")), listed = 0;
    if (classes)
        text_printf(out, "\nclass    train%s\n", test ? "     test" : "");
    for (size_t label = 0; label < classes; label++) {
        json_t *name = json_array_get(json_object_get(stats, "classes"), label);
        double count = number_at(train, "class_counts", label);
        if ((!count && !name) || listed++ >= CLASSES_LISTED)
            continue;
        text_printf(out, "%5zu %8.0f", label, count);
        if (test)
            text_printf(out, " %8.0f", number_at(test, "class_counts", label));
        text_printf(out, "%s%s\n", name ? "  " : "", name ? json_string_value(name) : "");
    }
    if (listed > CLASSES_LISTED)
        text_printf(out, "and %zu more; --json lists all\n", listed - CLASSES_LISTED);
}

static void print_columns(Text *out, json_t *columns) {
    size_t inputs = 0;
    bool has_gaps = false;
    text_puts(out, "\n");
    for (size_t at = 0; at < json_array_size(columns); at++) {
        json_t *column = json_array_get(columns, at), *role = json_object_get(column, "role");
        size_t categories = json_array_size(json_object_get(column, "categories"));
        text_printf(out, "%-24s ", json_string_value(json_object_get(column, "name")));
        if (role)
            text_printf(out, "%s", json_string_value(role));
        else if (categories)
            text_printf(out, "%zu categor%s", categories, categories == 1 ? "y" : "ies");
        else
            text_printf(out, "mean %g, std %g", json_number_value(json_object_get(column, "mean")),
                        json_number_value(json_object_get(column, "deviation")));
        json_int_t gaps = json_integer_value(json_object_get(column, "gaps"));
        if (gaps)
            text_printf(out, "; %lld missing", gaps);
        text_puts(out, "\n");
        has_gaps |= gaps > 0;
        inputs += role ? 0 : categories ? categories : 1;
    }
    text_printf(out, "a model takes these as --input %zu%s%s\n", inputs,
                inputs >= GC_SMALLEST_PICTURE ? " --table" : "",
                has_gaps ? ", and its program needs --fill" : "");
}

const char *stats_text(Arena *arena, json_t *stats) {
    Text out = {.arena = arena};
    print_split(&out, "train", json_object_get(stats, "train"));
    if (json_object_get(stats, "test"))
        print_split(&out, "test", json_object_get(stats, "test"));
    print_classes(&out, stats);
    if (json_object_get(stats, "columns"))
        print_columns(&out, json_object_get(stats, "columns"));
    json_t *train = json_object_get(stats, "train");
    if (json_object_get(stats, "columns") && !json_object_get(train, "class_counts") &&
        !json_object_get(train, "label_range"))
        text_puts(&out, "no column is taken for the labels; --label names one\n");
    return text_string(&out);
}
