// Where the weights that a model file loads come from. The front end itself uses no network.
#ifndef GRADCC_FRONTEND_WEIGHTS_OPTIONS_H
#define GRADCC_FRONTEND_WEIGHTS_OPTIONS_H

#include "support/session.h"

#include <string.h>

// --pretrained takes this for "none yet; the program is given --weights".
#define PRETRAINED_LATER "later"

typedef struct WeightsOptions {
    const char *pretrained; // --pretrained: stands in for what the file downloads; may be null
    const char *mirror;     // may be null
    bool may_download;
    // The file that an address stands for; null if it is not at hand. May itself be null.
    const char *(*find)(Session *session, const struct WeightsOptions *options,
                        const char *address);
} WeightsOptions;

static inline bool is_weights_address(const char *text) {
    return !strncmp(text, "hf://", strlen("hf://")) ||
           !strncmp(text, "https://", strlen("https://")) ||
           !strncmp(text, "http://", strlen("http://"));
}

#endif
