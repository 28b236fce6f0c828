nn_add_unit_test(CacheTest CacheTest.cpp USES NNCompiler NNProblem)
target_link_options(CacheTest PRIVATE -Wl,--wrap=write)
