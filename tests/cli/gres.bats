#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2030,SC2031 # helpers.bash sets and reads the variables
# check: the counts, types and lines of GresTypes, Gres= and gres.conf, compared with each other and with the topology.
load helpers
load gpus

@test "GPUs that are left out, or that the machine does not have" {
	two_sockets
	site "$full Gres=gpu:3" 'Name=gpu File=/dev/nvidia[0-2]'
	finds error:gpu-unlisted gres.conf:2
	site "$full Gres=gpu:5" 'Name=gpu File=/dev/nvidia[0-4]'
	finds error:gpu-missing slurm.conf:8
	site "$full Gres=gpu:4" 'Name=gpu File=/dev/dri/card[0-3]'
	finds error:gpu-unlisted gres.conf:2
	says 'other files of the GPUs'
}

@test "the same under AutoDetect" {
	two_sockets
	site "$full Gres=gpu:4" AutoDetect=nvml
	clean
	site "$full Gres=gpu:3" AutoDetect=nvml
	finds gpu-unlisted slurm.conf:8
	site "$full Gres=gpu:5" AutoDetect=nvml
	finds error:gpu-missing slurm.conf:8
	site "$full Gres=gpu:a100_1g.5gb:7,gpu:a100:3 RealMemory=2000" AutoDetect=nvml
	advises gpus-partitioned
}

@test "a count that gres.conf does not have" {
	site "$full Gres=gpu:4" 'Name=gpu File=/dev/nvidia[0-2]'
	finds error:gres-count slurm.conf:8
	echo 'Name=gpu MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap12' >>gres.conf
	clean
	site "$full" 'NodeName=n1 Name=gpu File=/dev/nvidia[0-3]'
	finds error:gres-count slurm.conf:8
	site "$full Gres=gpu:4" 'Name=gpu Count=4'
	finds gres-count slurm.conf:8
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0 Cores=0-1 Links=-1,0'
	finds bad-links gres.conf:1 'Name=gpu File=/dev/nvidia0 Cores=0-1'
}

@test "a type that differs only in case" {
	site "$full Gres=gpu:a100:1,gpu:t4:1" $'Name=gpu Type=a100 File=/dev/nvidia0\nName=gpu Type=T4 File=/dev/nvidia1'
	finds error:gres-count gres.conf:2 'Name=gpu Type=t4 File=/dev/nvidia1'
}

@test "a misspelt name is only a warning where Slurm does without the line" {
	site "$full Gres=gpu:1,shard:8" $'Name=gpu File=/dev/nvidia0\nName=sard Count=8'
	set_key slurm.conf GresTypes=gpu,shard
	finds warning:grestypes-missing gres.conf:2 'Name=shard Count=8'
	sed -i s/shard/SHARD/ gres.conf
	finds error:grestypes-missing gres.conf:2 'Name=shard Count=8'
}

@test "no_consume is for a GRES without devices" {
	site "$full Gres=gpu:t4:no_consume:1,lustre:no_consume:4G" 'Name=gpu Type=t4 File=/dev/nvidia0'
	set_key slurm.conf GresTypes=gpu,lustre
	finds error:gres-unallocated slurm.conf:8
	says 'out of gpu:t4:no_consume:1'
	sed -i s/t4:no_consume/t4/ slurm.conf
	clean
}

@test "GPUs under select/linear, which no edit may fence" {
	site "$full Gres=gpu:1" 'Name=gpu File=/dev/nvidia0'
	set_key slurm.conf SelectType=select/linear
	set_key slurm.conf SelectTypeParameters=CR_Memory
	finds error:gres-unallocated slurm.conf:4
	set_key cgroup.conf ConstrainDevices=no
	on_node check --json >result || true
	equal "$(jq -c '[.findings[] | [.severity, .code, .edits]]' result)" \
		'[["warning","gres-unallocated",[]],["warning","devices-unfenced",[]]]'
}

@test "a warning hides no error" {
	codes() { on_node check --json | jq -r '[.findings[] | "\(.severity):\(.code)"] | join(" ")'; }
	site "$full Gres=gpu:4" "${right/gpu/nic}"
	equal "$(codes)" 'warning:grestypes-missing error:gres-count'
	site "$full Gres=gpu:a:1,gpu:b:2" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a a b b)"
	equal "$(codes)" 'warning:gres-rejected error:gres-count'
	site "$full Gres=gpu:a:1,gpu:b:2" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a c b b)"
	set_key cgroup.conf ConstrainDevices=no
	equal "$(codes)" 'warning:devices-unfenced error:gres-count'
}

@test "types that do not match" {
	site "$full Gres=gpu:2" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	clean
	site "$full Gres=gpu:T4:2" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	finds error:gres-count gres.conf:1 'Name=gpu Type=T4 File=/dev/nvidia[0-1]'
	site "$full Gres=gpu:t4:2" 'Name=gpu File=/dev/nvidia[0-1]'
	finds gres-count gres.conf:1 'Name=gpu File=/dev/nvidia[0-1] Type=t4'
	site "$full Gres=gpu:t4:1,gpu:1" 'Name=gpu Type=t4 File=/dev/nvidia[0-1]'
	finds settings-conflict slurm.conf:8
}

@test "a GRES that GresTypes lacks" {
	site "$full Gres=gpu:4" "$right"
	sed -i /GresTypes/d slurm.conf
	finds error:grestypes-missing slurm.conf:8 GresTypes=gpu
	site "$full Gres=gpu:1" 'Name=GPU File=/dev/nvidia0'
	finds grestypes-missing gres.conf:1 'Name=gpu File=/dev/nvidia0'
	site "$full Gres=gpus:1" 'Name=gpu File=/dev/nvidia0'
	finds grestypes-missing slurm.conf:8 "NodeName=n1 $full Gres=gpu:1"
	site "$full Gres=scratch:4G"
	finds grestypes-missing slurm.conf:7 GresTypes=gpu,scratch
}

@test "a GRES that GresTypes lacks, whose counts add up to more than 64 bits hold" {
	site "$full Gres=scratch:9223372036854775808,scratch:9223372036854775808"
	finds error:grestypes-missing slurm.conf:7 GresTypes=gpu,scratch
}

@test "shards" {
	for lines in '' 'Name=shard Count=8' 'Name=shard Count=8 File=/dev/nvidia[0-3]'; do
		site "$full Gres=gpu:4,shard:8" "$right"$'\n'"$lines"
		set_key slurm.conf GresTypes=gpu,shard
		clean
	done
	sed -i 's/Count=8/Count=4/' gres.conf
	finds gres-count slurm.conf:8
	sed -i 's/Count=4/Count=8/' gres.conf
	set_key slurm.conf GresTypes=shard
	finds settings-conflict slurm.conf:7 GresTypes=gpu,shard
}

@test "shards by type" {
	local gpus=$'Name=gpu Type=a File=/dev/a[0-1]\nName=gpu Type=b File=/dev/b[0-1]'
	local on_b='Name=shard Type=b Count=4 File=/dev/b[0-1]'
	shards() {
		site "$full Gres=gpu:a:2,gpu:b:2,$1" "$gpus"$'\n'"${2:-}"
		set_key slurm.conf GresTypes=gpu,shard
	}
	shards shard:b:4 "$on_b"
	clean
	release=24.11
	finds error:gres-count slurm.conf:8
	says 'none for gpu:a'
	shards shard:4 "$on_b"
	clean
	shards shard:a:2,shard:b:4 "$on_b"$'\nName=shard Type=a Count=2 File=/dev/a[0-1]'
	clean
	for release in 22.05 24.11; do
		for items in shard:b:4 shard:a:2,shard:b:2; do
			shards $items
			finds error:gres-count slurm.conf:8
		done
	done
}

@test "lines on which slurmd stops" {
	rejected() {
		site "$full Gres=gpu:2" "$(printf 'Name=gpu %s\n' "$1" ${2:+"$2"})"
		finds error:gres-rejected "gres.conf:$3" "${4:+Name=gpu $4}"
	}
	rejected 'File=/dev/a[0-1] Count=3' '' 1 'File=/dev/a[0-1]'
	rejected File=/dev/a0 MultipleFiles=/dev/a1 2 File=/dev/a1
	rejected 'File=/dev/a0 Type=t4' File=/dev/a1 2
	rejected File=/dev/a0 Count=1 2
	rejected File=/dev/a0 'File=/dev/a[0-1]' 2 File=/dev/a1
	rejected File=/dev/a0 'File=/dev/a1 Flags=no_gpu_env' 2
	rejected 'File=/dev/a[0-1] Flags=no_gpu_env,amd_gpu_env' '' 1
}

@test "a repeated line that Slurm never comes to use" {
	site "$full Gres=gpu:a:1,gpu:b:1" "$(printf 'Name=gpu Type=%s File=/dev/%s\n' a a a a b b)"
	finds warning:gres-rejected gres.conf:2 '# Name=gpu Type=a File=/dev/a'
}
