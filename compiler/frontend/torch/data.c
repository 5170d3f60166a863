// Loaders only keep their arguments, which are checked once the recipe turns out to use them.
#include "frontend/torch/data.h"

#include "frontend/torch/datasets.h"
#include "frontend/torch/weights.h"
#include "runtime/data/transform.h"

#include <math.h>
#include <string.h>

enum { WORDS_PER_SEED = 2, DEFAULT_BATCH = 64, SMALLEST_FLAT_IMAGE = 16 * 16 };

void data_set_options(Python *py, const char *path, bool table, Counting counting) {
    torch_of(py)->data->counting = counting;
    torch_of(py)->data->path = path;
    torch_of(py)->data->table = table;
}

static Value loader_init(Python *py, const Call *call) {
    torch_make_recipe_object(py, call, "a data loader", sizeof(ArgumentList));
    torch_keep_arguments(py, call, "");
    return NONE;
}

static Value sampler_init(Python *py, const Call *call) {
    ARG(0).instance->data = NEW(py->arena, ArgumentList);
    torch_keep_arguments(py, call, "");
    return NONE;
}

static bool is_sampler(Python *py, Value value, const char *name) {
    return py_is_instance(value, torch_of(py)->data->sampler) &&
           !strcmp(py_type_name(py, value), name);
}

static Value sampled_indices(Python *py, Value loader) {
    Value sampler = torch_option(py, loader, "sampler").value;
    return is_sampler(py, sampler, "SubsetRandomSampler")
               ? torch_option(py, sampler, "indices").value
               : NONE;
}

bool loaders_share_data(Python *py, Value a, Value b) {
    return py_identical(torch_option(py, a, "dataset").value,
                        torch_option(py, b, "dataset").value) &&
           py_identical(sampled_indices(py, a), sampled_indices(py, b));
}

static Value sampler_len(Python *py, const Call *call) {
    const char *source = is_sampler(py, ARG(0), "SubsetRandomSampler") ? "indices" : "data_source";
    return py_length(py, torch_option(py, ARG(0), source).value);
}

static Value batch_count(Python *py, Value samples, Value batch_size, bool drop_last) {
    Value batches = py_binary(py, BINARY_DIV, samples, batch_size);
    if (batches.kind == VALUE_FLOAT)
        return INT_VALUE((int64_t)(drop_last ? floor(batches.real) : ceil(batches.real)));
    return py_symbolic(py, drop_last ? SCALAR_FLOOR : SCALAR_CEIL, batches, NONE, true);
}

static Value loader_len(Python *py, const Call *call) {
    Value sampler = torch_option(py, ARG(0), "sampler").value;
    Value source = is_none(sampler) ? torch_option(py, ARG(0), "dataset").value : sampler;
    return batch_count(py, py_length(py, source), torch_option(py, ARG(0), "batch_size").value,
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
    if (!is_none(torch_option(py, ARG(0), "generator").value))
        return py_iterator(py, loader_next, NONE);
    torch_draw(py, WORDS_PER_SEED);
    return py_iterator(py, loader_next, torch_option(py, ARG(0), "shuffle").value);
}

bool loader_is_training(Python *py, Value loader) {
    return dataset_is_training(py, torch_option(py, loader, "dataset"));
}

static void read_sampler(Python *py, Value loader, Split *split) {
    Argument sampler = torch_option(py, loader, "sampler");
    py->at.span = sampler.span;
    if (is_none(sampler.value))
        return;
    if (is_sampler(py, sampler.value, "SubsetRandomSampler")) {
        PUSH(py->arena, split->subsets, subset_at(py, torch_option(py, sampler.value, "indices")));
        split->shuffle = true;
        return;
    }
    if (!py_is_instance(sampler.value, torch_of(py)->data->sampler) ||
        !py_identical(torch_option(py, sampler.value, "data_source").value,
                      torch_option(py, loader, "dataset").value))
        torch_require_none(py, sampler);
    split->shuffle = is_sampler(py, sampler.value, "RandomSampler");
    if (!split->shuffle)
        return;
    torch_require_none(py, torch_option(py, sampler.value, "num_samples"));
    if (torch_flag(py, torch_option(py, sampler.value, "replacement")))
        py_refuse(py, "sampling with replacement is not supported; use shuffle=True");
}

Feed loader_feed(Python *py, Value loader) {
    torch_require_none(py, torch_option(py, loader, "batch_sampler"));
    torch_require_none(py, torch_option(py, loader, "collate_fn"));
    Argument dataset = torch_option(py, loader, "dataset");
    Feed feed = {.dataset = dataset.value, .split = dataset_split(py, dataset)};
    Argument transform = torch_option(py, dataset_base(py, dataset), "transform");
    transform.value = is_none(transform.value) ? weights_transform(py) : transform.value;
    feed.pipeline = read_pipeline(py, transform, dataset_shape(py, &feed.split, false).channels);
    Split *split = &feed.split;
    split->transforms = feed.pipeline.steps;
    split->batch_size = (int)torch_int(py, torch_option(py, loader, "batch_size"), 1, MAX_BATCH);
    split->shuffle = torch_flag(py, torch_option(py, loader, "shuffle"));
    split->drop_last = torch_flag(py, torch_option(py, loader, "drop_last"));
    read_sampler(py, loader, split);
    return feed;
}

Feed default_feed(Python *py, bool training, Shape input) {
    Feed feed = {.split = {.present = true,
                           .batch_size = DEFAULT_BATCH,
                           .train_files = training,
                           .shuffle = training}};
    Value transform = weights_transform(py);
    if (is_none(transform) || (input.rank && (input.rank != 3 || input.dims[0] != 3)))
        return feed;
    feed.pipeline = read_pipeline(py, (Argument){"transform", transform, {0}}, 3);
    GcImage shape = {0};
    FOR_EACH (step, feed.pipeline.steps)
        shape = gc_transformed_shape(&step, shape);
    if (!input.rank || (shape.height == input.dims[1] && shape.width == input.dims[2]))
        feed.split.transforms = feed.pipeline.steps;
    else // the runtime fits photographs to another size
        feed.pipeline.text = strstr(feed.pipeline.text, "ToTensor");
    return feed;
}

void feed_check_counts(Python *py, const Feed *feed, const Scalar *scalar) {
    if (!dataset_has_lengths(py, feed->dataset, scalar))
        py_refuse(py, "the schedule uses the length of data that is not the training data; "
                      "use len(train_loader)");
}

const Scalar *feed_batches(Python *py, const Feed *feed) {
    Value samples = py_symbol(py, scalar_variable(py->arena, SCALAR_TRAIN_SAMPLES));
    return batch_count(py, samples, INT_VALUE(feed->split.batch_size), feed->split.drop_last)
        .symbol->scalar;
}

// Of the images that the runtime makes; with no size if nothing says. `look` at the files if need
// be, and take them to be square if they are not there.
static GcImage transformed_shape(Python *py, const Split *split, bool look) {
    GcImage shape = dataset_shape(py, split, false);
    FOR_EACH (step, split->transforms)
        shape = gc_transformed_shape(&step, shape);
    if (shape.height || !look)
        return shape;
    shape = dataset_shape(py, split, true);
    FOR_EACH (step, split->transforms) {
        if (!shape.height && step.kind == GC_RESIZE)
            shape.height = shape.width = 1;
        shape = gc_transformed_shape(&step, shape);
    }
    return shape;
}

static Shape raw_shape(GcImage image) {
    return SHAPE(image.height, image.width, image.channels);
}

static Origin *input_origin(Python *py, const Feed *feed) {
    Origin *origin = NEW(py->arena, Origin);
    *origin = (Origin){.name = "input", .kind = "ToTensor", .call = feed->pipeline.span};
    return origin;
}

typedef struct {
    const Feed *feed;
    Shape raw, loaded;
} Trial;

static void try_tensor_steps(Python *py, void *argument) {
    Trial *trial = argument;
    Node *bytes = build_samples(torch_of(py)->graph, DTYPE_U8, trial->raw);
    Shape shape = build_tensor_steps(py, &trial->feed->pipeline, bytes)->shape;
    trial->loaded = (Shape){.rank = shape.rank - 1};
    memcpy(trial->loaded.dims, shape.dims + 1, (size_t)trial->loaded.rank * sizeof *shape.dims);
}

// Of one sample, as the loader gives it. If the transform does not suit `raw`, it may still suit
// the samples that --input describes; the result then has no axes.
static Shape loaded_shape(Python *py, const Feed *feed, Shape raw, Shape input) {
    Torch *torch = torch_of(py);
    Graph *graph = torch->graph;
    Trial trial = {.feed = feed, .raw = raw};
    torch->graph = graph_create(py->arena, 1);
    torch->graph->origin = input_origin(py, feed);
    Failure *failure = py_attempt(py, try_tensor_steps, &trial);
    torch->graph = graph;
    if (failure && (!input.rank || shape_elements(input) == shape_elements(raw)))
        py_throw(py, failure);
    return trial.loaded;
}

// Bytes are much faster to gather, so a flat input is taken for an image wherever it could be one.
// One of floats takes images too.
static bool is_flat_image(int64_t size) {
    int64_t side = llround(sqrt((double)size));
    return size >= SMALLEST_FLAT_IMAGE && side * side == size;
}

void feed_shapes(Python *py, const Feed *feed, Shape input, Shape *raw, Shape *shaped) {
    struct DataState *state = torch_of(py)->data;
    bool has_loader = !is_none(feed->dataset);
    state->takes_floats = false;
    if (state->table && has_loader)
        py_refuse_at(py, (Span){0},
                     "--table is for a file with no loader; remove one or the other");
    GcImage image = transformed_shape(py, &feed->split, has_loader && input.rank != 3);
    if (image.height && !state->table) {
        *raw = raw_shape(image);
        Shape loaded = loaded_shape(py, feed, *raw, input);
        *shaped = input.rank ? input : loaded;
        if (loaded.rank && shape_elements(*shaped) == shape_elements(loaded))
            return;
    }
    if (!input.rank && has_loader)
        py_refuse_at(py, feed->pipeline.span,
                     "the images' size is not known, since there are none in %s; add "
                     "transforms.Resize((H, W)), or pass --data PATH or --input 3xHxW",
                     feed->split.root);
    if (!input.rank)
        py_refuse_at(py, (Span){0},
                     "the file has no data loader to give the input's shape; pass it "
                     "as --input 1x28x28; for a table, `gradcc data stats FILE` prints it");
    if (input.rank > 3)
        py_refuse_at(py, (Span){0}, "--input is one sample's shape, CxHxW, with no batch size");
    state->takes_floats =
        state->table || (!has_loader && input.rank == 1 && !is_flat_image(input.dims[0]));
    *shaped = input;
    *raw = state->takes_floats ? SHAPE(shape_elements(input))
           : input.rank == 3   ? SHAPE(input.dims[1], input.dims[2], input.dims[0])
           : input.rank == 2   ? SHAPE(input.dims[0], input.dims[1], 1)
                               : input;
}

Value feed_input(Python *py, const Feed *feed, Shape raw, Shape shaped) {
    Graph *graph = torch_of(py)->graph;
    graph->origin = input_origin(py, feed);
    Shape shape = shape_with_rank(shaped, shaped.rank + 1);
    shape.batched = true;
    shape.dims[0] = graph->batch;
    py->at.span = feed->pipeline.span;
    torch_check_size(py, shape, "a batch");

    Node *x = torch_of(py)->data->takes_floats
                  ? build_unary(graph, OP_COPY, build_samples(graph, DTYPE_F32, raw))
                  : build_tensor_steps(py, &feed->pipeline, build_samples(graph, DTYPE_U8, raw));
    if (shape_elements(x->shape) != shape_elements(shape))
        py_refuse_at(py, feed->pipeline.span,
                     "this transform gives %s, but the model takes %s; make both transforms, and "
                     "any --input, agree",
                     shape_text(py->arena, x->shape), shape_text(py->arena, shape));
    return tensor_of_node(py, build_reshape(graph, x, shape), trail_add(py, NULL, "input", shape));
}

static void describe_subset(Text *text, const GcSubset *subset) {
    const Scalar *first = subset->first.context, *end = subset->end.context;
    if (subset->total.of && !subset->permutes) {
        text_printf(text, " of %.0f samples", end->value);
        return;
    }
    text_puts(text, subset->permutes ? ", random_split" : ", Subset");
    if (subset->index_count)
        text_printf(text, "(%d samples)", subset->index_count);
    else if (first->kind == SCALAR_CONSTANT && end->kind == SCALAR_CONSTANT)
        text_printf(text, "(%.0f to %.0f)", first->value, end->value);
    else // of so many samples that rounding does not show
        text_printf(text, "(%.4g%% to %.4g%%)", subset->first.of(first, 1e9) / 1e7,
                    subset->end.of(end, 1e9) / 1e7);
}

const char *feed_text(Python *py, const Feed *feed) {
    const Split *split = &feed->split;
    Text text = {.arena = py->arena};
    if (!split->dataset)
        text_puts(&text, "from --data");
    else
        text_printf(&text, "%s(%s%s)", split->dataset, py_describe(py, py_str(split->root)),
                    !strcmp(split->dataset, "ImageFolder") ? ""
                    : split->train_files                   ? ", train=True"
                                                           : ", train=False");
    FOR_EACH (subset, split->subsets)
        describe_subset(&text, &subset);
    text_printf(&text, ", %s, batch %d%s%s",
                torch_of(py)->data->takes_floats ? "rows of numbers"
                : feed->pipeline.text            ? feed->pipeline.text
                                                 : "ToTensor",
                split->batch_size, split->shuffle ? ", shuffled" : "",
                split->drop_last ? ", drop_last" : "");
    return text_string(&text);
}

void feeds_finish(Python *py, const Feed *train, const Feed *test, Recipe *recipe) {
    const struct DataState *state = torch_of(py)->data;
    recipe->train = train->split;
    recipe->test = test->split;
    recipe->sample_is_float = state->takes_floats;
    if (state->classes_read == recipe->classes)
        recipe->train.classes = state->classes_read;
    if (is_none(train->dataset))
        return;
    // Under --data, a folder's role says which of train/ and test/ stands in for it.
    if (!strcmp(train->split.dataset, "ImageFolder"))
        recipe->train.train_files = true;
    if (is_none(test->dataset))
        return;
    if (!strcmp(test->split.dataset, "ImageFolder"))
        recipe->test.train_files = !strcmp(test->split.root, train->split.root);
    GcImage trained = transformed_shape(py, &train->split, false);
    GcImage tested = transformed_shape(py, &test->split, false);
    if (trained.height && tested.height && !py->tolerant &&
        !shape_equal(raw_shape(trained), raw_shape(tested)))
        py_refuse_at(py, test->pipeline.span,
                     "the test images are %dx%dx%d but the training images %dx%dx%d; gradcc "
                     "compiles a model for one size, so resize or crop both to it",
                     tested.channels, tested.height, tested.width, trained.channels, trained.height,
                     trained.width);
}

void torch_install_data(Python *py) {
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
    static const NativeRow samplers[] = {
        {"SequentialSampler", "self, data_source", sampler_init, 0},
        {"RandomSampler", "self, data_source, replacement=False, num_samples=None, generator=None",
         sampler_init, 0},
        {"SubsetRandomSampler", "self, indices, generator=None", sampler_init, 0},
    };
    static const NativeRow sampler_methods[] = {{"__len__", "self", sampler_len, 0}};
    Torch *torch = torch_of(py);
    torch->data = NEW(py->arena, struct DataState);
    torch_install_datasets(py);
    torch_install_transforms(py);
    torch->loader = torch_recipe_class(py, NULL, "DataLoader");
    PY_METHODS(py, torch->loader, loader_methods, NATIVE_STRICT);
    Dict *names = py_native_module(py, "torch.utils.data");
    torch_define_classes(py, names, torch->loader, loader, COUNT_OF(loader));
    py_define(py, py_native_module(py, "torch.utils.data.dataloader"), "DataLoader",
              *dict_find_name(py, names, "DataLoader"));
    torch->data->sampler = torch_recipe_class(py, NULL, "Sampler");
    PY_METHODS(py, torch->data->sampler, sampler_methods, NATIVE_STRICT);
    torch_define_classes(py, names, torch->data->sampler, samplers, COUNT_OF(samplers));
    for (int at = 0; at < COUNT_OF(samplers); at++)
        py_define(py, py_native_module(py, "torch.utils.data.sampler"), samplers[at].name,
                  *dict_find_name(py, names, samplers[at].name));
}
