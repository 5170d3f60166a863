# For `mpirun -n 4 ./train`. MPI's flags come from its wrapper; `make MPICC=...` names another.
MPICC ?= mpicc
MPI_COMMAND := $(shell $(MPICC) -show 2>/dev/null)
ifeq ($(MPI_COMMAND),)
$(error cannot run $(MPICC))
endif
override CPPFLAGS += $(patsubst -I%,-isystem %,$(filter -I%,$(MPI_COMMAND)))
override LDLIBS += $(filter -L% -l% -Wl%,$(MPI_COMMAND)) $(if $(ARCHS),$(if $(SIM),,-lnccl))

