// IDX files, plain and gzipped.
#include "runtime/data/source.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const GcModel any = {.name = "Net"};
    static GcDataFiles files = {.format = GC_IDX};
    static GcSource source;
    static GcError error;
    files.images = gc_path("%s", input_file(data, size));
    gc_source_read(&source, &files, &(GcReading){.model = &any}, &error);
    gc_source_free(&source);
    return 0;
}
