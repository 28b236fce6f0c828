# Installs the Miir library of one ABI, checks what it exports and needs, and
# builds and runs a C program against it.

function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

set(prefix ${WORK}/prefix)
file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${prefix} --component miir-v${ABI})

file(GLOB_RECURSE library ${prefix}/libmiir-v${ABI}.so)
run(${NM} --dynamic --defined-only ${library})
string(REGEX MATCHALL "[^\n]+" symbols "${output}")
list(LENGTH symbols count)
list(FILTER symbols EXCLUDE REGEX " T miir[A-Za-z]+$")
if(symbols OR NOT count EQUAL 12)
  message(FATAL_ERROR "expected the 12 Miir functions alone, but got:\n${output}")
endif()
run(${READELF} --dynamic ${library})
if(output MATCHES "NEEDED[^\n]*(LLVM|MLIR|lld)")
  message(FATAL_ERROR "the library is not self-contained:\n${output}")
endif()

run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/Consumer -B ${WORK}/build
  -G ${GENERATOR} -DCMAKE_C_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${prefix} -DABI=${ABI})
run(${CMAKE_COMMAND} --build ${WORK}/build)
run(${WORK}/build/consumer)
file(REMOVE_RECURSE ${WORK})
