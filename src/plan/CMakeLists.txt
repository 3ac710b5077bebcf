add_folder(pinfold_plan cpus.cpp device_filter.cpp masks.cpp memory.cpp misbinding.cpp pairing.cpp transport.cpp
           USES pinfold_model)
