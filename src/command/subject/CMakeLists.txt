add_folder(pinfold_subject capture_facts.cpp capture_format.cpp dynamic_node.cpp gres_lines.cpp
           guessed_locations.cpp subject.cpp topology_source.cpp
           USES pinfold_live nlohmann_json::nlohmann_json)
target_compile_definitions(pinfold_subject PRIVATE SLURM_PREFIX="${SLURM_PREFIX}")
