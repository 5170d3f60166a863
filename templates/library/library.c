// A model's life and its tensors.
#include "handle.h"
#include "runtime/core/random.h"
#include "runtime/core/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef _OPENMP
#include <omp.h>
enum { MOST_THREADS = 1024 };
#else
enum { MOST_THREADS = 1 };
#endif

instance_options instance_defaults(void) {
    return (instance_options){
        .seed = gc_model.seed, .lr = gc_model.nominal_lr, .epochs = gc_model.epochs};
}

static int default_threads(void) {
    int available = 1;
#ifdef _OPENMP
    available = omp_get_max_threads();
#endif
    return available < gc_model.useful_threads ? available : gc_model.useful_threads;
}

static bool check_options(const instance_options *options, GcError *error) {
    if (options->threads < 0 || options->threads > MOST_THREADS)
        return GC_FAIL(error, "threads must be from 0 to %d%s", MOST_THREADS,
                       MOST_THREADS == 1 ? ", since the library was built without OpenMP" : "");
    if (!isfinite(options->lr) || options->lr < 0 || (options->lr > 0 && gc_model.nominal_lr == 0))
        return GC_FAIL(error, "lr can't be %g where the model file's is %g", options->lr,
                       gc_model.nominal_lr);
    if (options->epochs < 1 || options->train_samples < 0)
        return GC_FAIL(error,
                       "epochs or train_samples is out of range; start from instance_defaults()");
    if (gc_model.epochs_fixed_by && options->epochs != gc_model.epochs)
        return GC_FAIL(error, "epochs must be %d, since %s needed the count at compile time",
                       gc_model.epochs, gc_model.epochs_fixed_by);
    return true;
}

static instance_status set_up(instance_model *model, const instance_options *options) {
    const char *feature = gc_model.missing_cpu_feature();
    if (feature)
        return FAIL(model, INSTANCE_UNSUPPORTED_CPU,
                    "the library uses %s, which this CPU lacks; emit it with another --cpu",
                    feature);
    if (!check_options(options, &model->error))
        return INSTANCE_BAD_ARGUMENT;
    int threads = options->threads ? options->threads : default_threads();
    if (!gc_context_create(&model->context, &gc_model, threads, options->seed, &model->error))
        return INSTANCE_NO_MEMORY;
    GcClock *clock = &model->context.clock;
    clock->epochs = options->epochs;
    clock->train_samples = (double)options->train_samples;
    clock->lr_scale = gc_model.nominal_lr > 0 ? options->lr / gc_model.nominal_lr : 1;

    int rows = gc_model.evaluate_batch > INSTANCE_BATCH ? gc_model.evaluate_batch : INSTANCE_BATCH;
    model->indices = calloc((size_t)rows, sizeof(int32_t));
    model->no_labels = calloc((size_t)rows, sizeof(int32_t));
    model->outputs = calloc((size_t)gc_model.evaluate_batch, INSTANCE_OUTPUTS * sizeof(float));
    if (!model->indices || !model->no_labels || !model->outputs ||
        !gc_initialize(&gc_model, &model->context))
        return FAIL(model, INSTANCE_NO_MEMORY, "out of memory");
    for (int32_t row = 0; row < rows; row++)
        model->indices[row] = row;
    model->is_ready = true;
    return INSTANCE_OK;
}

instance_status instance_create(instance_model **model, const instance_options *options) {
    if (!model)
        return INSTANCE_BAD_ARGUMENT;
    instance_options defaults = instance_defaults();
    *model = calloc(1, sizeof **model);
    return *model ? set_up(*model, options ? options : &defaults) : INSTANCE_NO_MEMORY;
}

void instance_destroy(instance_model *model) {
    if (!model)
        return;
    gc_context_destroy(&model->context, &gc_model);
    free(model->indices);
    free(model->no_labels);
    free(model->outputs);
    free(model);
}

const char *instance_error(const instance_model *model) {
    return model ? model->error.text : "there is no model: it was never made, or memory ran out";
}

instance_tensor instance_tensor_at(int index) {
    if (index < 0 || index >= gc_model.tensor_count)
        return (instance_tensor){0};
    const GcTensor *tensor = &gc_model.tensors[index];
    return (instance_tensor){tensor->name, tensor->shape, gc_tensor_elements(tensor), tensor->rank,
                             tensor->role != GC_OPTIMIZER_STATE};
}

static const GcTensor *find_tensor(instance_model *model, const char *name, int64_t count) {
    for (int t = 0; t < gc_model.tensor_count; t++) {
        const GcTensor *tensor = &gc_model.tensors[t];
        if (strcmp(tensor->name, name) != 0)
            continue;
        if (gc_tensor_elements(tensor) == count)
            return tensor;
        return FAIL(model, NULL, "%s has %" PRId64 " elements, not %" PRId64, name,
                    gc_tensor_elements(tensor), count);
    }
    return FAIL(model, NULL, "%s has no tensor named %s", gc_model.name, name);
}

instance_status instance_get(instance_model *model, const char *name, float *values,
                             int64_t count) {
    const GcTensor *tensor =
        REQUIRE(model, name && values) ? find_tensor(model, name, count) : NULL;
    if (!tensor)
        return INSTANCE_BAD_ARGUMENT;
    gc_tensor_get(tensor, model->context.state, 0, count, values);
    return INSTANCE_OK;
}

instance_status instance_set(instance_model *model, const char *name, const float *values,
                             int64_t count) {
    const GcTensor *tensor =
        REQUIRE(model, name && values) ? find_tensor(model, name, count) : NULL;
    if (!tensor)
        return INSTANCE_BAD_ARGUMENT;
    gc_tensor_set(tensor, model->context.state, 0, count, values);
    model->context.packed_by = GC_NO_FUNCTION;
    return INSTANCE_OK;
}

instance_status instance_get_progress(instance_model *model, instance_progress *progress) {
    if (!REQUIRE(model, progress != NULL))
        return INSTANCE_BAD_ARGUMENT;
    const GcClock *clock = &model->context.clock;
    const GcPlateauState *plateau = &model->plateau;
    *progress = (instance_progress){
        (int64_t)clock->step, (int64_t)clock->epoch,  plateau->figures, plateau->reductions,
        plateau->bad_epochs,  plateau->cooldown_left, plateau->best};
    return INSTANCE_OK;
}

instance_status instance_set_progress(instance_model *model, const instance_progress *progress) {
    if (!REQUIRE(model, progress && progress->batches >= 0 && progress->epochs >= 0))
        return INSTANCE_BAD_ARGUMENT;
    model->context.clock.step = (double)progress->batches;
    model->context.clock.epoch = (double)progress->epochs;
    model->plateau = (GcPlateauState){progress->plateau_figures, progress->plateau_reductions,
                                      progress->plateau_bad_epochs, progress->plateau_cooldown,
                                      progress->plateau_best};
    return INSTANCE_OK;
}
