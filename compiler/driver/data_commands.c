#include "driver/data_commands.h"

#include "driver/compiling.h"
#include "driver/data_views.h"
#include "driver/fetch.h"
#include "driver/weights.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_DATA_ROOT "data"
#define DEFAULT_PICTURE "samples.png"

enum { ANY_CLASSES = 1 << 20, USUAL_CLASSES = 1000 };

static const char *fetch_by_name(Session *session, const Options *options, const char *name,
                                 const char *root) {
    const Dataset *dataset = find_dataset(name);
    if (!dataset)
        fail_at(session, (Span){0}, "'%s' is neither a model file nor one of the data sets %s",
                name, dataset_names(session->arena));
    GcPath expanded = gc_expand_home(root);
    return fetch_dataset(session, dataset, expanded.text,
                         options->mirror ? options->mirror : environment_value("GRADCC_MIRROR"));
}

static void fetch_and_say(Session *session, const Options *options, const char *name,
                          const char *root) {
    const char *folder =
        fetch_by_name(session, options, name, options->output ? options->output : root);
    printf("%s is in %s\n", name, folder);
}

static bool can_be_fetched(const Split *split) {
    return split->present && split->dataset && split->root && find_dataset(split->dataset);
}

void data_fetch(Session *session, const Options *options) {
    const char *name = options->frontend.path;
    if (is_weights_address(name)) {
        if (options->output)
            fail_at(session, (Span){0}, "weights go to gradcc's cache, so -o does not apply");
        puts(find_weights(session, &options->frontend.weights, name));
        return;
    }
    if (find_dataset(name) || !(path_exists(name) || strpbrk(name, "./"))) {
        fetch_and_say(session, options, name, DEFAULT_DATA_ROOT);
        return;
    }
    const Program *program = read_model(session, options); // which downloads its weights
    const Split *train = &program->recipe.train, *test = &program->recipe.test;
    const char *weights = NULL;
    FOR_EACH (step, program->init)
        weights = step.source && step.source->view ? step.source->path : weights;
    if (weights)
        printf("the weights are in %s\n", weights);
    if (weights && !can_be_fetched(train))
        return;
    if (!can_be_fetched(train))
        fail_at(session, (Span){0}, "%s names no data set%s; give one by name: %s", name,
                train->dataset ? " that can be downloaded" : "", dataset_names(session->arena));
    fetch_and_say(session, options, train->dataset, train->root);
    if (can_be_fetched(test) &&
        (strcmp(test->dataset, train->dataset) != 0 || strcmp(test->root, train->root) != 0))
        fetch_and_say(session, options, test->dataset, test->root);
}

// By the program's own search, which knows more spellings than torchvision's.
void fetch_if_missing(Session *session, const Options *options, const Split *split) {
    GcSplit wanted = split_for_runtime(split);
    GcDataFiles files;
    GcError absence;
    if (can_be_fetched(split) && split->download &&
        gc_locate_split(&wanted, NULL, &files, &absence) != GC_FOUND)
        fetch_by_name(session, options, split->dataset, split->root);
}

// A model that takes samples of any shape, from the data that the command names.
static GcModel model_of_data(Session *session, const Options *options, GcDataOptions *data) {
    const char *name = options->frontend.path;
    GcModel model = {.name = "gradcc", .classes = ANY_CLASSES, .train_batch = 1};
    model.evaluate_batch = 1;
    if (gc_has_extension(name, "py")) {
        const Recipe *recipe = &read_model(session, options)->recipe;
        model.train = split_for_runtime(&recipe->train);
        model.test = split_for_runtime(&recipe->test);
        model.train.drop_last = model.test.drop_last = false;
        model.train.classes = 0;
        return model;
    }
    const Dataset *dataset = path_exists(name) ? NULL : find_dataset(name);
    if (!dataset && data->path)
        fail_at(session, (Span){0}, "both %s and --data name the data; give one", name);
    if (!dataset && !path_exists(name))
        fail_at(session, (Span){0}, "'%s' does not exist, and is not one of the data sets %s", name,
                dataset_names(session->arena));
    data->path = dataset ? data->path : name;
    model.test = (GcSplit){
        .present = true, .dataset = dataset ? dataset->name : NULL, .root = DEFAULT_DATA_ROOT};
    model.train = model.test;
    model.train.train_files = true;
    return model;
}

// Whole numbers, such as prices, that would leave most classes without a sample.
static bool are_amounts(const GcData *data) {
    for (int32_t i = 0; !data->classes && i < data->train.count; i++)
        if (data->train.labels[i] > USUAL_CLASSES && data->train.labels[i] / 2 > data->train.count)
            return true;
    return false;
}

// Labels are classes if they can be, and otherwise numbers.
static void open_data(Session *session, const Options *options, bool transforms, GcModel *model,
                      GcData *data) {
    GcDataRequest request = {.options = {.path = options->frontend.data,
                                         .label = options->label,
                                         .drop = options->drop,
                                         .text = options->text,
                                         .fill = options->fill},
                             .cpus = 1};
    *model = model_of_data(session, options, &request.options);
    if (!transforms)
        model->train.transform_count = model->test.transform_count = 0;
    model->sample_is_float = options->frontend.table;
    GcError error;
    bool opened = gc_data_open(data, model, &request, &error);
    if (opened && !are_amounts(data))
        return;
    gc_data_close(data);
    model->task = GC_REGRESS;
    if (gc_data_open(data, model, &request, opened ? &error : &(GcError){""}))
        return;
    gc_data_close(data);
    fail_at(session, (Span){0}, "%s", error.text);
}

void data_stats(Session *session, const Options *options) {
    GcModel model;
    GcData data;
    GcError error;
    open_data(session, options, false, &model, &data);
    json_t *stats = measure_data(session->arena, &data, model.task, &error);
    gc_data_close(&data);
    if (!stats)
        fail_at(session, (Span){0}, "%s", error.text);
    if (options->json && json_dumpf(stats, stdout, JSON_REAL_PRECISION(9)) == 0)
        putchar('\n');
    else if (!options->json)
        fputs(stats_text(session->arena, stats), stdout);
    json_decref(stats);
}

void data_show(Session *session, const Options *options) {
    const char *path = options->output ? options->output : DEFAULT_PICTURE;
    Bytes old = read_file(session->arena, path);
    if (path_exists(path) && (!old.data || (old.size && strncmp(old.data, "\x89PNG", 4) != 0)))
        fail_at(session, (Span){0}, "%s exists and is not a PNG file; choose another name with -o",
                path);
    GcModel model;
    GcData data;
    GcError error;
    GcImage sheet = {0};
    uint8_t *png = NULL;
    size_t size = 0;
    open_data(session, options, true, &model, &data);
    int drawn = draw_samples(&sheet, &data, model.task, &error);
    bool ok = drawn && gc_image_encode_png(&sheet, &png, &size, &error);
    char *contents = arena_alloc(session->arena, size + 1);
    if (ok)
        memcpy(contents, png, size);
    free(png);
    gc_image_free(&sheet);
    gc_data_close(&data);
    if (!ok)
        fail_at(session, (Span){0}, "%s", error.text);
    replace_file(session, path, (Bytes){contents, size}, PLAIN_FILE);
    printf("drew %d training samples in %s\n", drawn, path);
}
