#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check on the topologies of real machines, where ../shared has them.
load helpers

@test "the lines that slurmd -C gives the even real machines are clean" {
	needs_machines
	for entry in corona:2:24:2:4 genoa:2:96:2:0 lassen:2:20:4:4 quartz:2:18:1:0 r740-snc:2:20:2:0 tioga:1:64:2:8 knl-snc4:1:68:4:0; do
		IFS=: read -r name sockets cores threads gpus <<<"$entry"
		topology=$machines/$name.xml
		site "Sockets=$sockets CoresPerSocket=$cores ThreadsPerCore=$threads Gres=gpu:$gpus" AutoDetect=nvml
		clean
	done
}

@test "Cores of a socket that has no GPU" {
	needs_machines
	topology=$machines/uv2000.xml
	site 'Sockets=8 CoresPerSocket=8 Gres=gpu:2' $'Name=gpu File=/dev/nvidia0 Cores=0-7\nName=gpu File=/dev/nvidia1 Cores=56-63'
	finds wrong-cores gres.conf:1
	says 'A guess is Cores=32-39'
}

@test "the lines that map prints for each real machine are clean in each release" {
	needs_machines
	for entry in corona:16:3:2:4:l3cache_as_socket corona:8:6:2:4:numa_node_as_socket tioga:8:8:2:8:l3cache_as_socket \
		tioga:1:64:2:8: g4dn:2:24:2:8: sl390:2:6:2:3: minsky:2:10:8:4:; do
		IFS=: read -r name sockets cores threads gpus parameter <<<"$entry"
		topology=$machines/$name.xml
		for release in 22.05 24.11 25.11; do
			site "Sockets=$sockets CoresPerSocket=$cores ThreadsPerCore=$threads Gres=gpu:a:$gpus"
			echo "SlurmdParameters=\"$parameter\"" >>slurm.conf
			on_node map --gres >lines
			mv lines gres.conf
			clean
		done
	done
}
