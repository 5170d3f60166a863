// Writes the manual page or the completion for bash, from the tables that the parser reads.
//   describe manual|completion FILE
#include "driver/usage.h"
#include "support/text.h"

#include <stdio.h>
#include <string.h>

// On a line of its own, as text that troff takes literally.
static void print_line(Text *out, const char *text) {
    text_puts(out, *text == '.' ? "\\&" : "");
    for (; *text; text++) {
        if (strchr("-'~\\", *text))
            text_puts(out, *text == '-'    ? "\\-"
                           : *text == '\'' ? "\\(aq"
                           : *text == '~'  ? "\\(ti"
                                           : "\\e");
        else
            text_append(out, text, 1);
    }
    text_puts(out, "\n");
}

static void print_entry(Text *out, const char *name, const char *operand, const char *help) {
    text_puts(out, ".TP\n\\fB");
    print_line(
        out, arena_printf(out->arena, "%s%s%s", name, operand ? " " : "", operand ? operand : ""));
    text_puts(out, "\\fR");
    print_line(out, help);
}

static void print_manual(Text *out) {
    text_puts(out, ".TH GRADCC 1 \"\" \"gradcc " GRADCC_VERSION "\"\n.SH NAME\n");
    print_line(out, arena_printf(out->arena, "gradcc - %s", gradcc_purpose));
    text_puts(out,
              ".SH SYNOPSIS\n.B gradcc\n.I COMMAND MODEL.py\n.RI [ OPTION ]...\n"
              ".SH DESCRIPTION\n"
              "gradcc reads a Python file that defines a PyTorch model, checks its shapes, "
              "differentiates and fuses it, and emits C or CUDA. Neither gradcc nor the program "
              "that it builds needs Python or PyTorch.\n"
              ".SH COMMANDS\n");
    for (const CommandUsage *at = command_table; at < command_table + COMMAND_COUNT; at++)
        print_entry(out, arena_printf(out->arena, "gradcc %s", at->name), at->operands, at->help);
    text_puts(out, ".SH OPTIONS\n");
    for (int option = 0; option < OPTION_COUNT; option++)
        print_entry(out, option_table[option].name, option_table[option].operand,
                    option_help(out->arena, (Option)option));
    for (const Term *at = lone_options; at->name; at++)
        print_entry(out, at->name, NULL, at->help);
    text_puts(out, ".SH ENVIRONMENT\n");
    for (const Term *at = environment_variables; at->name; at++)
        print_entry(out, at->name, NULL, at->help);
    text_puts(out, ".SH EXIT STATUS\n");
    print_line(out, exit_statuses);
    text_puts(out, ".SH EXAMPLE\n.nf\n");
    print_line(out, "gradcc check mnist_cnn.py");
    print_line(out, "gradcc run mnist_cnn.py -- --epochs 1");
    text_puts(out, ".fi\n.SH SEE ALSO\nThe full manual is in\n.IR share/doc/gradcc ,\n"
                   "and example models are in\n.IR share/gradcc/models ,\nunder the prefix where "
                   "gradcc is installed.\n");
}

// The tables that completion.bash reads.
static void print_completion(Text *out) {
    text_puts(out, "# Completion for gradcc. Its tables were written by gradcc's build.\n\n"
                   "declare -gA _gradcc_options=(\n");
    for (int command = 0; command < COMMAND_COUNT; command++) {
        text_printf(out, "    ['%s']='--help", command_table[command].name);
        for (int option = 0; option < OPTION_COUNT; option++)
            if (command_takes((Command)command, (Option)option))
                text_printf(out, " %s", option_table[option].name);
        text_puts(out, "'\n");
    }
    text_puts(out, ")\n\ndeclare -gA _gradcc_values=(\n");
    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!option_table[option].operand)
            continue;
        text_printf(out, "    ['%s']='", option_table[option].name);
        Choices choices = option_choices(out->arena, (Option)option);
        FOR_EACH (choice, choices)
            if (choice)
                text_printf(out, "%s ", choice);
        text_puts(out, "'\n");
    }
    text_puts(out, ")\n\n");
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    Arena arena = {0};
    Text out = {.arena = &arena};
    (strcmp(argv[1], "manual") == 0 ? print_manual : print_completion)(&out);
    FILE *file = fopen(argv[2], "w");
    bool written = file && fputs(text_string(&out), file) >= 0;
    written = file && fclose(file) == 0 && written;
    arena_release(&arena);
    return !written;
}
