# What is installed, in three components. `node` has everything, and is what `cmake --install` gives.
# `spank` and `command` repeat parts of it, for machines without the task plugin.

set(shared_dir ${CMAKE_INSTALL_DATADIR}/pinfold)

find_program(GO_MD2MAN go-md2man)
if(GO_MD2MAN)
  foreach(page pinfold.1 pinfold.8)
    add_custom_command(OUTPUT ${page} DEPENDS docs/${page}.md
                       COMMAND ${GO_MD2MAN} -in ${PROJECT_SOURCE_DIR}/docs/${page}.md -out ${page})
  endforeach()
  add_custom_target(man ALL DEPENDS pinfold.1 pinfold.8)
else()
  message(WARNING "Leaving out the man pages, which need go-md2man.")
endif()

# These functions pass their last arguments on to install().
function(install_man_page section)
  if(GO_MD2MAN)
    install(FILES ${PROJECT_BINARY_DIR}/pinfold.${section} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} ${ARGN})
  endif()
endfunction()

# Installs etc/FILE.in with the full path of PLACE in VARIABLE. Only the install's own prefix settles that path.
function(install_with_path file destination variable place)
  cmake_path(GET file FILENAME name)
  install(CODE "set(${variable} \"${place}\")
    cmake_path(ABSOLUTE_PATH ${variable} BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    configure_file(\"${PROJECT_SOURCE_DIR}/etc/${file}.in\" \"${PROJECT_BINARY_DIR}/${name}\" @ONLY)" ${ARGN})
  install(FILES ${PROJECT_BINARY_DIR}/${name} DESTINATION ${destination} ${ARGN})
endfunction()

function(install_spank_plugin)
  install(TARGETS spank_pinfold spank_pinfold_slurmd spank_pinfold_stepd
          LIBRARY DESTINATION ${SLURM_PLUGIN_DIR} ${ARGN})
  install_with_path(pinfold.conf ${shared_dir} PLUGIN_DIR ${SLURM_PLUGIN_DIR} ${ARGN})
  install(FILES LICENSE DESTINATION ${shared_dir} ${ARGN})
endfunction()

function(install_command)
  install(TARGETS pinfold RUNTIME ${ARGN})
  install(FILES etc/pinfold.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME pinfold ${ARGN})
  install_man_page(1 ${ARGN})
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME node)
if(TARGET task_cgroup_pinfold)
  install(TARGETS task_cgroup_pinfold LIBRARY DESTINATION ${SLURM_PLUGIN_DIR})
endif()
install_spank_plugin()
install_command()
install_man_page(8)
install(PROGRAMS etc/healthcheck etc/node-health DESTINATION ${shared_dir})
install(FILES etc/pinfold.nhc etc/metrics/alerts.yml DESTINATION ${shared_dir})
install(FILES etc/slurm.conf etc/cgroup.conf etc/gres.conf DESTINATION ${shared_dir}/examples)
install_with_path(metrics/pinfold-metrics.service lib/systemd/system PINFOLD_COMMAND ${CMAKE_INSTALL_BINDIR}/pinfold)
install(FILES etc/metrics/pinfold-metrics.timer DESTINATION lib/systemd/system) # nothing enables it

install_spank_plugin(COMPONENT spank EXCLUDE_FROM_ALL)

install_command(COMPONENT command EXCLUDE_FROM_ALL)
install(FILES LICENSE DESTINATION ${shared_dir}-command COMPONENT command EXCLUDE_FROM_ALL)
