// .npy and .npz files: as images and as tables, alone and as their own labels.
#include "runtime/data/source.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const GcModel any = {.name = "Net"};
    static GcDataFiles files = {.train = true};
    static GcSource source;
    static GcError error;
    files.format = size && data[0] == 'P' ? GC_NPZ : GC_NPY;
    files.images = gc_path("%s", input_file(data, size));
    for (int labelled = 0; labelled <= 1; labelled++) {
        files.labels = gc_path("%s", labelled ? files.images.text : "");
        gc_source_read(&source, &files, &(GcReading){.model = &any}, &error);
        gc_source_free(&source);
    }
    return 0;
}
