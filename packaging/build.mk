# Installing, and the Debian package. DESTDIR and PREFIX work as usual.

ifneq ($(word 2,$(PREFIX)),)
$(error PREFIX cannot have a space, since make and pkg-config's users would split it there)
endif

ROOTED = $(DESTDIR)$(PREFIX)
# The folder under PREFIX in which this machine's Python looks, if there is one.
PYTHON_DIR ?= $(firstword $(filter $(PREFIX)/lib/%,$(shell \
	$(PYTHON) -c 'import site; print(*site.getsitepackages(), site.getusersitepackages())' 2>/dev/null)) \
	$(PREFIX)/lib/python3/dist-packages)

.PHONY: install-host install-kernel-source install-docs deb
install: install-host install-kernel-source install-docs

install-host: all
	install -D -m 755 -t '$(ROOTED)/bin' $(BUILD)/ktinspect
	install -D -m 644 -t '$(ROOTED)/lib' $(BUILD)/$(LIBRARY)
	ln -sf $(LIBRARY) '$(ROOTED)/lib/libktinspect.so'
	install -D -m 644 -t '$(ROOTED)/include' inspect/include/ktinspect.h
	install -D -m 644 -t '$(ROOTED)/share/ktinspect/macros' $(wildcard macros/*.py)
	for script in $(wildcard macros/*.d); do install -m 755 -t '$(ROOTED)/share/ktinspect/macros' $$script || exit; done
	install -D -m 644 -t '$(DESTDIR)$(PYTHON_DIR)' macros/ktinspect.py
	install -D -m 644 packaging/completion.bash '$(ROOTED)/share/bash-completion/completions/ktinspect'
	install -d '$(ROOTED)/lib/pkgconfig'
	umask 022 && for name in ktinspect kt-kernel; do \
		sed 's|@PREFIX@|$(abspath $(PREFIX))|; s|@VERSION@|$(VERSION)|' packaging/$$name.pc.in \
			>'$(ROOTED)/lib/pkgconfig/'$$name.pc || exit; \
	done

# Each kernel compiles libkt with its own flags.
install-kernel-source:
	install -d '$(ROOTED)/src/kt'
	umask 022 && cp -R --no-preserve=mode remote stub panic examples libkt.mk CMakeLists.txt LICENSE '$(ROOTED)/src/kt'
	rm '$(ROOTED)/src/kt/examples/kernel/run' # It needs the checkout.
	install -D -m 755 -t '$(ROOTED)/src/kt/tools' tools/place-sleds

install-docs:
	install -D -m 644 -t '$(ROOTED)/share/man/man1' docs/ktinspect.1
	install -D -m 644 -t '$(ROOTED)/share/man/man3' docs/libktinspect.3
	install -D -m 644 -t '$(ROOTED)/share/doc/ktinspect' README.md
	install -D -m 644 -t '$(ROOTED)/share/doc/ktinspect/docs' $(wildcard docs/*.md docs/*.png)
	install -m 644 LICENSE '$(ROOTED)/share/doc/ktinspect/copyright'

deb:
	tools/packages build deb
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) install DESTDIR=$(BUILD)/deb/debian/ktinspect PREFIX=/usr PYTHON_DIR=/usr/lib/python3/dist-packages
	packaging/make-deb $(BUILD)/deb $(VERSION) $(BUILD)
