add_folder(pinfold_model devices.cpp gres.cpp locality.cpp machine.cpp node_config.cpp topology.cpp
           USES pinfold_base)
