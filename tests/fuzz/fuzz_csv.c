// CSV files, as far as their scaled rows. Any text is a start, so it needs no first inputs.
#include "runtime/data/tables/table.h"
#include "tests/fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const GcModel any = {.name = "Net"};
    static GcDataFiles files = {.format = GC_CSV};
    static GcSource source;
    static GcError error;
    GcReading reading = {.model = &any, .options = {.fill = size % 2 ? "median" : NULL}};
    files.images = gc_path("%s", input_file(data, size));
    if (gc_source_read(&source, &files, &reading, &error) == GC_FOUND && source.table) {
        json_t *columns = gc_table_fit(source.table, NULL, source.count, &error);
        if (columns)
            gc_table_encode(&source, columns, &error);
        json_decref(columns);
    }
    gc_source_free(&source);
    return 0;
}
