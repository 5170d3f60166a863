// Unpacks a downloaded data set.
#ifndef GRADCC_DRIVER_ARCHIVES_H
#define GRADCC_DRIVER_ARCHIVES_H

#include "support/session.h"

// The .tar.gz must hold nothing but plain files in the folder `name`, which becomes `root/name`.
// A new folder appears whole or not at all; one that exists gains the files that it lacks.
void unpack_archive(Session *session, const char *path, const char *root, const char *name);

#endif
