nn_add_program(nn-opt nn-opt.cpp USES NNCompiler)
nn_link_mlir(nn-opt MLIROptLib)
