add_folder(pinfold_cores node_store.cpp policy.cpp proposer.cpp
           USES pinfold_host pinfold_place)
