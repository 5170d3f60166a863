// SIGINT, SIGTERM and SIGHUP ask a run to save and stop. Ctrl-C again ends it at once.
#ifndef GRADCC_RUNTIME_PROGRAM_SIGNALS_H
#define GRADCC_RUNTIME_PROGRAM_SIGNALS_H

void gc_catch_signals(void);
// The latest that has arrived, or 0.
int gc_stop_signal(void);

#endif
