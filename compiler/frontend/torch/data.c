// Data sets, transforms and loaders. They only keep their arguments, which are checked once the
// recipe turns out to use them.
#include "frontend/torch/data.h"
#include "frontend/torch/optim.h"
#include "frontend/torch/torch.h"

#include <math.h>
#include <string.h>

enum { IMAGE_SIDE = 28, CLASS_COUNT = 10, WORDS_PER_SEED = 2 };

typedef struct {
    ArgumentList arguments;
    const Scalar *length; // its own node, so that a use of it can be told from another's
} DatasetData;

static Value dataset_init(Python *py, const Call *call) {
    torch_make_recipe_object(py, call, "a data set", sizeof(DatasetData));
    torch_keep_arguments(py, call, "");
    ((DatasetData *)ARG(0).instance->data)->length =
        scalar_variable(py->arena, SCALAR_TRAIN_SAMPLES);
    return NONE;
}

static Value dataset_len(Python *py, const Call *call) {
    return py_symbol(py, ((DatasetData *)ARG(0).instance->data)->length);
}

static Value dataset_getattr(Python *py, const Call *call) {
    if (strcmp(py_text(py, ARG(1), "the name"), "classes") != 0)
        return native_unknown_data(py, call);
    Value name = UNKNOWN_VALUE(py_unknown(py, "the classes' names are not known; write them out"));
    Value classes = py_list(py);
    for (int at = 0; at < CLASS_COUNT; at++)
        py_append(py, classes, name);
    return classes;
}

static Value transform_init(Python *py, const Call *call) {
    ARG(0).instance->data = NEW(py->arena, ArgumentList);
    torch_keep_arguments(py, call, "");
    return NONE;
}

static Value loader_init(Python *py, const Call *call) {
    torch_make_recipe_object(py, call, "a data loader", sizeof(ArgumentList));
    torch_keep_arguments(py, call, "");
    return NONE;
}

static Value batch_count(Python *py, Value samples, Value batch_size, bool drop_last) {
    return py_symbolic(py, drop_last ? SCALAR_FLOOR : SCALAR_CEIL,
                       py_binary(py, BINARY_DIV, samples, batch_size), NONE, true);
}

static Value loader_len(Python *py, const Call *call) {
    return batch_count(py, py_length(py, torch_option(py, ARG(0), "dataset").value),
                       torch_option(py, ARG(0), "batch_size").value,
                       torch_flag(py, torch_option(py, ARG(0), "drop_last")));
}

// A pass draws one seed as it starts, and one more, to shuffle, for its first batch.
static bool loader_next(Python *py, Iterator *self, Value *item) {
    (void)item;
    if (!self->position++ && py_truth(py, self->source))
        torch_draw(py, WORDS_PER_SEED);
    py_depend(py, py_unknown(py, "a loader's batches are known only when the program runs; "
                                 "write the size out"));
}

static Value loader_iter(Python *py, const Call *call) {
    torch_draw(py, WORDS_PER_SEED);
    return py_iterator(py, loader_next, torch_option(py, ARG(0), "shuffle").value);
}

static Value loader_dataset(Python *py, Value loader) {
    Argument dataset = torch_option(py, loader, "dataset");
    py->at.span = dataset.span;
    if (!py_is_instance(py_known(py, dataset.value), torch_of(py)->dataset))
        py_refuse(py, "%s is not supported as a data set; use MNIST, FashionMNIST or KMNIST",
                  py_describe(py, dataset.value));
    return dataset.value;
}

bool loader_is_training(Python *py, Value loader) {
    return torch_flag(py, torch_option(py, loader_dataset(py, loader), "train"));
}

static void add_transforms(Python *py, Value transform, ValueList *steps) {
    transform = py_known(py, transform);
    if (!py_is_instance(transform, torch_of(py)->compose)) {
        PUSH(py->arena, *steps, transform);
        return;
    }
    py->at.span = transform.instance->definition;
    ValueList parts = py_collect(py, torch_option(py, transform, "transforms").value);
    py_enter(py);
    FOR_EACH (part, parts)
        add_transforms(py, part, steps);
    py_leave(py);
}

static ValueList read_normalizations(Python *py, Argument transform) {
    ValueList steps = {0};
    py->at.span = transform.span;
    add_transforms(py, transform.value, &steps);
    if (!steps.count || !py_is_instance(steps.items[0], torch_of(py)->to_tensor))
        py_refuse_at(py, transform.span,
                     "the transform must start by making a tensor; use transforms.ToTensor()");
    for (int at = 1; at < steps.count; at++)
        if (!py_is_instance(steps.items[at], torch_of(py)->normalize))
            py_refuse_at(py, transform.span,
                         "%s is not supported as a transform; only Normalize can follow ToTensor",
                         py_describe(py, steps.items[at]));
    return (ValueList){steps.items + 1, steps.count - 1, steps.count - 1};
}

Feed loader_feed(Python *py, Value loader) {
    static const char *const refused[] = {"sampler", "batch_sampler", "collate_fn", "generator"};
    for (int at = 0; at < COUNT_OF(refused); at++)
        torch_require_none(py, torch_option(py, loader, refused[at]));
    Value dataset = loader_dataset(py, loader);
    torch_require_none(py, torch_option(py, dataset, "target_transform"));
    Feed feed = {.dataset = dataset};
    feed.normalizations = read_normalizations(py, torch_option(py, dataset, "transform"));
    Argument root = torch_option(py, dataset, "root");
    py->at.span = root.span;
    feed.split = (Split){
        .present = true,
        .dataset = py_type_name(py, dataset),
        .root = py_expand_user(py, py_path(py, root.value, root.name)),
        .train_files = loader_is_training(py, loader),
        .download = torch_flag(py, torch_option(py, dataset, "download")),
        .batch_size = (int)torch_int(py, torch_option(py, loader, "batch_size"), 1, MAX_BATCH),
        .shuffle = torch_flag(py, torch_option(py, loader, "shuffle")),
        .drop_last = torch_flag(py, torch_option(py, loader, "drop_last")),
    };
    return feed;
}

static bool holds_node(const Scalar *scalar, const Scalar *node) {
    bool held = scalar == node;
    for (int at = 0; at < COUNT_OF(scalar->operands) && scalar->operands[at]; at++)
        held = held || holds_node(scalar->operands[at], node);
    return held;
}

static bool same_files(Python *py, Value a, Value b) {
    return b.kind == VALUE_INSTANCE && a.object->type == b.object->type &&
           py_equal(py, py_get_attribute(py, a, "root"), py_get_attribute(py, b, "root")) &&
           torch_flag(py, torch_option(py, a, "train")) ==
               torch_flag(py, torch_option(py, b, "train"));
}

void feed_check_counts(Python *py, const Feed *feed, const Scalar *scalar) {
    FOR_EACH (made, torch_of(py)->made)
        if (py_is_instance(made.object, torch_of(py)->dataset) &&
            holds_node(scalar, ((DatasetData *)made.object.instance->data)->length) &&
            !same_files(py, made.object, feed->dataset))
            py_refuse(py, "the schedule uses the length of data that is not the training data; "
                          "use len(train_loader)");
}

const Scalar *feed_batches(Python *py, const Feed *feed) {
    Value samples = py_symbol(py, scalar_variable(py->arena, SCALAR_TRAIN_SAMPLES));
    return batch_count(py, samples, INT_VALUE(feed->split.batch_size), feed->split.drop_last)
        .symbol->scalar;
}

void feed_shapes(Python *py, const Feed *feed, Shape input, Shape *raw, Shape *shaped) {
    *raw = SHAPE(IMAGE_SIDE, IMAGE_SIDE, 1);
    *shaped = input.rank ? input : SHAPE(1, IMAGE_SIDE, IMAGE_SIDE);
    if (!is_none(feed->dataset) && shape_elements(*shaped) == shape_elements(*raw))
        return;
    if (!input.rank)
        py_refuse_at(py, (Span){0},
                     "the file has no data loader to give the input's shape; pass it "
                     "as --input 1x28x28");
    if (input.rank > 3)
        py_refuse_at(py, (Span){0}, "--input is one sample's shape, CxHxW, with no batch size");
    *raw = input.rank == 3   ? SHAPE(input.dims[1], input.dims[2], input.dims[0])
           : input.rank == 2 ? SHAPE(input.dims[0], input.dims[1], 1)
                             : input;
}

// One number, or one for each channel of `image`.
static Node *channel_values(Python *py, Argument argument, const Node *image, bool is_divisor) {
    Graph *graph = torch_of(py)->graph;
    Value given = py_known(py, argument.value);
    ValueList items = is_sequence(given) ? given.list->values : (ValueList){&given, 1, 1};
    int64_t channels = image->shape.rank == 4 ? image->shape.dims[1] : 1;
    if (items.count != 1 && items.count != channels)
        py_refuse_at(py, argument.span,
                     "Normalize is given %d values of %s but the images have %lld "
                     "channel%s; give one for each",
                     items.count, argument.name, (long long)channels, channels == 1 ? "" : "s");
    float *values = NEW_ARRAY(py->arena, float, items.count);
    bool all_equal = true;
    double value = 0;
    for (int at = 0; at < items.count; at++) {
        argument.value = items.items[at];
        values[at] = (float)(value = torch_float(py, argument, -INFINITY, INFINITY));
        if (is_divisor && values[at] == 0)
            py_refuse_at(py, argument.span, "std must not be zero");
        all_equal &= values[at] == values[0];
    }
    return all_equal ? build_constant(graph, value)
                     : build_table(graph, SHAPE(channels, 1, 1), values);
}

Value feed_input(Python *py, const Feed *feed, Shape raw, Shape shaped) {
    Graph *graph = torch_of(py)->graph;
    Origin *origin = NEW(py->arena, Origin);
    *origin = (Origin){.name = "input", .kind = "ToTensor"};
    if (!is_none(feed->dataset))
        origin->call = torch_option(py, feed->dataset, "transform").span;
    graph->origin = origin;
    Shape shape = shape_with_rank(shaped, shaped.rank + 1);
    shape.batched = true;
    shape.dims[0] = graph->batch;
    py->at.span = origin->call;
    torch_check_size(py, shape, "a batch");

    Node *x = build_unary(graph, OP_COPY, build_samples(graph, DTYPE_U8, raw));
    if (raw.rank == 3)
        x = build_permute(graph, x, (const int[]){0, 3, 1, 2});
    x = build_binary(graph, OP_DIV, x, build_constant(graph, UINT8_MAX));
    FOR_EACH (step, feed->normalizations) {
        x = build_binary(graph, OP_SUB, x,
                         channel_values(py, torch_option(py, step, "mean"), x, false));
        x = build_binary(graph, OP_DIV, x,
                         channel_values(py, torch_option(py, step, "std"), x, true));
    }
    return tensor_of_node(py, build_reshape(graph, x, shape), trail_add(py, NULL, "input", shape));
}

const char *feed_text(Python *py, const Feed *feed) {
    const Split *split = &feed->split;
    Text text = {.arena = py->arena};
    if (split->dataset)
        text_printf(&text, "%s(%s, train=%s)", split->dataset, py_describe(py, py_str(split->root)),
                    split->train_files ? "True" : "False");
    else
        text_puts(&text, "from --data");
    text_puts(&text, ", ToTensor");
    FOR_EACH (step, feed->normalizations)
        text_printf(&text, ", %s", torch_object_text(py, step));
    text_printf(&text, ", batch %d%s%s", split->batch_size, split->shuffle ? ", shuffled" : "",
                split->drop_last ? ", drop_last" : "");
    return text_string(&text);
}

static Class *transform_class(Python *py, const NativeRow *constructor) {
    static const NativeRow methods[] = {{"__call__", "self, image", native_unknown_data, 0}};
    Class *type = py_native_class(py, py_native_module(py, "torchvision.transforms"),
                                  constructor->name, NULL);
    type->sealed = type->partial = true;
    py_define(py, type->attributes, "__init__", py_native(py, constructor, NATIVE_METHOD));
    PY_METHODS(py, type, methods, NATIVE_STRICT);
    return type;
}

#define DATASET_OPTIONS                                                                            \
    "self, root, train=True, transform=None, target_transform=None, download=False"

void torch_install_data(Python *py) {
    static const NativeRow datasets[] = {
        {"MNIST", DATASET_OPTIONS, dataset_init, 0},
        {"FashionMNIST", DATASET_OPTIONS, dataset_init, 0},
        {"KMNIST", DATASET_OPTIONS, dataset_init, 0},
    };
    static const NativeRow dataset_methods[] = {
        {"__len__", "self", dataset_len, 0},
        {"__getattr__", "self, name", dataset_getattr, 0},
        {"__getitem__", "self, index", native_unknown_data, 0},
        {"__iter__", "self", native_unknown_data, 0},
    };
    static const NativeRow transforms[] = {
        {"Compose", "self, transforms", transform_init, 0},
        {"ToTensor", "self", transform_init, 0},
        {"Normalize", "self, mean, std, inplace=False", transform_init, 0},
    };
    static const NativeRow loader[] = {
        {"DataLoader",
         "self, dataset, batch_size=1, shuffle=None, sampler=None, batch_sampler=None, "
         "num_workers=0, collate_fn=None, pin_memory=False, drop_last=False, timeout=0, "
         "worker_init_fn=None, multiprocessing_context=None, generator=None, *, "
         "prefetch_factor=None, persistent_workers=False, pin_memory_device='', in_order=True",
         loader_init, 0}};
    static const NativeRow loader_methods[] = {
        {"__len__", "self", loader_len, 0},
        {"__iter__", "self", loader_iter, 0},
    };
    Torch *torch = torch_of(py);
    torch->dataset = torch_recipe_class(py, NULL, "Dataset");
    PY_METHODS(py, torch->dataset, dataset_methods, NATIVE_STRICT);
    torch_define_classes(py, py_native_module(py, "torchvision.datasets"), torch->dataset, datasets,
                         COUNT_OF(datasets));
    torch->compose = transform_class(py, &transforms[0]);
    torch->to_tensor = transform_class(py, &transforms[1]);
    torch->normalize = transform_class(py, &transforms[2]);
    torch->loader = torch_recipe_class(py, NULL, "DataLoader");
    PY_METHODS(py, torch->loader, loader_methods, NATIVE_STRICT);
    Dict *names = py_native_module(py, "torch.utils.data");
    torch_define_classes(py, names, torch->loader, loader, COUNT_OF(loader));
    py_define(py, py_native_module(py, "torch.utils.data.dataloader"), "DataLoader",
              *dict_find_name(py, names, "DataLoader"));
}
