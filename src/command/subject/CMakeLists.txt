add_folder(pinfold_subject capture_facts.cpp capture_format.cpp gres_lines.cpp subject.cpp topology_source.cpp
           USES pinfold_live nlohmann_json::nlohmann_json)
target_compile_definitions(pinfold_subject PRIVATE SLURM_PREFIX="${SLURM_PREFIX}")
