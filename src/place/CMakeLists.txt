add_folder(pinfold_place cells.cpp gpu_shares.cpp layout.cpp ledger.cpp nics.cpp pairing.cpp placement.cpp
           task_settings.cpp transport.cpp
           USES pinfold_fence)
