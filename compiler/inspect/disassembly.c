// An object file's functions, through LLVM's object reader and disassembler.
#include "inspect/hot_loop.h"
#include "inspect/machine_code.h"
#include "inspect/shared_library.h"

#include <elf.h>
#include <inttypes.h>
#include <llvm-c/Core.h>
#include <llvm-c/Disassembler.h>
#include <llvm-c/Object.h>
#include <string.h>

// clang-format off
#define LLVM_FUNCTIONS(F)                                                                          \
    F(LLVMCreateMemoryBufferWithMemoryRangeCopy) F(LLVMDisposeMemoryBuffer) F(LLVMDisposeMessage)  \
    F(LLVMCreateBinary) F(LLVMDisposeBinary) F(LLVMObjectFileCopySymbolIterator)                   \
    F(LLVMObjectFileIsSymbolIteratorAtEnd) F(LLVMMoveToNextSymbol) F(LLVMDisposeSymbolIterator)    \
    F(LLVMGetSymbolName) F(LLVMGetSymbolAddress) F(LLVMGetSymbolSize)                              \
    F(LLVMObjectFileCopySectionIterator) F(LLVMObjectFileIsSectionIteratorAtEnd)                   \
    F(LLVMMoveToNextSection) F(LLVMDisposeSectionIterator) F(LLVMGetSectionName)                   \
    F(LLVMGetSectionContents) F(LLVMGetSectionSize) F(LLVMGetSectionContainsSymbol)                \
    F(LLVMGetRelocations) F(LLVMIsRelocationIteratorAtEnd) F(LLVMMoveToNextRelocation)             \
    F(LLVMDisposeRelocationIterator) F(LLVMGetRelocationOffset) F(LLVMGetRelocationSymbol)         \
    F(LLVMCreateDisasmCPUFeatures) F(LLVMSetDisasmOptions) F(LLVMDisasmInstruction)                \
    F(LLVMDisasmDispose)
// clang-format on

typedef struct {
    LLVM_FUNCTIONS(DECLARE_FUNCTION)
} Llvm;

typedef struct {
    const char *name;
    uint64_t address, size;
} Symbol;

typedef LIST(Symbol) Symbols;

typedef struct {
    Arena *arena;
    Llvm llvm;
    LLVMBinaryRef binary;
    LLVMDisasmContextRef disassembler;
    bool branches; // the latest instruction, and to where
    uint64_t target;

    // Of the section being read.
    uint8_t *bytes;
    Symbols functions;
    const char **linked; // by offset: the symbol that the linker will put there
} Reader;

static const char *note_branch(void *reader, uint64_t value, uint64_t *type, uint64_t at,
                               const char **name) {
    (void)at;
    Reader *r = reader;
    if (*type == LLVMDisassembler_ReferenceType_In_Branch) {
        r->branches = true;
        r->target = value;
    }
    *type = LLVMDisassembler_ReferenceType_InOut_None;
    *name = NULL;
    return NULL;
}

static void start_llvm(Session *session, Reader *r, bool is_arm) {
    void *library = open_library(session, GRADCC_LIBLLVM, "--asm");
    Llvm *functions = &r->llvm;
    LLVM_FUNCTIONS(LOAD_FUNCTION)
    static const char *const parts[] = {"TargetInfo", "TargetMC", "Disassembler"};
    for (int i = 0; i < COUNT_OF(parts); i++) {
        const char *name =
            arena_printf(r->arena, "LLVMInitialize%s%s", is_arm ? "AArch64" : "X86", parts[i]);
        ((void (*)(void))library_function(session, library, name))();
    }
    r->disassembler = r->llvm.LLVMCreateDisasmCPUFeatures(
        is_arm ? "aarch64-linux-gnu" : "x86_64-linux-gnu", "", "", r, 0, NULL, note_branch);
    if (!r->disassembler)
        fail_at(session, (Span){0}, "LLVM has no disassembler for this CPU");
    if (!is_arm) // Intel's syntax
        r->llvm.LLVMSetDisasmOptions(r->disassembler, LLVMDisassembler_Option_AsmPrinterVariant);
}

// The function that a call goes to, or null.
static const char *callee(const Reader *r, uint64_t address, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (r->linked[address + i])
            return r->linked[address + i];
    FOR_EACH (function, r->functions)
        if (function.address == r->target)
            return function.name;
    return NULL;
}

typedef LIST(Instruction) Code;

static Code decode(Reader *r, Symbol function) {
    Code code = {0};
    int *index_at = NEW_ARRAY(r->arena, int, function.size);
    for (uint64_t at = function.address, end = at + function.size; at < end;) {
        char line[200] = "";
        r->branches = false;
        size_t size = r->llvm.LLVMDisasmInstruction(r->disassembler, r->bytes + at, end - at, at,
                                                    line, sizeof line);
        const char *start = size ? line + strspn(line, " \t") : "(unknown)";
        size_t length = strcspn(start, "\t");
        Instruction next = {at - function.address, arena_strndup(r->arena, start, length),
                            arena_printf(r->arena, "%s", start + length + (start[length] != '\0')),
                            -1};
        const char *name = r->branches ? callee(r, at, size) : NULL;
        if (r->branches && !name && r->target - function.address < function.size) {
            next.target = (int)(r->target - function.address);
            name = arena_printf(r->arena, "0x%x", (unsigned)next.target);
        }
        if (name) { // in the place of the last operand
            const char *blank = strrchr(next.operands, ' ');
            next.operands =
                arena_printf(r->arena, "%.*s%s", blank ? (int)(blank + 1 - next.operands) : 0,
                             next.operands, name);
        }
        index_at[next.address] = code.count;
        PUSH(r->arena, code, next);
        at += size ? size : 1;
    }
    for (int i = 0; i < code.count; i++)
        if (code.items[i].target >= 0)
            code.items[i].target = index_at[code.items[i].target];
    return code;
}

static json_t *function_json(Reader *r, Symbol function, const char *name) {
    Code code = decode(r, function);
    HotLoop hot;
    bool loops = find_hot_loop(code.items, code.count, &hot);
    Text text = {.arena = r->arena};
    FOR_EACH (at, code)
        text_printf(&text, "%c %6" PRIx64 "  %-*s%s\n",
                    loops && hot.first <= at_at && at_at <= hot.last ? '>' : ' ', at.address,
                    *at.operands ? (strlen(at.mnemonic) < 14 ? 14 : (int)strlen(at.mnemonic) + 1)
                                 : 0,
                    at.mnemonic, at.operands);
    json_t *loop = loops ? json_pack("{s:i, s:i, s:i, s:i}", "instructions",
                                     hot.last - hot.first + 1, "vector_bits", hot.vector_bits,
                                     "fma", hot.multiply_adds, "spills", hot.spills)
                         : NULL;
    return json_pack("{s:s, s:i, s:o?, s:s}", "function", name, "instructions", code.count,
                     "hot_loop", loop, "code", text_string(&text));
}

static void read_section(Reader *r, LLVMSectionIteratorRef section) {
    const Llvm *llvm = &r->llvm;
    uint64_t size = llvm->LLVMGetSectionSize(section);
    r->bytes = (uint8_t *)llvm->LLVMGetSectionContents(section);
    r->functions.count = 0;
    LLVMSymbolIteratorRef symbol = llvm->LLVMObjectFileCopySymbolIterator(r->binary);
    for (; !llvm->LLVMObjectFileIsSymbolIteratorAtEnd(r->binary, symbol);
         llvm->LLVMMoveToNextSymbol(symbol))
        if (llvm->LLVMGetSectionContainsSymbol(section, symbol) && llvm->LLVMGetSymbolSize(symbol))
            PUSH(r->arena, r->functions,
                 (Symbol){llvm->LLVMGetSymbolName(symbol), llvm->LLVMGetSymbolAddress(symbol),
                          llvm->LLVMGetSymbolSize(symbol)});
    llvm->LLVMDisposeSymbolIterator(symbol);
    r->linked = NEW_ARRAY(r->arena, const char *, size);
}

// ELF keeps a section's relocations in another, which is named after it.
static void read_relocations(Reader *r, const char *section_name, uint64_t size) {
    const Llvm *llvm = &r->llvm;
    const char *wanted = arena_printf(r->arena, ".rela%s", section_name);
    LLVMSectionIteratorRef section = llvm->LLVMObjectFileCopySectionIterator(r->binary);
    for (; !llvm->LLVMObjectFileIsSectionIteratorAtEnd(r->binary, section);
         llvm->LLVMMoveToNextSection(section)) {
        const char *name = llvm->LLVMGetSectionName(section);
        if (!name || strcmp(name, wanted) != 0)
            continue;
        LLVMRelocationIteratorRef at = llvm->LLVMGetRelocations(section);
        for (; !llvm->LLVMIsRelocationIteratorAtEnd(section, at);
             llvm->LLVMMoveToNextRelocation(at)) {
            LLVMSymbolIteratorRef symbol = llvm->LLVMGetRelocationSymbol(at);
            if (llvm->LLVMGetRelocationOffset(at) < size &&
                !llvm->LLVMObjectFileIsSymbolIteratorAtEnd(r->binary, symbol))
                r->linked[llvm->LLVMGetRelocationOffset(at)] = llvm->LLVMGetSymbolName(symbol);
            llvm->LLVMDisposeSymbolIterator(symbol);
        }
        llvm->LLVMDisposeRelocationIterator(at);
    }
    llvm->LLVMDisposeSectionIterator(section);
}

// gcc names the forms that it specialises "conv1_forward.constprop.0".
static void add_functions(Reader *r, json_t *found, const json_t *names) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        size_t length = strlen(name);
        FOR_EACH (function, r->functions)
            if (strcspn(function.name, ".") == length && strncmp(function.name, name, length) == 0)
                json_array_append_new(found, function_json(r, function, name));
    }
}

json_t *disassemble(Session *session, const char *object, size_t size, const json_t *names) {
    Elf64_Ehdr header = {0};
    memcpy(&header, object, size < sizeof header ? size : sizeof header);
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
        fail_at(session, (Span){0},
                "the C compiler made no machine code for x86-64 or AArch64; is -flto in CFLAGS?");
    Reader r = {.arena = session->arena};
    start_llvm(session, &r, header.e_machine == EM_AARCH64);
    const Llvm *llvm = &r.llvm;
    LLVMMemoryBufferRef buffer = llvm->LLVMCreateMemoryBufferWithMemoryRangeCopy(object, size, "");
    char *fault = NULL;
    r.binary = llvm->LLVMCreateBinary(buffer, NULL, &fault);
    json_t *found = json_array();
    LLVMSectionIteratorRef section =
        r.binary ? llvm->LLVMObjectFileCopySectionIterator(r.binary) : NULL;
    for (; section && !llvm->LLVMObjectFileIsSectionIteratorAtEnd(r.binary, section);
         llvm->LLVMMoveToNextSection(section)) {
        const char *name = llvm->LLVMGetSectionName(section);
        if (!name || strncmp(name, ".text", strlen(".text")) != 0)
            continue;
        read_section(&r, section);
        read_relocations(&r, name, llvm->LLVMGetSectionSize(section));
        add_functions(&r, found, names);
    }
    llvm->LLVMDisposeSectionIterator(section);
    llvm->LLVMDisposeBinary(r.binary);
    llvm->LLVMDisposeMemoryBuffer(buffer);
    llvm->LLVMDisposeMessage(fault);
    llvm->LLVMDisasmDispose(r.disassembler);
    return found;
}
