#include "runtime/data/record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool read_json(json_t *metadata, const char *key, json_type type, json_t **value,
                      GcError *error) {
    const char *text = json_string_value(json_object_get(metadata, key));
    *value = text ? json_loads(text, 0, NULL) : NULL;
    if (*value && json_typeof(*value) == type)
        return true;
    json_decref(*value);
    *value = NULL;
    // Another program's file may use the key in its own way.
    return !text || !json_object_get(metadata, "data_options") ||
           GC_FAIL(error, "the weights are corrupt: their %s is not the JSON that gradcc writes",
                   key);
}

static const char *stored_text(const GcDataRecord *record, const char *key) {
    return json_string_value(json_object_get(record->texts, key));
}

static bool join_option(const GcDataRecord *record, const char *key, const char **option,
                        GcError *error) {
    const char *stored = stored_text(record, key);
    if (*option && record->columns && !(stored && strcmp(stored, *option) == 0))
        return GC_FAIL(error,
                       "the model was trained with%s --%s%s%s, and finds its columns by their "
                       "names; leave --%s out",
                       stored ? "" : "out", key, stored ? " " : "", stored ? stored : "", key);
    *option = *option ? *option : stored;
    return true;
}

bool gc_record_read(GcDataRecord *record, json_t *metadata, const GcDataOptions *given,
                    GcError *error) {
    *record = (GcDataRecord){.options = *given};
    GcDataOptions *options = &record->options;
    if (!read_json(metadata, "classes", JSON_ARRAY, &record->classes, error) ||
        !read_json(metadata, "table", JSON_ARRAY, &record->columns, error) ||
        !read_json(metadata, "data_options", JSON_OBJECT, &record->texts, error))
        return false;
    record->is_stored = record->texts;
    options->fill = options->fill ? options->fill : stored_text(record, "fill");
    double holdout = json_number_value(json_object_get(record->texts, "holdout"));
    const char *seed = stored_text(record, "holdout_seed");
    if (holdout > 0 && holdout < 1 && seed && (!options->holdout || options->holdout == holdout)) {
        options->holdout = holdout;
        record->holdout_seed = strtoull(seed, NULL, 10);
        record->holdout_from =
            (int32_t)json_integer_value(json_object_get(record->texts, "holdout_from"));
    }
    return join_option(record, "label", &options->label, error) &&
           join_option(record, "drop", &options->drop, error) &&
           join_option(record, "text", &options->text, error);
}

static void write_json(json_t *metadata, const char *key, const json_t *value) {
    char *text = value ? json_dumps(value, JSON_COMPACT) : NULL;
    if (text)
        json_object_set_new(metadata, key, json_string(text));
    free(text);
}

json_t *gc_record_metadata(const GcDataRecord *record) {
    const GcDataOptions *given = &record->options;
    json_t *metadata = json_object();
    json_t *options = json_pack("{s:s*, s:s*, s:s*, s:s*}", "label", given->label, "drop",
                                given->drop, "text", given->text, "fill", given->fill);
    if (given->holdout)
        json_object_update_new(options, json_pack("{s:f, s:o, s:i}", "holdout", given->holdout,
                                                  "holdout_seed",
                                                  json_sprintf("%" PRIu64, record->holdout_seed),
                                                  "holdout_from", record->holdout_from));
    write_json(metadata, "classes", record->classes);
    write_json(metadata, "table", record->columns);
    write_json(metadata, "data_options", options);
    json_decref(options);
    return metadata;
}

void gc_record_free(GcDataRecord *record) {
    json_decref(record->classes);
    json_decref(record->columns);
    json_decref(record->texts);
    *record = (GcDataRecord){0};
}
