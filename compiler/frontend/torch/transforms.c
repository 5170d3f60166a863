// Follows a transform from a Pillow image to a tensor of floats.
//
// A step on pixels may come after ToTensor or Normalize. It still runs first, on bytes: flips and
// crops give the same values either way, and the recipe marks those that round.
#include "frontend/torch/transforms.h"

#include "frontend/python/copy.h"
#include "frontend/torch/datasets.h"
#include "frontend/torch/optim.h"

#include <string.h>

typedef enum { AS_PICTURE, AS_BYTES, AS_FLOATS, NORMALIZED, AFTER_FUNCTION } Form;

typedef struct {
    StepReader step;
    Pipeline pipeline;
    Text text;
    Form form;
    int channels;
    int doubts; // how many RandomApply it is inside
} Reader;

static bool is_a(Python *py, Value value, const char *name) {
    return py_is_instance(value, torch_of(py)->data->transform) &&
           !strcmp(py_type_name(py, value), name);
}

static void describe(Reader *reader, const char *text) {
    bool is_first = !reader->text.length || reader->text.bytes[reader->text.length - 1] == '[';
    text_printf(&reader->text, "%s%s", is_first ? "" : ", ", text);
}

static void add_pixel_step(Reader *reader, GcTransform step) {
    Python *py = reader->step.py;
    if (reader->doubts && (step.height || step.channels || step.kind == GC_PAD))
        py_refuse(py, "this changes the image's shape, so it can't be left to chance");
    reader->channels = step.channels ? step.channels : reader->channels;
    PUSH(py->arena, reader->pipeline.steps, step);
}

static void read_pixel_step(Reader *reader, const TransformRow *row, Value transform) {
    Python *py = reader->step.py;
    if (reader->form == AFTER_FUNCTION || (reader->form == NORMALIZED && row->changes_colours))
        py_refuse(py, "%s is not supported after %s; put it before ToTensor", row->constructor.name,
                  reader->form == NORMALIZED ? "Normalize" : "a function");
    reader->step.transform = transform;
    reader->step.on_tensor = reader->form != AS_PICTURE;
    reader->step.is_exact = !row->changes_colours;
    reader->step.repeats = 1;
    GcTransform step = row->read(&reader->step);
    py->at.span = transform.instance->definition;
    for (int at = 0; at < reader->step.repeats; at++)
        add_pixel_step(reader, step);
    describe(reader, torch_object_text(py, transform));
    if (reader->step.on_tensor && !reader->step.is_exact)
        text_puts(&reader->text, " rounded to bytes");
}

static void convert_picture(Reader *reader, const char *mode) {
    int channels = !strcmp(mode, "L") ? 1 : 3;
    if (channels == 3 && strcmp(mode, "RGB") != 0)
        py_refuse(reader->step.py, "the mode '%s' is not supported; use 'RGB' or 'L'", mode);
    if (channels != reader->channels)
        add_pixel_step(reader,
                       (GcTransform){.kind = GC_GRAYSCALE, .channels = channels, .chance = 1});
    describe(reader, mode);
}

static Value picture_convert(Python *py, const Call *call) {
    convert_picture(ARG(0).instance->data, py_text(py, ARG(1), "the mode"));
    return ARG(0);
}

static void read_function(Reader *reader, Value function) {
    Python *py = reader->step.py;
    if (reader->form >= AS_FLOATS) {
        reader->form = AFTER_FUNCTION;
        PUSH(py->arena, reader->pipeline.tensor_steps, function);
        describe(reader, "a function");
        return;
    }
    Span span = py->at.span;
    Value picture = py_instance(py, torch_of(py)->data->picture);
    picture.instance->data = reader;
    if (reader->form != AS_PICTURE || !py_identical(PY_CALL(py, function, picture), picture))
        py_refuse_at(py, span,
                     "before the image is a tensor of floats, a function may only convert it to "
                     "'RGB' or 'L'; use torchvision's transforms, or put it after ToTensor");
}

static void become_floats(Reader *reader, Value transform, bool scales) {
    Python *py = reader->step.py;
    if (dict_find_name(py, transform.instance->attributes, "dtype"))
        torch_require_float32(py, torch_option(py, transform, "dtype"));
    if (reader->form >= AS_FLOATS)
        return;
    reader->form = AS_FLOATS;
    reader->pipeline.keeps_range = !scales;
    for (int c = 0; c < 3; c++)
        reader->step.scale[c] = scales ? 1.0 / UINT8_MAX : 1;
    describe(reader, scales ? "ToTensor" : "ToDtype");
}

static void read_normalize(Reader *reader, Value normalize) {
    Python *py = reader->step.py;
    if (reader->form < AS_FLOATS)
        py_refuse(py, "the transform must start by making a tensor; use transforms.ToTensor()");
    PUSH(py->arena, reader->pipeline.tensor_steps, normalize);
    describe(reader, torch_object_text(py, normalize));
    if (reader->form == AFTER_FUNCTION)
        return;
    reader->form = NORMALIZED;
    const double *mean = normalize_values(py, normalize, "mean", 3, false);
    const double *std = normalize_values(py, normalize, "std", 3, false);
    for (int c = 0; c < 3; c++) {
        reader->step.shift[c] = (reader->step.shift[c] - mean[c]) / std[c];
        reader->step.scale[c] /= std[c];
    }
}

static void read_transform(Reader *reader, Value transform);

static void read_members(Reader *reader, Value container) {
    Python *py = reader->step.py;
    ValueList parts = py_collect(py, torch_option(py, container, "transforms").value);
    py_enter(py);
    FOR_EACH (part, parts) {
        py->at.span = container.instance->definition;
        read_transform(reader, part);
    }
    py_leave(py);
}

static void read_random_apply(Reader *reader, Value container) {
    Python *py = reader->step.py;
    TransformList *steps = &reader->pipeline.steps;
    int group = steps->count, tensor_steps = reader->pipeline.tensor_steps.count;
    Form form = reader->form;
    double chance = torch_float(py, torch_option(py, container, "p"), 0, 1);
    PUSH(py->arena, *steps, (GcTransform){.kind = GC_GROUP, .chance = chance});
    describe(reader, "RandomApply([");
    reader->doubts++;
    read_members(reader, container);
    reader->doubts--;
    text_printf(&reader->text, "], p=%g)", chance);
    steps->items[group].members = steps->count - group - 1;
    if (reader->form != form || reader->pipeline.tensor_steps.count != tensor_steps)
        py_refuse_at(py, container.instance->definition,
                     "RandomApply may hold only transforms of pixels; move the others out of it");
}

static void read_transform(Reader *reader, Value transform) {
    Python *py = reader->step.py;
    if (is_unknown(transform) && !strncmp(transform.unknown->name, "torchvision.transforms.", 23))
        py_refuse_at(py, transform.unknown->span,
                     "%s is not supported as a transform; remove it, or use one of those that "
                     "docs/data.md lists",
                     transform.unknown->name);
    transform = py_known(py, transform);
    if (!py_is_instance(transform, torch_of(py)->data->transform)) {
        if (transform.kind == VALUE_CLASS || !py_is_callable(py, transform))
            py_refuse(py, "%s is not supported as a transform; pass one such as ToTensor()",
                      py_describe(py, transform));
        read_function(reader, transform);
        return;
    }
    py->at.span = transform.instance->definition;
    for (int at = 0; at < pixel_transform_count; at++)
        if (is_a(py, transform, pixel_transforms[at].constructor.name))
            read_pixel_step(reader, &pixel_transforms[at], transform);
    if (is_a(py, transform, "Compose"))
        read_members(reader, transform);
    else if (is_a(py, transform, "RandomApply"))
        read_random_apply(reader, transform);
    else if (is_a(py, transform, "Lambda"))
        read_function(reader, torch_option(py, transform, "lambd").value);
    else if (is_a(py, transform, "Normalize"))
        read_normalize(reader, transform);
    else if (is_a(py, transform, "RGB") && reader->form <= AS_FLOATS)
        convert_picture(reader, "RGB");
    else if (is_a(py, transform, "ToImage") || is_a(py, transform, "PILToTensor"))
        reader->form = reader->form == AS_PICTURE ? AS_BYTES : reader->form;
    else if (is_a(py, transform, reader->form == AS_PICTURE ? "ToTensor" : "ConvertImageDtype"))
        become_floats(reader, transform, true);
    else if (is_a(py, transform, "ToDtype") && reader->form != AS_PICTURE) {
        Value dtype = torch_option(py, transform, "dtype").value;
        bool stays_bytes = reader->form == AS_BYTES && is_unknown(dtype) &&
                           !strcmp(dtype.unknown->name, "torch.uint8");
        if (!stays_bytes)
            become_floats(reader, transform, torch_flag(py, torch_option(py, transform, "scale")));
    } else if (is_a(py, transform, "ToTensor") || is_a(py, transform, "RGB") ||
               is_a(py, transform, "ToDtype") || is_a(py, transform, "ConvertImageDtype"))
        py_refuse(py, "%s is out of place: the image is %s here", py_type_name(py, transform),
                  reader->form == AS_PICTURE ? "not yet a tensor" : "already a tensor");
}

Pipeline read_pipeline(Python *py, Argument transform, int channels) {
    Reader *reader = NEW(py->arena, Reader);
    *reader = (Reader){.step = {.py = py, .scale = {1, 1, 1}},
                       .pipeline.span = transform.span,
                       .text.arena = py->arena,
                       .channels = channels};
    py->at.span = transform.span;
    if (!is_none(transform.value))
        read_transform(reader, transform.value);
    if (reader->form < AS_FLOATS && reader->text.length)
        py_refuse(py, "%s leaves no tensor of floats; add transforms.ToTensor() after it",
                  text_string(&reader->text));
    if (reader->form < AS_FLOATS)
        py_refuse_at(py, transform.span,
                     "the transform must start by making a tensor; use transforms.ToTensor()");
    reader->pipeline.text = text_string(&reader->text);
    return reader->pipeline;
}

static Value transform_init(Python *py, const Call *call) {
    ARG(0).instance->data = NEW(py->arena, ArgumentList);
    torch_keep_arguments(py, call, "");
    return NONE;
}

static Value transform_copy(Python *py, const Call *call) {
    Value copy = py_instance(py, ARG(0).object->type);
    copy.instance->data = ARG(0).instance->data;
    return copy;
}

static void define_everywhere(Python *py, const char *name, Value value) {
    static const char *const modules[] = {"torchvision.transforms", "torchvision.transforms.v2",
                                          "torchvision.transforms.transforms"};
    for (int at = 0; at < COUNT_OF(modules); at++)
        py_define(py, py_native_module(py, modules[at]), name, value);
}

static void define_transform(Python *py, NativeRow constructor) {
    NativeRow *row = NEW(py->arena, NativeRow);
    *row = constructor;
    row->function = transform_init;
    Class *type = py_native_class(py, NULL, row->name, torch_of(py)->data->transform);
    type->sealed = type->partial = true;
    py_define(py, type->attributes, "__init__", py_native(py, row, NATIVE_METHOD));
    define_everywhere(py, row->name, CLASS_VALUE(type));
}

static void define_interpolation(Python *py) {
    static const char *const modes[][2] = {
        {"NEAREST", "nearest"},   {"NEAREST_EXACT", "nearest-exact"},
        {"BILINEAR", "bilinear"}, {"BICUBIC", "bicubic"},
        {"BOX", "box"},           {"HAMMING", "hamming"},
        {"LANCZOS", "lanczos"}};
    Class *type = py_native_class(py, py_native_module(py, "torchvision.transforms.functional"),
                                  "InterpolationMode", NULL);
    py_seal(py, type);
    for (int at = 0; at < COUNT_OF(modes); at++)
        py_define(py, type->attributes, modes[at][0], py_str(modes[at][1]));
    define_everywhere(py, type->name, CLASS_VALUE(type));
}

void torch_install_transforms(Python *py) {
    static const char *const others[][2] = {
        {"Compose", "self, transforms"},
        {"RandomApply", "self, transforms, p=0.5"},
        {"Lambda", "self, lambd, *types"},
        {"Normalize", "self, mean, std, inplace=False"},
        {"ToTensor", "self"},
        {"PILToTensor", "self"},
        {"ToImage", "self"},
        {"ToDtype", "self, dtype, scale=False"},
        {"ConvertImageDtype", "self, dtype=None"},
        {"RGB", "self"},
        {"ToPureTensor", "self"},
        {"Identity", "self"},
    };
    static const NativeRow methods[] = {
        {"__call__", "self, image", native_unknown_data, 0},
        {COPY_METHOD, "self", transform_copy, 0},
    };
    static const NativeRow picture[] = {{"convert", "self, mode", picture_convert, 0}};
    struct DataState *state = torch_of(py)->data;
    state->transform = py_native_class(py, NULL, "Transform", NULL);
    PY_METHODS(py, state->transform, methods, NATIVE_STRICT);
    state->picture = py_native_class(py, NULL, "Image", NULL);
    state->picture->partial = true;
    PY_METHODS(py, state->picture, picture, NATIVE_STRICT);
    for (int at = 0; at < COUNT_OF(others); at++)
        define_transform(py, (NativeRow){.name = others[at][0], .parameters = others[at][1]});
    for (int at = 0; at < pixel_transform_count; at++)
        define_transform(py, pixel_transforms[at].constructor);
    define_interpolation(py);
}
