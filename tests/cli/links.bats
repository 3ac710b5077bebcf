#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: Links= of gres.conf.
load helpers
load gpus

@test "Links that are too long, wherever slurmctld reads them" {
	local long='Name=gpu File=/dev/nvidia0 Links=-1,0,0'
	site "$full Gres=gpu:2" "$long"$'\nName=gpu File=/dev/nvidia1'
	clean
	sed -i '2s/$/ Cores=0-1/' gres.conf
	finds error:bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0'
	site "$full Gres=gpu:1,shard:2" "$long"
	set_key slurm.conf GresTypes=gpu,shard
	clean
	release=24.11
	finds error:bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0'
}

@test "Links that are too long, where Gres= has a type" {
	site "$full Gres=gpu:t4:1" 'Name=gpu Type=t4 File=/dev/nvidia0 Links=-1,0'
	finds error:bad-links gres.conf:1 'Name=gpu Type=t4 File=/dev/nvidia0'
	site "$full Gres=gpu:1" 'Name=gpu Type=t4 File=/dev/nvidia0 Links=-1,0'
	clean
}

@test "Links whose -1 marks a GPU of another socket" {
	two_sockets
	site "$full Gres=gpu:4" "$right Links=0,0,-1,0"
	clean
	site "$full Gres=gpu:4" "$right Links=-1,0,0,0"
	release=24.11 clean
	finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia[2-3] Cores=2-3'
	site "$full Gres=gpu:4" "${right/\[2-3\]/2} Links=-1,0,0,0"$'\nName=gpu File=/dev/nvidia3 Cores=2-3'
	finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia2 Cores=2-3'
}

@test "Links whose -1 marks another GPU of the same socket" {
	two_sockets
	site "$full Gres=gpu:4" "${right/\[2-3\]/2}"$'\nName=gpu File=/dev/nvidia3 Cores=2-3 Links=0,0,-1,0'
	clean
	site "$full Gres=gpu:t4:4" $'Name=gpu Type=t4 File=/dev/nvidia[0-1]\nName=gpu Type=t4 File=/dev/nvidia[2-3] Links=-1,0,0,0'
	clean
	for release in 22.05 24.11; do
		site "$full Gres=gpu:4" "$right Links=0,0,0,-1"
		finds error:bad-links gres.conf:2 'Name=gpu File=/dev/nvidia[2-3] Cores=2-3'
		says 'GPU 2 has its -1 for GPU 3'
	done
}
