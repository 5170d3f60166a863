# Builds the training program, `train`. Written by gradcc, which is not needed to use it.
#
#   make -j SIM=                  for a GPU, with nvcc
#   make -j SIM=1                 for the simulator, on the CPU, with clang, or gcc if there is none
#   make ARCHS="80 89"            with machine code for these GPUs, and PTX for later ones
#   make NVCC=... NVCCFLAGS=...   with another nvcc, or more flags for it
#   make CC=... CFLAGS=...        likewise for the C files; in the simulator, for all files
#   make STATIC=1                 needs only the C library and the GPU's driver
#   make PARTS="png csv"          with only these of the readers jpeg, png, zip and csv
#
# It needs zlib and Jansson (on Debian: zlib1g-dev, libjansson-dev). The readers use libjpeg-dev,
# libpng-dev, libzip-dev, libcsv-dev and libunistring-dev.

SIM := @SIM@
ARCHS := @ARCHS@
STATIC := @STATIC@
NVCC ?= nvcc

# The slowest to compile come first.
KERNELS := step.cu evaluate.cu
MODEL := model.c
RUNTIME :=@RUNTIME@

ifeq ($(origin CC),default)
CC := $(if $(and $(SIM),$(shell command -v clang)),clang,gcc)
endif

@PARTS@COMMON_FLAGS := -ffp-contract=fast -fno-math-errno -Wall -Wextra -I.
PLAIN_FLAGS := -std=c11 -O1 $(PART_FLAGS)
LIBRARIES := $(patsubst %,$(if $(STATIC),-l:lib%.a,-l%),$(PARTS) z jansson) -lm -lpthread

ifdef SIM
SOURCES := $(KERNELS) $(RUNTIME) $(MODEL)
# This one of clang's checks would need the C++ library, which nothing else here does.
UNCHECKED := $(if $(findstring clang,$(shell $(CC) --version)),-fno-sanitize=function)
CUDA_COMPILER := $(CC) -x c++ -std=c++17 -fno-exceptions -fno-rtti -fno-strict-aliasing -Isim \
    -O1 $(COMMON_FLAGS) $(CPPFLAGS) $(CFLAGS) $(UNCHECKED)
KERNEL_FLAGS :=
LINK_FLAGS := $(CFLAGS) $(if $(STATIC),-static)
LINKER := $(CC)
VERSIONS := $(CC) --version
else
SOURCES := $(KERNELS) $(filter-out sim/%,$(RUNTIME)) $(MODEL)
CUDA_COMPILER := $(NVCC) -std=c++17 -O2 -I. $(NVCCFLAGS)
# Never -arch=native: with no GPU in sight, it means one that is too old. No fast math either.
comma := ,
PTX := compute_$(firstword $(ARCHS))
KERNEL_FLAGS := --threads 0 -arch=$(PTX) -code=$(subst $() ,,$(ARCHS:%=sm_%$(comma)))$(PTX)
# CUDA's runtime is linked in. It loads the driver, which a wholly static program could not do.
LINK_FLAGS := --cudart=static --no-device-link --forward-unknown-to-host-compiler \
    $(if $(STATIC),-static-libstdc++ -static-libgcc)
LINKER := $(NVCC)
VERSIONS := $(CC) --version && $(NVCC) --version
endif

OBJECTS := $(patsubst %.c.o,%.o,$(SOURCES:%=objects/%.o))

train: $(OBJECTS)
	$(LINKER) $(LINK_FLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

objects/%.cu.o: %.cu objects/toolchain
	@mkdir -p $(@D)
	$(CUDA_COMPILER) $(KERNEL_FLAGS) -MMD -MP -c -o $@ $<

objects/%.ptx: %.cu objects/toolchain
	@mkdir -p $(@D)
	$(CUDA_COMPILER) -arch=$(PTX) -ptx -o $@ $<

# The PTX, then what ptxas says of each kernel: for `gradcc inspect --asm`.
objects/%.ptx.txt: objects/%.ptx
	$(NVCC) -arch=sm_$(firstword $(ARCHS)) -cubin -Xptxas -v -o objects/$*.cubin $< 2> $@.log \
	    || { cat $@.log >&2; false; }
	cat $< $@.log > $@

objects/%.cpp.o: %.cpp objects/toolchain
	@mkdir -p $(@D)
	$(CUDA_COMPILER) -MMD -MP -c -o $@ $<

objects/%.o: %.c objects/toolchain
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(PLAIN_FLAGS) $(if $(filter $(BULK),$<),$(BULK_FLAGS)) \
	    $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

SETTING_NAMES := CUDA_COMPILER KERNEL_FLAGS CPLUS_INCLUDE_PATH NVCC_CCBIN \
    NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS

