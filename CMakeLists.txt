cmake_minimum_required(VERSION 3.20)

# The version is set in the spec file, as rpmbuild reads that before it unpacks any other.
file(STRINGS etc/packaging/pinfold.spec version_line REGEX "^Version:")
string(REGEX MATCH "[0-9.]+" release "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS etc/packaging/pinfold.spec)
project(pinfold VERSION ${release} LANGUAGES C CXX
        DESCRIPTION "CPU, memory and device fences for Slurm jobs, in place of task/cgroup")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR "pinfold needs GCC 11 or later, and this is ${CMAKE_CXX_COMPILER_VERSION}. Enable a "
                      "gcc-toolset, or set CC and CXX, and start again with an empty build folder.")
endif()

set(SLURM_SOURCE "" CACHE PATH "The source tree of the installed Slurm, which the task plugin needs")
option(PINFOLD_WERROR "Treat compiler warnings as errors" OFF)
option(PINFOLD_SANITIZE "Build with ASan and UBSan" OFF)
option(BUILD_TESTING "Build the tests that ctest runs" OFF)
option(PINFOLD_UNITY "Compile several files at a time, which is quicker from cold" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
  set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wformat=2 -Wshadow $<$<BOOL:${PINFOLD_WERROR}>:-Werror>
                    -fstack-protector-strong -fstack-clash-protection -fno-plt -ffunction-sections -fdata-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
endif()
add_compile_definitions(_GNU_SOURCE _GLIBCXX_ASSERTIONS PINFOLD_VERSION="${PROJECT_VERSION}")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections)
if(PINFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  # As one option, or CMake would drop a target's own -U_FORTIFY_SOURCE as a repeat.
  add_compile_options("SHELL:-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
endif()

include(src/cmake/Slurm.cmake)
include(GNUInstallDirs)
add_subdirectory(src)
include(src/cmake/Install.cmake)
include(src/cmake/Packages.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
