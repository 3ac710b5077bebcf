add_plugin(spank_pinfold spank_plugin.map spank_plugin.c ../shim/gres_flag.c)
target_link_libraries(spank_pinfold PRIVATE ${CMAKE_DL_LIBS})
