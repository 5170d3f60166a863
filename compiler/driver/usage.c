#include "driver/usage.h"

#include "backend/backend.h"

#include <string.h>

const char gradcc_purpose[] = "compiles a PyTorch model file into a standalone training program";
const char exit_statuses[] = "0 success, 1 a fault in the input or the toolchain, 2 wrong usage";

const CommandUsage command_table[COMMAND_COUNT] = {
    [COMMAND_CHECK] = {"check", "MODEL.py", "check the shapes and print the training recipe"},
    [COMMAND_SUMMARY] = {"summary", "MODEL.py", "list layers, parameters, FLOPs and memory"},
    [COMMAND_BUILD] = {"build", "MODEL.py -o PROGRAM", "compile the training program"},
    [COMMAND_RUN] = {"run", "MODEL.py [-- ARGS]",
                     "build it, download its data, and run it with ARGS; -- --help lists those"},
    [COMMAND_EMIT] = {"emit", "MODEL.py -o FOLDER", "write its source and a Makefile"},
    [COMMAND_INSPECT] = {"inspect", "MODEL.py", "list the step's kernels, and what each one fuses"},
    [COMMAND_BENCH] = {"bench", "MODEL.py [-- ARGS]", "time the step, fused against unfused"},
    [COMMAND_FETCH] = {"data fetch", "MODEL.py|NAME",
                       "download a model's data, or a data set by name"},
    [COMMAND_STATS] = {"data stats", "MODEL.py|NAME|PATH",
                       "count its samples; each channel's mean and deviation"},
    [COMMAND_SHOW] = {"data show", "MODEL.py|NAME|PATH",
                      "draw labelled samples in samples.png, or in -o"},
};

#define IN(command) (1U << COMMAND_##command)

const OptionUsage option_table[OPTION_COUNT] = {
    [OPTION_MODEL] = {"--model", "EXPR", WITH_ANY_MODEL, "the model to compile, such as 'Net(32)'"},
    [OPTION_INPUT] = {"--input", "SHAPE", WITH_ANY_MODEL,
                      "the shape of one sample, such as 1x28x28"},
    [OPTION_SET] = {"--set", "NAME=EXPR", WITH_ANY_MODEL,
                    "replace a top-level assignment; may be repeated"},
    [OPTION_SCRIPT_ARGS] = {"--script-args", "WORDS", WITH_ANY_MODEL,
                            "the script's own command line, such as '--lr 0.1'; may be repeated"},
    [OPTION_TABLE] = {"--table", NULL, WITH_ANY_MODEL,
                      "a flat --input takes rows of numbers, not pixels"},
    [OPTION_DATA] = {"--data", "PATH", WITH_ANY_MODEL,
                     "the data, in place of the model file's; a shape may depend on it"},
    [OPTION_PRETRAINED] = {"--pretrained", "FROM", WITH_ANY_MODEL,
                           "take the weights that the file would download from a file, a URL or "
                           "hf://OWNER/NAME; 'later' leaves them to the program's --weights"},
    [OPTION_CPU] = {"--cpu", "NAME", WITH_ANY_MODEL,
                    "native (default), x86-64, x86-64-v2, x86-64-v3, x86-64-v4, znver5, aarch64"},
    [OPTION_NO_FUSE] = {"--no-fuse", NULL, WITH_ANY_MODEL,
                        "give each operation a kernel of its own"},
    [OPTION_STATIC] = {"--static", NULL, WITH_ANY_MODEL, "link the program statically"},
    [OPTION_MPI] = {"--mpi", NULL, WITH_ANY_MODEL, "train across the ranks that mpirun starts"},
    [OPTION_TARGET] = {"--target", "NAME", WITH_ANY_MODEL,
                       "cpu (default), cuda, or cuda-sim to run the CUDA kernels on the CPU"},
    [OPTION_PRECISION] = {"--precision", "NAME", WITH_ANY_MODEL,
                          "fp32; for CUDA also tf32 and bf16 (default: tf32 in convolutions only)"},
    [OPTION_ARCH] = {"--arch", "sm_NN", WITH_ANY_MODEL,
                     "the GPU to compile for (default: sm_80, sm_90 and PTX for later ones)"},
    [OPTION_OUTPUT] = {"-o", "PATH", IN(BUILD) | IN(EMIT) | IN(FETCH) | IN(SHOW), "where to write"},
    [OPTION_JSON] = {"--json", NULL, IN(SUMMARY) | IN(INSPECT) | IN(BENCH) | IN(STATS),
                     "print JSON"},
    [OPTION_HTML] = {"--html", "FILE", IN(INSPECT) | IN(BENCH), "write a self-contained web page"},
    [OPTION_KERNEL] = {"--kernel", "NAME", IN(INSPECT),
                       "print the source of a kernel, a stage or a layer"},
    [OPTION_ASM] = {"--asm", NULL, IN(INSPECT),
                    "print machine code or PTX, with figures for each function"},
    [OPTION_IR] = {"--ir", "PASS", IN(INSPECT),
                   "print the graph after a pass, such as trace or simplify"},
    [OPTION_LIBRARY] = {"--library", NULL, IN(EMIT), "a C library in the place of the program"},
    [OPTION_NAME] = {"--name", "NAME", IN(EMIT),
                     "the library's prefix (default: the model file's name)"},
    [OPTION_MIRROR] = {"--mirror", "URL", IN(BUILD) | IN(RUN) | IN(EMIT) | IN(FETCH),
                       "download from this copy of a torchvision data folder"},
    [OPTION_LABEL] = {"--label", "COLUMN", IN(STATS) | IN(SHOW),
                      "the column of a table that holds labels"},
    [OPTION_DROP] = {"--drop", "COLUMNS", IN(STATS) | IN(SHOW),
                     "columns to leave out, such as id,name"},
    [OPTION_FILL] = {"--fill", "VALUE", IN(STATS) | IN(SHOW),
                     "for empty cells: mean, median or a number"},
    [OPTION_TEXT] = {"--text", "COLUMNS", IN(STATS) | IN(SHOW),
                     "columns whose numbers are categories"},
};

const Term lone_options[] = {
    {"-h, --help", "print the commands and options"},
    {"--version", "print the version"},
    {NULL, NULL},
};

const Term environment_variables[] = {
    {"CC", "the C compiler, or a cross-compiler"},
    {"CFLAGS", "more flags for it; likewise CPPFLAGS, LDFLAGS and LDLIBS"},
    {"NVCC", "the CUDA compiler"},
    {"NVCCFLAGS", "more flags for it"},
    {"GRADCC_CACHE", "the folder of the build cache (default: ~/.cache/gradcc)"},
    {"GRADCC_MIRROR", "the default for --mirror"},
    {"HF_TOKEN", "sent with downloads from hf:// addresses, whose server HF_ENDPOINT may name"},
    {"NO_COLOR", "if set, inspect --kernel does not colour its output"},
    {NULL, NULL},
};

Choices option_choices(Arena *arena, Option option) {
    static const char *const targets[] = {
        [TARGET_CPU] = "cpu", [TARGET_CUDA] = "cuda", [TARGET_CUDA_SIM] = "cuda-sim"};
    static const char *const precisions[] = {
        [PRECISION_FP32] = "fp32", [PRECISION_TF32] = "tf32", [PRECISION_BF16] = "bf16"};
    Choices choices = {0};
    for (int at = 0; option == OPTION_TARGET && at < COUNT_OF(targets); at++)
        PUSH(arena, choices, targets[at]);
    for (int at = 0; option == OPTION_PRECISION && at < COUNT_OF(precisions); at++)
        PUSH(arena, choices, precisions[at]);
    // The help names each CPU, and a test holds it to the table of targets.
    for (const char *at = option_table[OPTION_CPU].help; option == OPTION_CPU && *at;) {
        PUSH(arena, choices, arena_strndup(arena, at, strcspn(at, " ,")));
        at += strcspn(at, ",");
        at += strspn(at, ", ");
    }
    return choices;
}

bool command_takes(Command command, Option option) {
    return option_table[option].commands & 1U << command;
}

const char *option_help(Arena *arena, Option option) {
    const OptionUsage *usage = &option_table[option];
    if (usage->commands == WITH_ANY_MODEL)
        return usage->help;
    Text help = {.arena = arena};
    for (int command = 0; command < COMMAND_COUNT; command++)
        if (command_takes((Command)command, option))
            text_printf(&help, "%s%s", help.length ? ", " : "", command_table[command].name);
    text_printf(&help, ": %s", usage->help);
    return text_string(&help);
}

// The help starts at `column`, on the next line if the term is too long, and wraps there.
static void print_entry(Text *out, const char *term, int column, const char *help) {
    enum { WIDTH = 100 };
    text_printf(out, "  %s", term);
    int at = 2 + (int)strlen(term);
    for (bool starts = true; *help; help += strspn(help, " "), starts = false) {
        int length = (int)strcspn(help, " ");
        if (starts ? at + 2 > column : at + 1 + length > WIDTH) {
            text_puts(out, "\n");
            at = 0;
        }
        int gap = at < column ? column - at : 1;
        text_printf(out, "%*s%.*s", gap, "", length, help);
        at += gap + length;
        help += length;
    }
    text_puts(out, "\n");
}

const char *usage_text(Arena *arena) {
    enum { COMMAND_COLUMN = 40, OPTION_COLUMN = 23 };
    Text out = {.arena = arena};
    text_printf(&out, "gradcc %s.\n\nusage:\n", gradcc_purpose);
    for (const CommandUsage *at = command_table; at < command_table + COMMAND_COUNT; at++)
        print_entry(&out, arena_printf(arena, "gradcc %s %s", at->name, at->operands),
                    COMMAND_COLUMN, at->help);
    text_puts(&out, "\noptions:\n");
    for (int option = 0; option < OPTION_COUNT; option++) {
        const OptionUsage *at = &option_table[option];
        print_entry(&out,
                    at->operand ? arena_printf(arena, "%s %s", at->name, at->operand) : at->name,
                    OPTION_COLUMN, option_help(arena, (Option)option));
    }
    for (const Term *at = lone_options; at->name; at++)
        print_entry(&out, at->name, OPTION_COLUMN, at->help);
    text_puts(&out, "\nenvironment:\n");
    for (const Term *at = environment_variables; at->name; at++)
        print_entry(&out, at->name, OPTION_COLUMN, at->help);
    text_printf(&out, "\nexit status: %s\n", exit_statuses);
    return text_string(&out);
}
