# For `mpirun -n 4 ./train`. MPI's flags come from its wrapper; `make MPICC=...` names another.
MPICC ?= mpicc
MPI_COMMAND := $(shell $(MPICC) -show 2>/dev/null)
ifeq ($(MPI_COMMAND),)
$(error cannot run $(MPICC))
endif
MPI_INCLUDES := $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_COMMAND)))
objects/mpi/%.o: override CPPFLAGS += $(MPI_INCLUDES)
objects/mpi/%.o: CUDA_COMPILER += $(MPI_INCLUDES)
override LDLIBS += $(filter -L% -l% -Wl%,$(MPI_COMMAND)) $(if $(ARCHS),$(if $(SIM),,-lnccl))

