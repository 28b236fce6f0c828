add_subdirectory(fuzz)
add_subdirectory(tools)
add_subdirectory(unit)

# `lit build/test` runs the .mlir and .test files; see docs/testing.md.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
