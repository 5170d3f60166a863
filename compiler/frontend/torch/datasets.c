// A data set only keeps its arguments, which are checked once the recipe turns out to use it. Its
// length is a run-time value; its files are read only for what the model file asks of them.
#include "frontend/torch/datasets.h"

#include "frontend/python/copy.h"
#include "runtime/data/known_sets.h"
#include "runtime/data/source.h"

#include <math.h>
#include <string.h>

static bool is_subset(Python *py, Value value) {
    return py_is_instance(value, torch_of(py)->data->subset);
}

static bool is_folder(Python *py, Value base) {
    return !gc_known_set(py_type_name(py, base));
}

static Value dataset_init(Python *py, const Call *call) {
    torch_make_recipe_object(py, call, "a data set", sizeof(DatasetData));
    torch_keep_arguments(py, call, "");
    dataset_data(ARG(0))->length = scalar_variable(py->arena, SCALAR_TRAIN_SAMPLES);
    return NONE;
}

// Makes its length a constant, which the program checks.
static void fix_length(Python *py, void *argument) {
    Argument dataset = *(Argument *)argument;
    Value base = dataset_base(py, dataset);
    if (torch_of(py)->data->counting != COUNTS_ALL &&
        !dataset_is_training(py, (Argument){"dataset", base, dataset.span}))
        return;
    int64_t count = count_samples(py, dataset);
    if (!count)
        return;
    if (is_subset(py, dataset.value))
        py_length(py, base);
    dataset_data(dataset.value)->length = scalar_constant(py->arena, (double)count);
    dataset_data(dataset.value)->is_counted = true;
}

static Value dataset_len(Python *py, const Call *call) {
    const DatasetData *data = dataset_data(ARG(0));
    if (is_subset(py, ARG(0)) && !data->part)
        return py_length(py, torch_option(py, ARG(0), "indices").value);
    Span span = py->at.span;
    if (torch_of(py)->data->counting && data->length->kind != SCALAR_CONSTANT)
        py_attempt(py, fix_length, &(Argument){"dataset", ARG(0), span}); // its use will refuse it
    py->at.span = span;
    return data->length->kind == SCALAR_CONSTANT ? INT_VALUE((int64_t)data->length->value)
                                                 : py_symbol(py, data->length);
}

static Value dataset_copy(Python *py, const Call *call) {
    Value copy = py_instance(py, ARG(0).object->type);
    copy.instance->data = NEW(py->arena, DatasetData);
    *dataset_data(copy) = *dataset_data(ARG(0));
    copy.instance->guarded = ARG(0).instance->guarded;
    return copy;
}

static Argument parent_of(Python *py, Value subset) {
    return torch_option(py, subset, "dataset");
}

static _Noreturn void refuse_dataset(Python *py, Value value) {
    Failure *failure =
        py_failure(py, py->at.span,
                   "this data set is not supported; use MNIST, FashionMNIST, KMNIST, "
                   "CIFAR10, CIFAR100, STL10 or ImageFolder");
    if (is_unknown(value))
        py_note(py, failure, value.unknown->span, "%s", value.unknown->reason);
    py_note(py, failure, (Span){0},
            "a program can't run a data set's own __getitem__, nor hold the file's arrays: for a "
            "table or arrays, remove the loaders, build with --input, and train with --data FILE");
    py_throw(py, failure);
}

Value dataset_base(Python *py, Argument dataset) {
    py->at.span = dataset.span;
    if (!py_is_instance(py_current(dataset.value), torch_of(py)->dataset))
        refuse_dataset(py, py_current(dataset.value));
    return is_subset(py, dataset.value) ? dataset_base(py, parent_of(py, dataset.value))
                                        : dataset.value;
}

static const char *root_of(Python *py, Value base) {
    Argument root = torch_option(py, base, "root");
    py->at.span = root.span;
    return py_expand_user(py, py_path(py, root.value, root.name));
}

static bool is_named_for_testing(const char *root) {
    const char *end = strchr(root, '\0'), *start;
    while (end > root && end[-1] == '/')
        end--;
    for (start = end; start > root && start[-1] != '/';)
        start--;
    GcKey key = gc_key_of(start);
    return (strstr(key.text, "test") || strstr(key.text, "val")) && !strstr(key.text, "train");
}

static bool base_is_training(Python *py, Value base) {
    if (is_folder(py, base))
        return !is_named_for_testing(root_of(py, base));
    if (strcmp(py_type_name(py, base), "STL10") != 0)
        return torch_flag(py, torch_option(py, base, "train"));
    Argument split = torch_option(py, base, "split");
    py->at.span = split.span;
    const char *name = py_text(py, split.value, split.name);
    if (strcmp(name, "train") != 0 && strcmp(name, "test") != 0)
        py_refuse(py, "STL10's split '%s' is not supported; use 'train' or 'test'", name);
    return !strcmp(name, "train");
}

bool dataset_is_training(Python *py, Argument dataset) {
    Value base = dataset_base(py, dataset);
    if (!is_subset(py, dataset.value))
        return base_is_training(py, base);
    return !dataset_data(dataset.value)->is_later_part &&
           dataset_is_training(py, parent_of(py, dataset.value));
}

static Split base_split(Python *py, Value base) {
    return (Split){.present = true,
                   .dataset = py_type_name(py, base),
                   .root = root_of(py, base),
                   .train_files = base_is_training(py, base)};
}

GcSubset subset_at(Python *py, Argument indices) {
    py->at.span = indices.span;
    Value given = py_known(py, indices.value);
    if (tensor_data(py, given))
        given = py_call_method(py, given, "tolist", NULL, 0);
    ValueList items = py_collect(py, given);
    if (!items.count)
        py_refuse(py, "this subset is empty; give it some indices");
    int32_t *list = NEW_ARRAY(py->arena, int32_t, items.count);
    bool is_stretch = true;
    for (int at = 0; at < items.count; at++) {
        list[at] = (int32_t)torch_int(py, (Argument){"an index", items.items[at], indices.span},
                                      -INT32_MAX, INT32_MAX - 1);
        is_stretch &= list[0] >= 0 && list[at] - (int64_t)list[0] == at;
    }
    if (!is_stretch)
        return (GcSubset){.indices = list, .index_count = items.count};
    return (GcSubset){.first = split_bound(scalar_constant(py->arena, list[0])),
                      .end = split_bound(scalar_constant(py->arena, list[0] + items.count))};
}

Split dataset_split(Python *py, Argument dataset) {
    Value base = dataset_base(py, dataset);
    if (is_subset(py, dataset.value)) {
        Split split = dataset_split(py, parent_of(py, dataset.value));
        const GcSubset *part = dataset_data(dataset.value)->part;
        PUSH(py->arena, split.subsets,
             part ? *part : subset_at(py, torch_option(py, dataset.value, "indices")));
        return split;
    }
    static const char *const refused[] = {"target_transform", "loader", "is_valid_file", "folds"};
    for (int at = 0; at < COUNT_OF(refused); at++)
        if (dict_find_name(py, base.instance->attributes, refused[at]))
            torch_require_none(py, torch_option(py, base, refused[at]));
    Split split = base_split(py, base);
    if (!is_folder(py, base) && !is_unknown(torch_option(py, base, "download").value))
        split.download = torch_flag(py, torch_option(py, base, "download"));
    if (is_folder(py, base) && torch_flag(py, torch_option(py, base, "allow_empty")))
        py_refuse(py, "allow_empty is not supported; remove it, and the empty folders");
    if (dataset_data(base)->is_counted) {
        GcBound all = split_bound(dataset_data(base)->length);
        PUSH(py->arena, split.subsets,
             (GcSubset){
                 .first = split_bound(scalar_constant(py->arena, 0)), .end = all, .total = all});
    }
    return split;
}

// What the files say, where the program will find them. The caller frees the source.
static bool look_at(Python *py, const Split *split, GcSource *source, GcError *error) {
    static const GcModel any_model = {.name = "the model"};
    GcSplit wanted = split_for_runtime(split);
    GcDataFiles files;
    memset(source, 0, sizeof *source);
    return gc_locate_split(&wanted, torch_of(py)->data->path, &files, error) == GC_FOUND &&
           gc_source_read(source, &files, &(GcReading){.model = &any_model}, error) == GC_FOUND;
}

GcImage dataset_shape(Python *py, const Split *split, bool look) {
    const GcKnownSet *known = gc_known_set(split->dataset);
    if (known)
        return (GcImage){.height = known->side, .width = known->side, .channels = known->channels};
    GcImage shape = {.channels = 3}, first = {0};
    if (!look)
        return shape;
    GcSource source;
    GcError absence;
    if (look_at(py, split, &source, &absence) && source.files &&
        gc_image_read(&first, source.files[0], &absence))
        shape = (GcImage){.height = first.height, .width = first.width, .channels = 3};
    gc_image_free(&first);
    gc_source_free(&source);
    return shape;
}

static Value list_names(Python *py, json_t *names) {
    Value list = py_list(py);
    for (size_t at = 0; at < json_array_size(names); at++) {
        json_t *name = json_array_get(names, at);
        py_append(py, list, py_str_copy(py, json_string_value(name), json_string_length(name)));
    }
    return list;
}

static Value find_classes(Python *py, Value base) {
    Split split = base_split(py, base);
    const GcKnownSet *known = gc_known_set(split.dataset);
    struct DataState *state = torch_of(py)->data;
    GcSource source = {0};
    GcError absence = {"they are not in folders of their own"};
    Value classes = NONE;
    if ((!known || state->path) && look_at(py, &split, &source, &absence) && source.by_name) {
        classes = list_names(py, source.classes);
        state->classes_read = split.train_files ? classes.list->values.count : state->classes_read;
    }
    gc_source_free(&source);
    if (!is_none(classes))
        return classes;
    if (!known)
        return UNKNOWN_VALUE(py_unknown(py,
                                        "the classes come from the data: %s. Or give their number "
                                        "with --set NAME=N",
                                        absence.text));
    json_t *names = gc_known_classes(known);
    classes = list_names(py, names);
    json_decref(names);
    Value name = UNKNOWN_VALUE(py_unknown(py, "the classes' names are not known; write them out"));
    while (classes.list->values.count < known->classes)
        py_append(py, classes, name);
    return classes;
}

static Value dataset_getattr(Python *py, const Call *call) {
    const char *name = py_text(py, ARG(1), "the name");
    bool as_list = !strcmp(name, "classes");
    if (is_subset(py, ARG(0)) || (!as_list && strcmp(name, "class_to_idx") != 0))
        return native_unknown_data(py, call);
    DatasetData *data = dataset_data(ARG(0));
    if (is_none(data->classes))
        data->classes = find_classes(py, ARG(0));
    if (as_list || is_unknown(data->classes))
        return data->classes;
    Dict *numbers = py_dict(py);
    FOR_EACH (class_name, data->classes.list->values) {
        if (is_unknown(class_name))
            return class_name;
        dict_set(py, numbers, class_name, INT_VALUE(numbers->count));
    }
    return DICT_VALUE(numbers);
}

static bool same_samples(Python *py, Value a, Value b) {
    if (b.kind != VALUE_INSTANCE || a.object->type != b.object->type)
        return false;
    if (dataset_data(a)->length == dataset_data(b)->length || is_subset(py, a))
        return dataset_data(a)->length == dataset_data(b)->length;
    return py_equal(py, py_get_attribute(py, a, "root"), py_get_attribute(py, b, "root")) &&
           base_is_training(py, a) == base_is_training(py, b);
}

bool dataset_has_lengths(Python *py, Value dataset, const Scalar *scalar) {
    for (int at = 0; at < COUNT_OF(scalar->operands) && scalar->operands[at]; at++)
        if (!dataset_has_lengths(py, dataset, scalar->operands[at]))
            return false;
    if (scalar->kind == SCALAR_TRAIN_SAMPLES)
        FOR_EACH (made, torch_of(py)->made)
            if (py_is_instance(made.object, torch_of(py)->dataset) &&
                dataset_data(made.object)->length == scalar)
                return same_samples(py, made.object, dataset);
    return true;
}

int64_t count_samples(Python *py, Argument dataset) {
    Split split = dataset_split(py, dataset);
    const GcKnownSet *known = gc_known_set(split.dataset);
    GcSource source;
    GcError absence;
    double count = look_at(py, &split, &source, &absence) ? source.count
                   : !known                               ? 0
                   : split.train_files                    ? known->train_samples
                                                          : known->test_samples;
    gc_source_free(&source);
    FOR_EACH (subset, split.subsets)
        count = subset.index_count ? subset.index_count
                                   : subset.end.of(subset.end.context, count) -
                                         subset.first.of(subset.first.context, count);
    return (int64_t)fmax(count, 0);
}

#define DATASET_OPTIONS                                                                            \
    "self, root, train=True, transform=None, target_transform=None, download=False"

void torch_install_datasets(Python *py) {
    static const NativeRow datasets[] = {
        {"MNIST", DATASET_OPTIONS, dataset_init, 0},
        {"FashionMNIST", DATASET_OPTIONS, dataset_init, 0},
        {"KMNIST", DATASET_OPTIONS, dataset_init, 0},
        {"CIFAR10", DATASET_OPTIONS, dataset_init, 0},
        {"CIFAR100", DATASET_OPTIONS, dataset_init, 0},
        {"STL10",
         "self, root, split='train', folds=None, transform=None, target_transform=None, "
         "download=False",
         dataset_init, 0},
        {"ImageFolder",
         "self, root, transform=None, target_transform=None, loader=None, is_valid_file=None, "
         "allow_empty=False",
         dataset_init, 0},
    };
    static const NativeRow methods[] = {
        {"__len__", "self", dataset_len, 0},
        {"__getattr__", "self, name", dataset_getattr, 0},
        {"__getitem__", "self, index", native_unknown_data, 0},
        {"__iter__", "self", native_unknown_data, 0},
        {COPY_METHOD, "self", dataset_copy, 0},
    };
    static const NativeRow subset[] = {{"Subset", "self, dataset, indices", dataset_init, 0}};
    static const char *const homes[] = {"torchvision.datasets.mnist", "torchvision.datasets.cifar",
                                        "torchvision.datasets.stl10",
                                        "torchvision.datasets.folder"};
    static const int home_of[] = {0, 0, 0, 1, 1, 2, 3};
    Torch *torch = torch_of(py);
    torch->dataset = torch_recipe_class(py, NULL, "Dataset");
    PY_METHODS(py, torch->dataset, methods, NATIVE_STRICT);
    Dict *names = py_native_module(py, "torchvision.datasets");
    torch_define_classes(py, names, torch->dataset, datasets, COUNT_OF(datasets));
    for (int at = 0; at < COUNT_OF(datasets); at++)
        py_define(py, py_native_module(py, homes[home_of[at]]), datasets[at].name,
                  *dict_find_name(py, names, datasets[at].name));

    names = py_native_module(py, "torch.utils.data");
    torch_define_classes(py, names, torch->dataset, subset, COUNT_OF(subset));
    Value subset_class = *dict_find_name(py, names, "Subset");
    torch->data->subset = subset_class.type;
    Dict *inner = py_native_module(py, "torch.utils.data.dataset");
    py_define(py, inner, "Subset", subset_class);
    torch_install_random_split(py);
}
