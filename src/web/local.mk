# What the gateway serves. It is gathered in web, where a gateway in the build tree finds it.
web_files = index.html dashboard.css dashboard.mjs console.mjs dom.mjs graph.mjs inspector.mjs log.mjs \
	map.mjs services.mjs timing.mjs msgpack.mjs worldd.mjs
web_copies = $(web_files:%=web/%)
nobase_worlds_DATA += $(web_copies)
EXTRA_DIST += $(web_files:%=src/web/%)
$(web_copies): web/%: src/web/%
	$(AM_V_at)$(MKDIR_P) $(@D) && rm -f $@ && cat $< >$@
