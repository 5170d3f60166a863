// `gradcc inspect` and `gradcc bench`.
#ifndef GRADCC_DRIVER_INSPECT_COMMANDS_H
#define GRADCC_DRIVER_INSPECT_COMMANDS_H

#include "driver/options.h"
#include "inspect/description.h"

void inspect_command(Session *session, const Options *options);
void bench_command(Session *session, const Options *options);
// Fails if the programs would refuse what follows `--`.
void check_bench_arguments(Session *session, const Options *options);

// The rest is shared by the two.

// All but `emitted`, which is for the caller to compile.
CompiledStep begin_step(Session *session, const Options *options, const Program *program);
// Fails if --html names a file that is not a web page. Call it before any long work.
void check_page_path(Session *session, const Options *options);
// Writes the page of that name for --html, and prints the document for --json.
void deliver(Session *session, const Options *options, const char *page, const json_t *document);

#endif
