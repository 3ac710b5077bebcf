add_folder(pinfold_place cells.cpp core_choice.cpp gpu_shares.cpp gpu_variables.cpp layout.cpp nics.cpp own_cores.cpp
           pairing.cpp placement.cpp promises.cpp ranks.cpp task_settings.cpp transport.cpp variables.cpp visible_gpus.cpp
           worker_cores.cpp workers.cpp
           USES pinfold_coremap pinfold_fence)
