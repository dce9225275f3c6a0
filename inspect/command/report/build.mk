# The report's page: its files joined into one, whose policy names the style and the script by hash.

PAGE := inspect/command/report/page
PAGE_BUILD := $(BUILD)/host/$(PAGE)
PAGE_SCRIPTS := $(patsubst %,$(PAGE)/%.js,dom format stacks cause waits memory lanes timeline account flame tables main)

# The hash is of all that is between the tags, which begins with the newline after the first.
page_hash = $$({ echo; cat $1; } | sha256sum | sed 's/ .*//; s/../\\\\x&/g' | xargs printf | base64)

$(PAGE_BUILD).js: $(PAGE_SCRIPTS) inspect/command/report/build.mk
	mkdir -p $(@D)
	{ echo '"use strict";'; cat $(PAGE_SCRIPTS); } >$@

$(PAGE_BUILD).html: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_BUILD).js
	$(call say,GEN)
	sed -e "s|@STYLE_HASH@|$(call page_hash,$(PAGE)/page.css)|" -e '/^<style>$$/r $(PAGE)/page.css' \
		-e "s|@SCRIPT_HASH@|$(call page_hash,$(PAGE_BUILD).js)|" -e '/^<script>$$/r $(PAGE_BUILD).js' $< >$@

$(PAGE_BUILD).o: $(PAGE_BUILD).html
$(PAGE_BUILD).o: INCLUDES := -Wa,-I$(dir $(PAGE_BUILD))
