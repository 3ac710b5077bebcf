add_plugin(spank_pinfold spank_plugin.map spank_plugin.c ../shim/gres_flag.c)
