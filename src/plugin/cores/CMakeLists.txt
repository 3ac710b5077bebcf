add_folder(pinfold_cores census.cpp node_store.cpp
           USES pinfold_host pinfold_place)
