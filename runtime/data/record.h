// What weights and checkpoints record of the data that they were trained on. docs/data.md has the
// format.
#ifndef GRADCC_RUNTIME_DATA_RECORD_H
#define GRADCC_RUNTIME_DATA_RECORD_H

#include "runtime/data/source.h"

typedef struct {
    bool is_stored;  // it was read from a file that gradcc wrote
    json_t *classes; // an array of names, by label; null if they have none
    json_t *columns; // of a table, or null
    GcDataOptions options;
    uint64_t holdout_seed;
    int32_t holdout_from; // how many samples the share was taken from; 0 until then
    json_t *texts;        // owns those of `options`
} GcDataRecord;

// `metadata` may be null. The options that are given join the stored ones, and must agree with
// those that shaped the model's inputs. Free the record even if this fails.
bool gc_record_read(GcDataRecord *record, json_t *metadata, const GcDataOptions *given,
                    GcError *error);
// An object of strings.
json_t *gc_record_metadata(const GcDataRecord *record);
void gc_record_free(GcDataRecord *record);

#endif
