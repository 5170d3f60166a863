#include "runtime/io/weights.h"

#include "runtime/core/random.h"
#include "runtime/core/tensor.h"
#include "runtime/io/shape_text.h"
#include "runtime/io/state_dict.h"

#include <math.h>
#include <stdlib.h>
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

typedef struct {
    GcTensorFile file;
    GcStateDict dict;
    const GcModel *model;
    GcScope scope;
    bool *is_head; // by tensor: part of a replaced head that starts fresh
} Loading;

static bool is_wanted(const Loading *loading, int t) {
    return in_scope(&loading->model->tensors[t], loading->scope) && !loading->is_head[t];
}

static const GcView *stored_view(const Loading *loading, int t) {
    return gc_state_dict_get(&loading->dict, loading->model->tensors[t].name);
}

static bool are_tied(const GcTensor *a, const GcTensor *b) {
    return a->offset == b->offset && gc_tensor_elements(a) == gc_tensor_elements(b);
}

// The first of the tensor's entries that the file holds, or -1. Tied entries are neighbours.
static int first_stored(const Loading *loading, int t) {
    const GcTensor *tensors = loading->model->tensors;
    int at = t;
    while (at > 0 && are_tied(&tensors[at - 1], &tensors[t]))
        at--;
    for (; at < loading->model->tensor_count && are_tied(&tensors[at], &tensors[t]); at++)
        if (stored_view(loading, at))
            return at;
    return -1;
}

static bool has_shape(const GcView *view, const GcTensor *tensor) {
    return view->rank == tensor->rank &&
           memcmp(view->shape, tensor->shape, (size_t)view->rank * sizeof *view->shape) == 0;
}

// Files from before PyTorch 0.4.1 lack BatchNorm's count.
static bool is_met(const Loading *loading, int t) {
    const GcTensor *tensor = &loading->model->tensors[t];
    const GcView *view = stored_view(loading, t);
    return view ? has_shape(view, tensor)
                : first_stored(loading, t) >= 0 ||
                      (tensor->is_count && loading->scope == GC_STATE_DICT);
}

static int end_list(int count, GcError *error) {
    if (count > MOST_LISTED)
        gc_error_append(error, "\n  and %d more", count - MOST_LISTED);
    return count;
}

static int list_unmet(const Loading *loading, GcError *error) {
    int count = 0;
    for (int t = 0; t < loading->model->tensor_count; t++) {
        if (!is_wanted(loading, t) || is_met(loading, t) || count++ >= MOST_LISTED)
            continue;
        const GcTensor *tensor = &loading->model->tensors[t];
        const GcView *view = stored_view(loading, t);
        GcShapeText wanted = gc_shape_text(tensor->rank, tensor->shape);
        GcShapeText found = view ? gc_shape_text(view->rank, view->shape) : wanted;
        if (view)
            gc_error_append(error, "\n  %s is %s in the file but %s in the model", tensor->name,
                            found.text, wanted.text);
        else
            gc_error_append(error, "\n  missing: %s %s", tensor->name, wanted.text);
    }
    return end_list(count, error);
}

// No state_dict key extends another, so "fc.weight.exp_avg" belongs to some optimizer.
static bool is_optimizer_state(const Loading *loading, const char *name) {
    const char *dot = strrchr(name, '.');
    if (!dot || loading->scope != GC_STATE_DICT ||
        !gc_safetensors_metadata(&loading->file.safetensors, GC_CHECKPOINT_KEY))
        return false;
    GcPath owner = gc_path("%.*s", (int)(dot - name), name);
    return gc_state_dict_get(&loading->dict, owner.text);
}

// Whether it lies in the same child of the model as a new head does.
static bool is_old_head(const Loading *loading, const char *name) {
    size_t length = strcspn(name, ".") + 1;
    for (int t = 0; t < loading->model->tensor_count; t++)
        if (loading->is_head[t] && strncmp(loading->model->tensors[t].name, name, length) == 0)
            return true;
    return false;
}

static int list_unexpected(const Loading *loading, GcError *error) {
    json_t *rest = json_copy(loading->dict.indices);
    for (int t = 0; t < loading->model->tensor_count; t++) {
        GcPath key = gc_state_dict_key(&loading->dict, loading->model->tensors[t].name);
        if (in_scope(&loading->model->tensors[t], loading->scope))
            json_object_del(rest, key.text);
    }
    int count = 0;
    const char *name;
    json_t *value;
    json_object_foreach(rest, name, value) {
        if (is_optimizer_state(loading, name) || is_old_head(loading, name) ||
            count++ >= MOST_LISTED)
            continue;
        const GcView *view = gc_state_dict_get(&loading->dict, name);
        GcShapeText found = gc_shape_text(view->rank, view->shape);
        gc_error_append(error, "\n  unexpected: %s %s", name, found.text);
    }
    json_decref(rest);
    return end_list(count, error);
}

// The later names of a tied tensor must repeat the values of the first.
static bool read_tensor(Loading *loading, int t, char *state, GcError *error) {
    const GcTensor *tensor = &loading->model->tensors[t];
    const GcTensor *earliest = &loading->model->tensors[first_stored(loading, t)];
    const GcView *view = stored_view(loading, t);
    const char *path = loading->file.path;
    if (!view->dtype.is_float && tensor->role == GC_PARAMETER)
        return GC_FAIL(error, "%s: %s has the type %s, not F32, F16, BF16 or F64", path,
                       tensor->name, view->dtype.name);
    int64_t total = gc_tensor_elements(tensor);
    for (int64_t first = 0; first < total; first += GC_PIECE) {
        float values[GC_PIECE], earlier[GC_PIECE];
        int64_t count = gc_piece_length(first, total);
        if (!gc_tensor_file_read(&loading->file, view, first, count, values, error))
            return false;
        if (earliest == tensor) {
            gc_tensor_set(tensor, state, first, count, values);
            continue;
        }
        gc_tensor_get(tensor, state, first, count, earlier);
        if (memcmp(values, earlier, (size_t)count * sizeof *values) != 0)
            return GC_FAIL(error, "%s holds different values for %s and %s, which the model ties",
                           path, earliest->name, tensor->name);
    }
    return true;
}

// If the file lacks any of a replaced head, all of it starts fresh. Returns a tensor of it, or
// null.
static const GcTensor *mark_new_head(Loading *loading) {
    const GcModel *model = loading->model;
    const GcInitStep *end = model->init + model->init_count;
    const GcTensor *unmet = NULL;
    for (const GcInitStep *step = model->init; step < end && !unmet; step++)
        if (step->kind == GC_INIT_NEW_HEAD && !is_met(loading, step->tensor))
            unmet = &model->tensors[step->tensor];
    for (const GcInitStep *step = model->init; step < end && unmet; step++)
        if (step->kind == GC_INIT_NEW_HEAD)
            loading->is_head[step->tensor] = true;
    return unmet;
}

static bool read_all(Loading *loading, char *state, bool will_train, GcError *error) {
    const GcModel *model = loading->model;
    loading->is_head = calloc((size_t)model->tensor_count + 1, sizeof(bool));
    if (!loading->is_head)
        return GC_FAIL(error, "out of memory");
    if (!gc_state_dict_find(&loading->file, &loading->dict, error))
        return false;
    const GcTensor *head = will_train ? mark_new_head(loading) : NULL;
    gc_error_set(error, "%s does not fit %s:", loading->file.path, model->name);
    int unmet = list_unmet(loading, error);
    if (list_unexpected(loading, error) || unmet)
        return false;
    for (int t = 0; t < model->tensor_count; t++)
        if (is_wanted(loading, t) && stored_view(loading, t) &&
            !read_tensor(loading, t, state, error))
            return false;
    if (head)
        fprintf(stderr, "note: %s has no %s of this shape, so the new head starts fresh\n",
                loading->file.path, head->name);
    return true;
}

static bool finish(Loading *loading, bool ok) {
    free(loading->is_head);
    gc_state_dict_free(&loading->dict);
    gc_tensor_file_close(&loading->file);
    return ok;
}

bool gc_weights_read(const GcSafetensors *reader, const GcModel *model, char *state, GcScope scope,
                     GcError *error) {
    Loading loading = {.model = model, .scope = scope};
    return finish(&loading, gc_tensor_file_borrow(&loading.file, reader, error) &&
                                read_all(&loading, state, false, error));
}

static bool load(const char *path, const GcModel *model, char *state, bool will_train,
                 GcError *error) {
    if (strstr(path, "://") && !gc_exists(path))
        return GC_FAIL(
            error, "a program downloads nothing; 'gradcc data fetch %s' does, and names the file",
            path);
    GcPath latest = gc_path("%s/model.safetensors", path);
    if (gc_exists(latest.text))
        return GC_FAIL(error, "%s is a folder; name a file in it, such as %s", path, latest.text);
    Loading loading = {.model = model, .scope = GC_STATE_DICT};
    return finish(&loading, gc_tensor_file_open(&loading.file, path, error) &&
                                read_all(&loading, state, will_train, error));
}

bool gc_weights_load(const char *path, const GcModel *model, char *state, GcError *error) {
    return load(path, model, state, false, error);
}

bool gc_weights_start(const char *path, const GcModel *model, GcContext *context, bool will_train,
                      GcError *error) {
    for (int i = 0; !path && i < model->init_count; i++)
        if (model->init[i].kind == GC_INIT_LOAD && !model->init[i].values)
            return GC_FAIL(error, "this program was built without its pretrained weights; give it "
                                  "--weights FILE");
    if ((will_train || !path) && !gc_initialize(model, context))
        return GC_FAIL(error, "out of memory");
    return !path || load(path, model, context->state, will_train, error);
}
