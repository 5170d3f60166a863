# Names the compilers and the flags. It changes only when they do, and then all is rebuilt.
export SETTINGS := $(foreach name,$(SETTING_NAMES) CC COMMON_FLAGS PLAIN_FLAGS LINK_FLAGS \
    BULK_FLAGS LIBRARIES CPPFLAGS CFLAGS LDFLAGS LDLIBS CPATH C_INCLUDE_PATH LIBRARY_PATH \
    LD_RUN_PATH,$(name)=$($(name)))
objects/toolchain: always
	@mkdir -p $(@D)
	@{ $(VERSIONS); } > $@.new
	@printf '%s\n' "$$SETTINGS" >> $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

objects/runtime/program/page.o: $(wildcard runtime/pages/*)

clean:
	rm -rf objects train

.PHONY: always clean
.SUFFIXES:
.DELETE_ON_ERROR:
-include $(OBJECTS:.o=.d)
