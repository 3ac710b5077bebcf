add_folder(pinfold_coremap core_map.cpp cores_in_use.cpp keeper.cpp ledger.cpp
           USES pinfold_model)
