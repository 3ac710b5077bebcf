add_folder(pinfold_base files.cpp format.cpp ids.cpp text.cpp
           USES PkgConfig::hwloc)
target_include_directories(pinfold_base PUBLIC ${PROJECT_SOURCE_DIR}/include)
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(pinfold_base SYSTEM PUBLIC ${fmt_headers})
# The fixed separator keeps std::locale, and its start-up work, out of slurmstepd.
set_source_files_properties(format.cpp PROPERTIES COMPILE_DEFINITIONS "FMT_HEADER_ONLY;FMT_STATIC_THOUSANDS_SEPARATOR=','")
