// The commands and options, each described once. The parser, --help, the manual page and the
// shell's completion all read these tables.
#ifndef GRADCC_DRIVER_USAGE_H
#define GRADCC_DRIVER_USAGE_H

#include "support/arena.h"

#include <stdbool.h>

typedef enum {
    COMMAND_CHECK,
    COMMAND_SUMMARY,
    COMMAND_BUILD,
    COMMAND_RUN,
    COMMAND_EMIT,
    COMMAND_INSPECT,
    COMMAND_BENCH,
    COMMAND_FETCH,
    COMMAND_STATS,
    COMMAND_SHOW,
    COMMAND_HELP, // these two are asked for by options
    COMMAND_VERSION,
} Command;

enum { COMMAND_COUNT = COMMAND_HELP };

typedef struct {
    const char *name; // one word or two
    const char *operands;
    const char *help;
} CommandUsage;

typedef enum {
    OPTION_MODEL,
    OPTION_INPUT,
    OPTION_SET,
    OPTION_SCRIPT_ARGS,
    OPTION_TABLE,
    OPTION_DATA,
    OPTION_PRETRAINED,
    OPTION_CPU,
    OPTION_NO_FUSE,
    OPTION_STATIC,
    OPTION_MPI,
    OPTION_TARGET,
    OPTION_PRECISION,
    OPTION_ARCH,
    OPTION_OUTPUT,
    OPTION_JSON,
    OPTION_HTML,
    OPTION_KERNEL,
    OPTION_ASM,
    OPTION_IR,
    OPTION_LIBRARY,
    OPTION_NAME,
    OPTION_MIRROR,
    OPTION_LABEL,
    OPTION_DROP,
    OPTION_FILL,
    OPTION_TEXT,
    OPTION_COUNT
} Option;

#define WITH_ANY_MODEL (~0U)

typedef struct {
    const char *name;
    const char *operand; // null if it takes no value
    unsigned commands;   // a bit for each that takes it
    const char *help;
} OptionUsage;

typedef struct {
    const char *name, *help;
} Term;

extern const char gradcc_purpose[], exit_statuses[];
extern const CommandUsage command_table[COMMAND_COUNT];
extern const OptionUsage option_table[OPTION_COUNT];
extern const Term lone_options[], environment_variables[]; // each ends with a null name

typedef LIST(const char *) Choices;

// The values that an option may have; none if they can't be listed. Those of --target and
// --precision stand at their enum's place, which may leave a null.
Choices option_choices(Arena *arena, Option option);
bool command_takes(Command command, Option option);
// Its help, after the commands that take it unless all do.
const char *option_help(Arena *arena, Option option);

const char *usage_text(Arena *arena);

#endif
