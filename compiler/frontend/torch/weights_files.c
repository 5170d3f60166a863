// torch.load and its kin. A file's index becomes Python values; its numbers stay on the disk.
#include "frontend/torch/library.h"
#include "frontend/torch/weights_state.h"
#include "runtime/io/state_dict.h"

#include <unistd.h>
#include <unistr.h>

const char WEIGHTS_ABSENT[] =
    "this needs weights that are not downloaded yet; 'gradcc data fetch' with this file gets them";

typedef struct {
    GcTensorFile file;
    GcStateDict flat;
    const char *path, *label;
    bool flattens;
    Dict *converted; // by address
    Value result;
} Opening;

void weights_record_load(Python *py, Tensor *tensor, InitSource source) {
    InitStep step = {.kind = INIT_LOAD,
                     .tensor = tensor,
                     .count = shape_elements(tensor->shape),
                     .source = NEW(py->arena, InitSource)};
    *step.source = source;
    PUSH(py->arena, torch_of(py)->initializers, (Initializer){.step = step});
}

static Value tensor_of_view(Python *py, const Opening *opening, const GcView *view) {
    Shape shape = {.rank = view->rank};
    bool is_usable = view->rank < MAX_RANK;
    for (int axis = 0; axis < view->rank && is_usable; axis++) {
        shape.dims[axis] = view->shape[axis];
        is_usable = view->shape[axis] > 0 && view->shape[axis] <= MAX_ELEMENTS;
    }
    if (!is_usable || shape_elements(shape) > MAX_ELEMENTS)
        return UNKNOWN_VALUE(
            py_unknown(py, "%s holds a tensor that is empty or too large", opening->label));
    if (!view->dtype.decode)
        return UNKNOWN_VALUE(
            py_unknown(py, "%s holds tensors of the type %s, not F32, F16, BF16 or F64",
                       opening->label, view->dtype.name));
    GcView *kept = NEW(py->arena, GcView);
    *kept = *view;
    Value tensor = torch_stored_tensor(py, shape, TENSOR_PLAIN);
    weights_record_load(py, tensor_data(py, tensor)->storage->stored,
                        (InitSource){.path = opening->path, .view = kept});
    return tensor;
}

static Value convert(Python *py, Opening *opening, const GcObject *object);

static Value convert_container(Python *py, Opening *opening, const GcObject *object,
                               Value identity) {
    bool is_dict = object->kind == GC_OBJECT_DICT;
    Value container =
        is_dict
            ? py_call_values(py, CLASS_VALUE(py->ordered_dict_type), NULL, 0)
            : py_sequence(py, object->kind == GC_OBJECT_LIST ? VALUE_LIST : VALUE_TUPLE, NULL, 0);
    dict_set(py, opening->converted, identity, container);
    for (int at = 0; at < object->count; at++) {
        Value item = convert(py, opening, object->items[at]);
        if (!is_dict)
            py_append(py, container, item);
        else if (item.kind <= VALUE_STR)
            dict_set(py, container.dict, item, convert(py, opening, object->items[++at]));
        else
            return UNKNOWN_VALUE(
                py_unknown(py, "a dict in %s has keys that are not plain", opening->label));
    }
    return container;
}

static Value convert_new(Python *py, Opening *opening, const GcObject *object, Value identity) {
    if (object->kind == GC_OBJECT_TENSOR)
        return tensor_of_view(py, opening, object->view);
    if (object->kind >= GC_OBJECT_TUPLE && object->kind <= GC_OBJECT_DICT)
        return convert_container(py, opening, object, identity);
    if (object->kind == GC_OBJECT_TEXT &&
        !u8_check((const uint8_t *)object->text, (size_t)object->size)) {
        py_reserve(py, object->size, 1);
        return py_str_copy(py, object->text, (size_t)object->size);
    }
    if (!strcmp(object->text, "argparse.Namespace") &&
        gc_object_is(object->state, GC_OBJECT_DICT)) {
        Value namespace = py_instance(
            py, dict_find_name(py, py_native_module(py, "types"), "SimpleNamespace")->type);
        py_update(py, namespace.instance->attributes, convert(py, opening, object->state));
        return namespace;
    }
    return UNKNOWN_VALUE(
        py_unknown(py,
                   "this part of %s is an object, and gradcc runs no code from such a file; "
                   "make the model here, and load a state_dict into it",
                   opening->label));
}

static Value convert(Python *py, Opening *opening, const GcObject *object) {
    static const ValueKind plain[] = {VALUE_NONE, VALUE_BOOL, VALUE_INT};
    if (object->kind <= GC_OBJECT_INT)
        return (Value){.kind = plain[object->kind], .integer = object->integer};
    if (object->kind == GC_OBJECT_FLOAT)
        return FLOAT_VALUE(object->real);
    Value identity = INT_VALUE((int64_t)(intptr_t)object);
    const Value *known = dict_find(py, opening->converted, identity);
    if (known)
        return *known;
    py_enter(py);
    Value value = convert_new(py, opening, object, identity);
    py_leave(py);
    dict_set(py, opening->converted, identity, value);
    return value;
}

// A fault of the file is an error only where its contents are needed.
static void open_and_convert(Python *py, void *argument) {
    Opening *opening = argument;
    GcError error;
    if (!gc_tensor_file_open(&opening->file, opening->path, &error) ||
        (opening->flattens && !gc_state_dict_find(&opening->file, &opening->flat, &error))) {
        opening->result = UNKNOWN_VALUE(py_unknown(py, "%s", error.text));
        return;
    }
    if (!opening->flattens) {
        opening->result = convert(py, opening, opening->file.root);
        return;
    }
    opening->result = py_call_values(py, CLASS_VALUE(py->ordered_dict_type), NULL, 0);
    const char *name;
    json_t *index;
    json_object_foreach(opening->flat.indices, name, index) {
        dict_set(py, opening->result.dict, py_str_copy(py, name, strlen(name)),
                 tensor_of_view(py, opening, opening->flat.views[json_integer_value(index)]));
    }
}

// `place` is a path or an address.
static Value read_weights(Python *py, const char *place, bool flattens) {
    WeightsState *state = torch_of(py)->weights;
    const WeightsOptions *options = &state->options;
    const char *label = place, *path = place;
    if (is_weights_address(place)) {
        if (options->pretrained && state->replaced && strcmp(state->replaced, place) != 0)
            py_refuse(
                py, "--pretrained stands in for one download, but the file asks for both %s and %s",
                state->replaced, place);
        state->replaced = place;
        flattens |= options->pretrained != NULL;
        label = path = options->pretrained ? options->pretrained : place;
        if (is_weights_address(path))
            path = options->find ? options->find(py->session, options, path) : NULL;
        else if (!strcmp(path, PRETRAINED_LATER))
            path = NULL, label = place;
    }
    PUSH(py->arena, state->origins, (WeightsOrigin){path, label});
    if (!path) {
        Unknown *absent = py_unknown(py, "%s", "");
        absent->reason = WEIGHTS_ABSENT;
        return UNKNOWN_VALUE(absent);
    }
    Opening opening = {
        .path = path, .label = label, .flattens = flattens, .converted = py_dict(py)};
    Failure *failure = py_attempt(py, open_and_convert, &opening);
    gc_state_dict_free(&opening.flat);
    gc_tensor_file_close(&opening.file);
    if (failure)
        py_throw(py, failure);
    return opening.result;
}

Value weights_published(Python *py, const char *address) {
    return read_weights(py, address, true);
}

const char *weights_label(Python *py, const Tensor *tensor) {
    int at = weights_last_fill(py, tensor);
    const InitSource *source = at < 0 ? NULL : torch_of(py)->initializers.items[at].step.source;
    FOR_EACH (origin, torch_of(py)->weights->origins)
        if (source && origin.path == source->path)
            return origin.label;
    return NULL;
}

const float *weights_values(Python *py, const Tensor *tensor) {
    const Torch *torch = torch_of(py);
    int at = weights_last_fill(py, tensor);
    if (at < 0 || torch->initializers.items[at].step.kind != INIT_LOAD)
        return NULL;
    InitStep load = torch->initializers.items[at].step;
    while (++at < torch->initializers.count)
        if (torch->initializers.items[at].step.tensor == tensor)
            return NULL;
    if (!load.source->view)
        py_refuse(py, "%s", WEIGHTS_ABSENT);
    py_reserve(py, load.count, sizeof(float));
    float *values = NEW_ARRAY(py->arena, float, load.count);
    GcTensorFile file;
    GcError error;
    bool ok = gc_tensor_file_open(&file, load.source->path, &error) &&
              gc_tensor_file_read(&file, load.source->view, 0, load.count, values, &error);
    gc_tensor_file_close(&file);
    if (!ok)
        py_refuse(py, "%s", error.text);
    return values;
}

// The variant is true where the argument must be an address.
static Value load_file(Python *py, const Call *call) {
    const char *place = py_path(py, ARG(0), "the weights' place");
    if (VARIANT && !is_weights_address(place))
        py_raise(py, "ValueError", "%s is not an address; torch.load reads a file", place);
    if (py->at.trying && !is_weights_address(place) && access(place, F_OK) != 0)
        py_raise(py, "FileNotFoundError", "No such file or directory: '%s'", place);
    return read_weights(py, place, false);
}

// Stands for the file by its address, which the loaders above take.
static Value hub_download(Python *py, const Call *call) {
    const char *folder =
        is_none(ARG(2)) ? "" : arena_printf(py->arena, "%s/", py_text(py, ARG(2), "subfolder"));
    const char *revision =
        is_none(ARG(3)) ? "" : arena_printf(py->arena, "@%s", py_text(py, ARG(3), "revision"));
    return py_str(arena_printf(py->arena, "hf://%s%s/%s%s", py_text(py, ARG(0), "repo_id"),
                               revision, folder, py_text(py, ARG(1), "filename")));
}

static Value load_model(Python *py, const Call *call) {
    Value state = read_weights(py, py_path(py, ARG(1), "the file"), false);
    return py_call_method(py, ARG(0), "load_state_dict", VALUES(state, ARG(2)));
}

static Value library_published(Python *py, const Call *call) {
    return weights_published(py, py_text(py, ARG(0), "the address"));
}

#define URL_OPTIONS                                                                                \
    "url, model_dir=None, map_location=None, progress=True, check_hash=False, file_name=None, "    \
    "weights_only=False"

void torch_install_weights(Python *py, const WeightsOptions *options) {
    static const NativeRow torch[] = {
        {"load", "f, map_location=None, *, weights_only=None, mmap=None, encoding=None", load_file,
         false}};
    static const NativeRow by_address[] = {
        {"load_state_dict_from_url", URL_OPTIONS, load_file, true},
        {"load_url", URL_OPTIONS, load_file, true},
    };
    static const NativeRow safetensors[] = {
        {"load_file", "filename, device='cpu'", load_file, false},
    };
    static const NativeRow into_model[] = {
        {"load_model", "model, filename, strict=True, device='cpu'", load_model, 0},
    };
    static const NativeRow hugging_face[] = {
        {"hf_hub_download", "repo_id, filename, *, subfolder=None, revision=None, cache_dir=None",
         hub_download, 0}};
    static const NativeRow library[] = {
        {"published", "address", library_published, 0},
    };
    WeightsState *state = torch_of(py)->weights = NEW(py->arena, WeightsState);
    state->options = *options;
    PY_DEFINE(py, py_native_module(py, "torch"), torch, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torch.hub"), by_address, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torch.utils.model_zoo"), by_address, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "torchvision.models.utils"), by_address, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "safetensors.torch"), safetensors, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "safetensors.torch"), into_model, NATIVE_STRICT);
    PY_DEFINE(py, py_native_module(py, "huggingface_hub"), hugging_face, NATIVE_PURE);
    PY_DEFINE(py, py_native_module(py, "_gradcc"), library, NATIVE_STRICT);
    torch_install_library(py);
    torch_install_state_dicts(py);
}
