// What the runtime asks of a GPU. The context's `state` is then a copy of the device's, which
// put_state and get_state bring up to date. context.h wraps the calls that the CPU has too.
#ifndef GRADCC_RUNTIME_CORE_ACCELERATOR_H
#define GRADCC_RUNTIME_CORE_ACCELERATOR_H

#include "runtime/core/error.h"
#include "runtime/core/model.h"

// The time of one tile variant of one launch, as `tune` reports it.
typedef struct {
    const char *plan, *launch, *variant;
    double microseconds;
    bool chosen;
} GcTiming;

struct GcAccelerator {
    // Whether this machine has a driver and a GPU that can run the program.
    bool (*find)(GcError *error);
    // Takes all the memory that the model will need. Close the device even if this fails.
    bool (*open)(GcDevice **device, const GcModel *model, GcError *error);
    bool (*close)(GcDevice *device, GcError *error);
    const char *(*name)(const GcDevice *device);

    // Copies a whole data set to the device, if there is room, and sets `held`. Samples of any
    // other data set are streamed to it as they are used.
    bool (*hold)(GcDevice *device, const GcSamples *dataset, bool *held, GcError *error);
    bool (*put_state)(GcDevice *device, const char *state, GcError *error);
    bool (*get_state)(GcDevice *device, char *state, GcError *error);
    // As GcModel's.
    bool (*step)(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                 GcError *error);
    bool (*evaluate)(const GcContext *context, const GcSamples *samples, GcBatchResult *results,
                     float *outputs, GcError *error);

    // Tiles can change only before the first batch.
    //
    // "PROGRAM:DIGITS", which names the kernels and each launch's variant. The text lasts as long
    // as the device, and follows its choice.
    const char *(*tiles)(const GcDevice *device);
    // Changes nothing and returns false if `tiles` is another program's, or this GPU can't run it.
    bool (*use_tiles)(GcDevice *device, const char *tiles);
    // Chooses the fastest variants on a batch from `samples`. It spoils the device's state.
    bool (*tune)(const GcContext *context, const GcSamples *samples,
                 void (*tell)(void *listener, GcTiming timing), void *listener, GcError *error);

    // The rate of arithmetic in registers, at the precision of the step's largest product, and of
    // the bytes that a large copy reads and writes. Zeros in the simulator.
    bool (*measure_peak)(GcDevice *device, GcPeak *peak, GcError *error);
};

#endif
