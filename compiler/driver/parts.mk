# The readers of these formats are built if the linker finds their libraries. A program without
# one says so when it is given such a file. Without unistring, a table's words are compared byte
# by byte.
ALL_PARTS := jpeg png zip csv unistring
LIBRARY_FOLDERS := $(patsubst -L%,%,$(filter -L%,$(LDFLAGS))) $(subst :, ,$(LIBRARY_PATH) \
    $(shell $(CC) $(CFLAGS) $(LDFLAGS) -print-search-dirs 2>/dev/null | sed -n 's/^libraries: =//p'))
has_library = $(wildcard $(LIBRARY_FOLDERS:%=%/lib$1.$(if $(STATIC),a,so)))
PARTS := $(foreach part,$(ALL_PARTS),$(if $(call has_library,$(part)),$(part)))
PART_FLAGS := $(patsubst %,-DGC_WITHOUT_%,\
    $(subst jpeg,JPEG,$(subst png,PNG,$(subst zip,ZIP,$(subst csv,CSV,\
    $(subst unistring,UNISTRING,$(filter-out $(PARTS),$(ALL_PARTS))))))))

# The loops over pixels and cells, which must round as Pillow's do.
BULK := runtime/data/pixels/% runtime/data/tables/%
BULK_FLAGS := -O2 -ftree-vectorize -ffp-contract=off

