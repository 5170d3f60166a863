# Builds lib@NAME@.a and lib@NAME@.so, for include/@NAME@.h. Written by gradcc, which is not needed
# to use it. They need only libc and libm.
#
#   make -j                       with clang, or gcc if there is no clang
#   make CC=gcc CFLAGS=...        with another compiler, or a cross-compiler, and more flags
#   make OPENMP=1                 runs on several threads; link with -fopenmp
#   make FILES=1                  adds @NAME@_save and @NAME@_load; link with -ljansson -lz

KERNELS :=@KERNELS@
PLAIN :=@PLAIN@
FILE_SOURCES :=@FILE_SOURCES@

ifeq ($(origin CC),default)
CC := $(if $(shell command -v clang),clang,gcc)
endif
is_on = $(filter-out 0,$($1))

# No finite-math flags: NaN and infinity must propagate as they do in PyTorch.
COMMON_FLAGS := -std=c11 -O2 -fPIC -ffp-contract=fast -fno-math-errno -Wall -Wextra -I. \
    -DGC_WITHOUT_ZIP $(if $(call is_on,OPENMP),-fopenmp)
# The rest is plain code, so that an older CPU gets a status rather than an illegal instruction.
KERNEL_FLAGS := @TARGET_FLAGS@
LIBRARIES := $(if $(call is_on,FILES),-ljansson -lz) -lm

OBJECTS := $(patsubst %.c,objects/%.o,$(KERNELS) $(PLAIN) $(if $(call is_on,FILES),$(FILE_SOURCES)))

all: lib@NAME@.a lib@NAME@.so

lib@NAME@.a: $(OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^

lib@NAME@.so: $(OBJECTS)
	$(CC) -shared $(COMMON_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(LDLIBS)

objects/%.o: %.c objects/toolchain
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(if $(filter $<,$(KERNELS)),$(KERNEL_FLAGS)) $(CPPFLAGS) $(CFLAGS) \
	    -MMD -MP -c -o $@ $<

clean: clean-libraries
clean-libraries:
	rm -f lib@NAME@.a lib@NAME@.so
.PHONY: all clean-libraries

VERSIONS := $(CC) --version
SETTING_NAMES := KERNEL_FLAGS

