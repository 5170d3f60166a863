// An HTTP server on the loopback address, in a child process.
#ifndef GRADCC_TESTS_DRIVER_SERVER_H
#define GRADCC_TESTS_DRIVER_SERVER_H

#include <sys/types.h>

typedef struct {
    pid_t pid;
    const char *url; // with no slash at its end
} Server;

// Serves the files of `root` under /whole/. Under /cut/ it hangs up half-way through a file, under
// /huge/ it announces a terabyte, and /moved/ redirects to /whole/. All else is 404.
Server start_server(const char *root);
void stop_server(Server server);

#endif
