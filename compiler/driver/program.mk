# Builds the training program, `train`. Written by gradcc, which is not needed to use it.
#
#   make -j                       with clang, or gcc if there is no clang
#   make CC=gcc                   with another compiler, or a cross-compiler
#   make CFLAGS=... LDFLAGS=...   adds to the flags below
#   make STATIC=1                 needs no shared libraries; uses gcc, whose OpenMP can link so
#   make PARTS="png csv"          with only these of the readers jpeg, png, zip and csv
#
# It needs OpenMP, zlib and Jansson (on Debian: libomp-dev, zlib1g-dev, libjansson-dev). The readers
# use libjpeg-dev, libpng-dev, libzip-dev, libcsv-dev and libunistring-dev.

TARGET_FLAGS := @TARGET_FLAGS@
STATIC := @STATIC@

# The slowest to compile come first.
KERNELS :=@KERNELS@
MODEL := model.c
RUNTIME :=@RUNTIME@

ifeq ($(origin CC),default)
CC := $(if $(STATIC),gcc,$(if $(shell command -v clang),clang,gcc))
endif

@PARTS@# No finite-math flags: NaN and infinity must propagate as they do in PyTorch.
COMMON_FLAGS := -std=c11 -ffp-contract=fast -fno-math-errno -Wall -Wextra -I.
KERNEL_FLAGS := -O2 $(TARGET_FLAGS) -fopenmp
# All else is plain code, so that an older CPU gets a message rather than an illegal instruction.
# It takes little of a run's time, and -O1 compiles sooner.
PLAIN_FLAGS := -O1 -fopenmp $(PART_FLAGS)
LINK_FLAGS := -fopenmp -pthread $(if $(STATIC),-static)
LIBRARIES := $(PARTS:%=-l%) -lz -ljansson -lm

OBJECTS := $(patsubst %.c,objects/%.o,$(KERNELS) $(RUNTIME) $(MODEL))

train: $(OBJECTS)
	$(CC) $(LINK_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

objects/%.o: %.c objects/toolchain
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(if $(filter $<,$(KERNELS)),$(KERNEL_FLAGS),$(PLAIN_FLAGS)) \
	    $(if $(filter $(BULK),$<),$(BULK_FLAGS)) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

VERSIONS := $(CC) --version
SETTING_NAMES := KERNEL_FLAGS

