// The weights that a model file loads: finds or downloads their files, and packs their values for
// the program, which then needs neither.
#ifndef GRADCC_DRIVER_WEIGHTS_H
#define GRADCC_DRIVER_WEIGHTS_H

#include "driver/files.h"
#include "frontend/weights_options.h"
#include "ir/program.h"

// For WeightsOptions.find. `address` is a URL or hf://OWNER/NAME[@REVISION][/FILE].
const char *find_weights(Session *session, const WeightsOptions *options, const char *address);

// A file of floats beside model.c, which names it. Its name holds its digest.
typedef struct {
    const char *name; // null if the model file loads nothing
    Bytes contents;
} WeightsPack;

// Call it before the back end: it tells the program's initialisation where the values are.
WeightsPack pack_weights(Session *session, Program *program);

// Also removes the packs of earlier builds.
void write_pack(Session *session, const WeightsPack *pack, const char *folder);

#endif
