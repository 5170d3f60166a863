// gradcc's command line.
#ifndef GRADCC_DRIVER_OPTIONS_H
#define GRADCC_DRIVER_OPTIONS_H

#include "backend/backend.h"
#include "driver/usage.h"
#include "frontend/frontend.h"

enum { OLDEST_ARCH = 80 };

typedef struct {
    Command command;
    FrontendOptions frontend; // for `data fetch`, its path may be a data set's name
    BackendOptions backend;
    bool link_static, json, library;
    const char *output, *mirror, *name;     // null if not given
    const char *label, *drop, *fill, *text; // likewise
    const char *html, *kernel, *ir;         // likewise
    bool assembly;
    char *const *program_arguments; // those after `--`, ending with null
} Options;

// `arguments` ends with null and lacks the program's name. Fails the session on wrong usage.
Options parse_options(Session *session, char *const *arguments);
// The last value that the arguments after `--` give an option; null if there is none.
const char *program_option(const Options *options, const char *name);

#endif
