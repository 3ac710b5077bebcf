add_folder(pinfold_history forecast.cpp job_runs.cpp node_hardware.cpp record_reader.cpp summary.cpp
           USES pinfold_fleet pinfold_place pinfold_record)
# A site may have millions of records.
target_compile_options(pinfold_history PRIVATE $<$<CONFIG:Release>:-O2>)
