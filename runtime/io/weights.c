#include "runtime/io/weights.h"

#include "runtime/core/tensor.h"
#include "runtime/io/shape_text.h"

#include <math.h>
#include <string.h>

enum { MOST_LISTED = 12 }; // of the model's tensors, and again of the file's

static bool in_scope(const GcTensor *tensor, GcScope scope) {
    return scope == GC_WHOLE_STATE || tensor->role != GC_OPTIMIZER_STATE;
}

bool gc_weights_save(const char *path, const GcModel *model, const char *state, GcScope scope,
                     json_t *metadata, GcError *error) {
    GcSafetensorsWriter writer = {0};
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        if (in_scope(tensor, scope))
            gc_safetensors_declare(&writer, tensor->name, tensor->is_count ? "I64" : "F32",
                                   tensor->rank, tensor->shape);
    }
    if (!gc_safetensors_create(&writer, path, metadata, error))
        return false;
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        int64_t total = in_scope(tensor, scope) ? gc_tensor_elements(tensor) : 0;
        for (int64_t first = 0; first < total; first += GC_PIECE) {
            float values[GC_PIECE];
            int64_t count = gc_piece_length(first, total);
            gc_tensor_get(tensor, state, first, count, values);
            if (!tensor->is_count)
                fwrite(values, sizeof *values, (size_t)count, writer.output.file);
            for (int64_t i = 0; tensor->is_count && i < count; i++)
                fwrite(&(int64_t){llrintf(values[i])}, sizeof(int64_t), 1, writer.output.file);
        }
    }
    return gc_replacement_commit(&writer.output, error);
}

// The first of the tensor's names that the file holds, or null.
static const char *first_stored_name(const GcSafetensors *reader, const GcModel *model,
                                     const GcTensor *tensor) {
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *other = &model->tensors[t];
        if (other->offset == tensor->offset &&
            gc_tensor_elements(other) == gc_tensor_elements(tensor) &&
            json_object_get(reader->entries, other->name))
            return other->name;
    }
    return NULL;
}

// No state_dict key extends another, so "fc.weight.exp_avg" belongs to some optimizer.
static bool is_optimizer_state(const GcSafetensors *reader, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot || !gc_safetensors_metadata(reader, GC_CHECKPOINT_KEY))
        return false;
    GcPath owner = gc_path("%.*s", (int)(dot - name), name);
    return json_object_get(reader->entries, owner.text);
}

static int end_list(int count, GcError *error) {
    if (count > MOST_LISTED)
        gc_error_append(error, "\n  and %d more", count - MOST_LISTED);
    return count;
}

static int list_unmet(const GcSafetensors *reader, const GcModel *model, GcScope scope,
                      GcError *error) {
    int count = 0;
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        if (!in_scope(tensor, scope))
            continue;
        GcShapeText wanted = gc_shape_text(tensor->rank, tensor->shape);
        GcEntry entry;
        if (gc_safetensors_find(reader, tensor->name, &entry)) {
            GcShapeText found = gc_shape_text(entry.rank, entry.shape);
            if (strcmp(found.text, wanted.text) != 0 && count++ < MOST_LISTED)
                gc_error_append(error, "\n  %s is %s in the file but %s in the model", tensor->name,
                                found.text, wanted.text);
        } else if (!first_stored_name(reader, model, tensor) && count++ < MOST_LISTED) {
            gc_error_append(error, "\n  missing: %s %s", tensor->name, wanted.text);
        }
    }
    return end_list(count, error);
}

static int list_unexpected(const GcSafetensors *reader, const GcModel *model, GcScope scope,
                           GcError *error) {
    int count = 0;
    const char *name;
    json_t *value;
    json_object_foreach(reader->entries, name, value) {
        bool expected = scope == GC_STATE_DICT && is_optimizer_state(reader, name);
        for (int t = 0; t < model->tensor_count && !expected; t++)
            expected = in_scope(&model->tensors[t], scope) && !strcmp(model->tensors[t].name, name);
        GcEntry entry;
        if (!expected && count++ < MOST_LISTED && gc_safetensors_find(reader, name, &entry)) {
            GcShapeText found = gc_shape_text(entry.rank, entry.shape);
            gc_error_append(error, "\n  unexpected: %s %s", name, found.text);
        }
    }
    return end_list(count, error);
}

// The later names of a tied tensor must repeat the values of the first.
static bool read_tensor(const GcSafetensors *reader, const GcEntry *entry, const char *first_name,
                        const GcTensor *tensor, char *state, GcError *error) {
    int64_t total = gc_tensor_elements(tensor);
    for (int64_t first = 0; first < total; first += GC_PIECE) {
        float values[GC_PIECE], earlier[GC_PIECE];
        int64_t count = gc_piece_length(first, total);
        if (!gc_safetensors_read(reader, entry, first, count, values, error))
            return false;
        if (first_name == tensor->name) {
            gc_tensor_set(tensor, state, first, count, values);
            continue;
        }
        gc_tensor_get(tensor, state, first, count, earlier);
        if (memcmp(values, earlier, (size_t)count * sizeof *values) != 0)
            return GC_FAIL(error, "%s holds different values for %s and %s, which the model ties",
                           reader->path, first_name, tensor->name);
    }
    return true;
}

bool gc_weights_read(const GcSafetensors *reader, const GcModel *model, char *state, GcScope scope,
                     GcError *error) {
    gc_error_set(error, "%s does not fit %s:", reader->path, model->name);
    int unmet = list_unmet(reader, model, scope, error);
    if (list_unexpected(reader, model, scope, error) || unmet)
        return false;
    for (int t = 0; t < model->tensor_count; t++) {
        const GcTensor *tensor = &model->tensors[t];
        GcEntry entry;
        if (in_scope(tensor, scope) && gc_safetensors_find(reader, tensor->name, &entry) &&
            !read_tensor(reader, &entry, first_stored_name(reader, model, tensor), tensor, state,
                         error))
            return false;
    }
    return true;
}

bool gc_weights_load(const char *path, const GcModel *model, char *state, GcError *error) {
    GcSafetensors reader;
    bool ok = gc_safetensors_open(&reader, path, error) &&
              gc_weights_read(&reader, model, state, GC_STATE_DICT, error);
    gc_safetensors_close(&reader);
    return ok;
}
