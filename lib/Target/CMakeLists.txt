nn_add_library(NNTarget BitMap.cpp Chip.cpp Instruction.cpp USES NNSupport)
