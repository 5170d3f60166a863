// `gradcc data fetch`, `stats` and `show`, and the downloads that `run` needs.
#ifndef GRADCC_DRIVER_DATA_COMMANDS_H
#define GRADCC_DRIVER_DATA_COMMANDS_H

#include "driver/options.h"

void data_fetch(Session *session, const Options *options);
void data_stats(Session *session, const Options *options);
void data_show(Session *session, const Options *options);

// Downloads the split's data set, if the model file asks for that and the program would not find
// it.
void fetch_if_missing(Session *session, const Options *options, const Split *split);

#endif
