# Build with `rpmbuild -ta pinfold.tar.gz`, with slurm-devel installed and the tarball that it was built from
# in the same folder. `--without task_plugin` needs no such tarball, and makes only pinfold-spank and pinfold-command.
#
# --define '...'            When
# _prefix DIR               Slurm's own packages were built with it
# slurm_source FILE         Slurm's tarball is not slurm-X.Y.Z.tar.bz2
# slurm_plugin_dir DIR      PluginDir is not Slurm's default
# cmake_options OPTIONS     For anything else that CMake takes

%global slurm_version %(rpm -q --whatprovides slurm-devel --qf '%%{VERSION}\\n' | grep -xE -m 1 '[0-9.]+' || echo 0)
%global slurm_series %(echo %{slurm_version} | cut -d . -f 1,2)

# A later Slurm gets no task plugin, and so no package but pinfold-spank and pinfold-command.
%global last_ported_series 26.05
%global has_task_plugin %({ echo %{slurm_series}; echo %{last_ported_series}; } | sort -CV && echo 1 || echo 0)
%{?_without_task_plugin: %global has_task_plugin 0}

%{!?slurm_source: %global slurm_source slurm-%{slurm_version}.tar.bz2}
%{!?slurm_plugin_dir: %global slurm_plugin_dir %{_libdir}/slurm}

# The build sets its own optimisation and hardening, and makes no debug information.
%global debug_package %{nil}
%undefine _auto_set_build_flags

Name:           pinfold
Version:        0.3.0
Release:        slurm%{slurm_version}%{?dist}
Summary:        CPU, memory and device fences for Slurm jobs, in place of task/cgroup
License:        GPL-2.0-or-later
Source0:        pinfold.tar.gz
%if %{has_task_plugin}
Source1:        %{slurm_source}
%endif

BuildRequires:  cmake >= 3.20, make, pkgconfig, slurm-devel, hwloc-devel >= 2.2, fmt-devel, cli11-devel
%if 0%{?suse_version}
BuildRequires:  libelf-devel, nlohmann_json-devel
%else
BuildRequires:  elfutils-libelf-devel, json-devel
%endif
# On RHEL 8 the gcc-toolset brings its own.
%if 0%{?rhel} >= 9 || 0%{?fedora}
BuildRequires:  gcc-c++, libstdc++-static
%endif

# A task plugin loads only into the x.y.z that it was built for. slurm-node is SUSE's name.
Requires:       (slurm-slurmd = %{slurm_version} or slurm-node = %{slurm_version})
Conflicts:      pinfold-spank, pinfold-command

%description
The task plugin, the SPANK plugin and the pinfold command.

%package spank
Summary:        pinfold's SPANK plugin alone
Requires:       slurm >= %{slurm_series}, slurm < %{slurm_series}.999

%description spank
The SPANK plugin alone, for submit hosts and for nodes that keep task/cgroup.

%package command
Summary:        The pinfold command alone

%description command
The command alone, for login nodes and for checking a config before it is rolled out.

%prep
%setup -q -n pinfold
%if %{has_task_plugin}
mkdir slurm
tar -xf %{SOURCE1} -C slurm --strip-components=1
%endif

%build
cmake -S . -B build -DSLURM_SOURCE="$(test ! -d slurm || echo "$PWD/slurm")" -DCMAKE_INSTALL_PREFIX=%{_prefix} \
    -DSLURM_PLUGIN_DIR=%{slurm_plugin_dir} %{?cmake_options}
cmake --build build %{?_smp_mflags}

%install
# The command finds a libslurm outside the system's folders by its run path.
export QA_RPATHS=0x0002
components='spank command'
%if %{has_task_plugin}
components="node $components"
%endif
for component in $components; do
    DESTDIR=%{buildroot} cmake --install build --component $component
    # rpm may compress the man pages.
    sed '/\/man[0-9]\//s/$/*/' build/install_manifest_$component.txt >$component.files
done

%if %{has_task_plugin}
%preun -f etc/packaging/prerm

%files -f node.files
%dir %{_datadir}/pinfold
%dir %{_datadir}/pinfold/examples
%endif

%files spank -f spank.files
%dir %{_datadir}/pinfold

%files command -f command.files
%dir %{_datadir}/pinfold-command
