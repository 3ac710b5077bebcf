add_folder(pinfold_coremap core_map.cpp keeper.cpp ledger.cpp
           USES pinfold_model)
