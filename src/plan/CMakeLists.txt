add_folder(pinfold_plan cpusets.cpp device_filter.cpp masks.cpp memory.cpp misbinding.cpp pairing.cpp plan_step.cpp report.cpp transport.cpp
           USES pinfold_model)
