nn_add_program(nn-gen nn-gen.cpp USES NNToolsCommon)
