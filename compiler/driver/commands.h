// gradcc's commands.
#ifndef GRADCC_DRIVER_COMMANDS_H
#define GRADCC_DRIVER_COMMANDS_H

// Carries out a command line, which ends with null and lacks the program's name, and returns the
// exit status. A successful `run` does not return: the process becomes the training program.
int run_command_line(char *const *arguments);

#endif
