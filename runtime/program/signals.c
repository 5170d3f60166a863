#define _DEFAULT_SOURCE
#include "runtime/program/signals.h"

#include "runtime/program/profiler.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

// `timeout` and the like send one signal twice, to the process and to its group.
static const double ECHO_SECONDS = 1;

// Any of the model's threads may get the signal.
static atomic_int stop_signal;
static _Atomic double first_heard;
static atomic_bool on_terminal;

static void note_signal(int number) {
    static const char NOTE[] = "\nsaving after this step; Ctrl-C again quits without saving\n";
    int interrupted_errno = errno;
    if (!stop_signal) {
        first_heard = gc_seconds();
        if (number == SIGINT && on_terminal && write(STDERR_FILENO, NOTE, sizeof NOTE - 1) < 0)
            on_terminal = false;
    } else if (number == SIGINT && gc_seconds() - first_heard > ECHO_SECONDS) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    stop_signal = number;
    errno = interrupted_errno;
}

void gc_catch_signals(void) {
    stop_signal = 0;
    on_terminal = isatty(STDERR_FILENO);
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, hangup;
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) // not under nohup
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN); // Ctrl-C also ends the `tee` that we print to
    signal(SIGXFSZ, SIG_IGN); // a limit on file sizes is then reported like a full disk
}

int gc_stop_signal(void) {
    return stop_signal;
}
