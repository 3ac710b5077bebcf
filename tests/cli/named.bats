#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check and map use what a topology names: models, device files and partitions.
load helpers

# gpus VENDOR:MODEL OS_DEVICES...: a machine with a GPU on each of two sockets, and those devices below each.
gpus() {
	local at devices name each=("${@:2}")
	machine "$interleaved" Package 0 1
	for at in 1 2; do
		devices=''
		for name in ${each[at - 1]}; do
			devices+="<object type=\"OSDev\" name=\"$name\" osdev_type=\"1\"><info name=\"GPUModel\" value=\"${model:-}\"/></object>"
		done
		sed -i "/0000:0$at:00.0/s|10de:20b0\\(.*\\)/>|$1\\1>$devices</object>|" machine.xml
	done
}

files() { on_node map --gres | grep -oP '^NodeName.* File=/dev/dri/renderD\K\d+' | xargs; }

@test "the models of GPUs, against the types of Gres=" {
	model='Tesla T4' gpus 10de:1eb8 nvml0 nvml1
	for type in t4 TESLA_T4; do
		site "$full Gres=gpu:$type:2" AutoDetect=nvml
		on_node check --json | jq -e '.findings == [] and (.not_checked | any(test("types")) | not)'
	done
	site "$full Gres=gpu:a100:2" AutoDetect=nvml
	finds error:gres-count slurm.conf:8
	says 'tesla_t4$'
	site "$full Gres=gpu:t4:1" AutoDetect=nvml
	finds gpu-unlisted slurm.conf:8
}

@test "render nodes that are not in the order of the bus" {
	gpus 1002:7408 'card2 renderD129' 'card1 renderD128'
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/dri/renderD128 Cores=0-1'$'\nName=gpu File=/dev/dri/renderD129 Cores=2-3'
	equal "$(codes_of on_node check)" 'wrong-cores wrong-cores'
	equal "$(jq -r '.findings[].corrected_lines[]' result | xargs)" 'Name=gpu File=/dev/dri/renderD128 Cores=2-3 Name=gpu File=/dev/dri/renderD129 Cores=0-1'
	[[ $(<result) != *guess* && $(on_node map --gres) != *guess* ]]
}

@test "an MI300 has eight render nodes, and a GPU for each partition" {
	gpus 1002:74a0 rsmi0 rsmi1
	site "$full Gres=gpu:2"
	equal "$(files)" '128 136'
	echo 'Name=gpu File=/dev/dri/renderD[128-129]' >gres.conf
	finds gpu-unlisted gres.conf:2
	echo 'Name=gpu File=/dev/dri/renderD[128,136]' >gres.conf
	clean
	site "$full Gres=gpu:6" AutoDetect=rsmi
	finds error:gpu-missing slurm.conf:8

	gpus 1002:74a0 'rsmi0 rsmi1 rsmi2' 'rsmi3 rsmi4 rsmi5'
	advises ''
	site "$full Gres=gpu:6"
	equal "$(files)" '128 129 130 136 137 138'
	on_node map --gres >lines
	mv lines gres.conf
	advises ''
}

@test "each partition is a GPU to check, map and plan" {
	gpus 1002:74a0 'rsmi0 rsmi1' 'rsmi2 rsmi3'
	site "$full Gres=gpu:2" AutoDetect=rsmi
	finds gpu-unlisted slurm.conf:8
	site "$full Gres=gpu:4" AutoDetect=rsmi
	advises ''
	equal "$(on_node map --json | jq -r '.devices[].cores' | xargs)" '0-1 0-1 2-3 2-3'
	equal "$(on_node plan -n4 --pinfold=cpu,gpu --json | jq -r '.tasks[] | .cores + ":" + .environment.ROCR_VISIBLE_DEVICES' | xargs)" \
		'0:0 1:1 2:2 3:3'
}

@test "lines for AMD's GPUs set only AMD's variable" {
	gpus 1002:7408 rsmi0 rsmi1
	for lines in '' 'Name=gpu File=/dev/dri/renderD128' 'Name=gpu File=/dev/dri/renderD[128-129] Cores=0-1'; do
		site "$full Gres=gpu:2" "$lines"
		on_node map --gres >lines
		equal "$(grep -v '^#' lines | grep -o 'Flags=[a-z_,]*' | xargs)" 'Flags=amd_gpu_env Flags=amd_gpu_env'
		mv lines gres.conf
		clean
	done
	site "$full Gres=gpu:2" 'Name=gpu File=/dev/dri/renderD128 Flags=no_gpu_env'
	equal "$(on_node map --gres | grep -c Flags=no_gpu_env)" 2
	machine "$interleaved" Package 0 1
	site "$full Gres=gpu:2"
	[[ $(on_node map --gres) != *Flags* ]]
}
