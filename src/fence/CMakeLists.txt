add_folder(pinfold_fence cpusets.cpp device_filter.cpp fence.cpp masks.cpp memory.cpp misbinding.cpp
           USES pinfold_model)
