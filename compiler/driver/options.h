// gradcc's command line.
#ifndef GRADCC_DRIVER_OPTIONS_H
#define GRADCC_DRIVER_OPTIONS_H

#include "backend/backend.h"
#include "frontend/frontend.h"

enum { OLDEST_ARCH = 80 };

typedef enum {
    COMMAND_CHECK,
    COMMAND_SUMMARY,
    COMMAND_BUILD,
    COMMAND_RUN,
    COMMAND_EMIT,
    COMMAND_FETCH,
    COMMAND_HELP,
    COMMAND_VERSION,
} Command;

typedef struct {
    Command command;
    FrontendOptions frontend; // for `data fetch`, its path may be a data set's name
    BackendOptions backend;
    bool link_static, json;
    const char *output, *mirror;    // null if not given
    char *const *program_arguments; // those after `--`, ending with null
} Options;

extern const char usage_text[];

// `arguments` ends with null and lacks the program's name. Fails the session on wrong usage.
Options parse_options(Session *session, char *const *arguments);

#endif
