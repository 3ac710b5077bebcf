add_folder(pinfold_verbs audit.cpp capture.cpp check.cpp check_fleet.cpp explain.cpp finding_output.cpp map.cpp
           metrics.cpp plan.cpp plan_drawing.cpp report.cpp report_text.cpp run.cpp status.cpp
           USES pinfold_history pinfold_monitor pinfold_run)

add_executable(pinfold main.cpp)
target_link_libraries(pinfold PRIVATE pinfold_verbs CLI11::CLI11)
target_link_options(pinfold PRIVATE -pie)
set_target_properties(pinfold PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
