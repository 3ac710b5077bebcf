add_folder(pinfold_rules config_rules.cpp geometry_rules.cpp gres_rules.cpp
           USES pinfold_model)
