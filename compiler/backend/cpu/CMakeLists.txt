find_program(LLVM_CONFIG REQUIRED
  NAMES llvm-config llvm-config-20 llvm-config-19 llvm-config-18 llvm-config-17 llvm-config-16
        llvm-config-15 llvm-config-14)

function(llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${LLVM_CONFIG} ${ARGN} failed; is LLVM's development package installed?")
  endif()
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${variable} ${output} PARENT_SCOPE)
endfunction()

# Loading the shared libLLVM would take longer than all the rest of `gradcc check`.
set(GRADCC_LLVM_LINK static CACHE STRING "How LLVM is linked: static or shared")
llvm_config(llvm_include --includedir)
llvm_config(llvm_libraries --link-${GRADCC_LLVM_LINK} --libfiles target)
llvm_config(llvm_system_libraries --link-${GRADCC_LLVM_LINK} --system-libs)

gradcc_library(target SOURCES target.c
  LINKS gradcc_support ${llvm_libraries} ${llvm_system_libraries} stdc++)
target_include_directories(gradcc_target SYSTEM PRIVATE ${llvm_include})
target_link_options(gradcc_target INTERFACE LINKER:--gc-sections,--as-needed)
