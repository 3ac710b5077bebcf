add_folder(pinfold_rules catalog.cpp config_rules.cpp geometry_rules.cpp gres_rules.cpp USES pinfold_model)
