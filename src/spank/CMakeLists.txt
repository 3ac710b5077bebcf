add_plugin(spank_pinfold spank_plugin.map job_gres.c spank_plugin.c ../shim/gres_flag.c)
target_link_libraries(spank_pinfold PRIVATE ${CMAKE_DL_LIBS})
