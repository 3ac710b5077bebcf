# Each folder of src is one target, and sees only its own headers and those of the targets that it uses.

# Lets a target, and those that use it, write #include "FOLDER/name.h" for the current folder alone.
function(expose_headers target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  set(view ${PROJECT_BINARY_DIR}/headers/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${view})
endfunction()

# add_folder(TARGET SOURCE... USES TARGET...)
function(add_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" USES)
  add_library(${target} STATIC ${folder_UNPARSED_ARGUMENTS})
  expose_headers(${target})
  target_link_libraries(${target} PUBLIC ${folder_USES})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PINFOLD_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# add_plugin(NAME EXPORTS SOURCE...): a file that Slurm loads, which shows only the symbols in EXPORTS.
function(add_plugin name exports)
  add_library(${name} MODULE ${ARGN})
  set_target_properties(${name} PROPERTIES PREFIX "" LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${exports}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(${name} SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
  target_compile_options(${name} PRIVATE -Wno-unused-parameter)
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${exports})
endfunction()
