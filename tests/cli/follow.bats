#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2034,SC2016 # the helpers set and read the variables; workers' scripts are quoted
# `pinfold run LAUNCHER`, whose follower binds real processes. tests/vm/following.sh has the same under Slurm.
load helpers
load two_sockets

# followed [OPTION...] COMMAND...: prints the cpus= of its output, on one line.
followed() { on_two_sockets pinfold run "$@" 2>said | grep -o 'cpus=.*' | cut -d= -f2 | xargs; }

@test "workers are bound beside their GPUs, and each is shown once" {
	two_sockets
	equal "$(followed --show-binding launch 2 await-cpus "$second" "$first")" "$second $first"
	equal "$(grep -o '^pinfold: worker.*null\|^pinfold: worker.*zero' said | uniq | xargs)" \
		"pinfold: worker 0: CPUs $second, devices /dev/zero pinfold: worker 1: CPUs $first, devices /dev/null"
	equal "$(followed env CUDA_VISIBLE_DEVICES=1,0 launch 2 await-cpus "$first" "$second")" "$first $second"
	equal "$(followed launch 2 pinfold run await-cpus "$second" "$first")" "$second $first"
	run ! grep 'keep the CPUs' said
}

@test "a process that gets a GPU by a late exec is bound, with the child that it has" {
	two_sockets
	echo "(unset CUDA_VISIBLE_DEVICES; exec await-cpus $first) & sleep 1.5; CUDA_VISIBLE_DEVICES=1 exec sh -c 'await-cpus $first; sleep 1'" >late
	equal "$(followed sh late)" "$first $first"
}

@test "Lightning's first rank is the parent that runs the same script" {
	two_sockets
	echo '[ -n "$LOCAL_RANK" ] || LOCAL_RANK=1 sh "$PWD/train" "$@"; await-cpus "$@"' >train
	equal "$(followed sh train "$second" "$first")" "$first $second"
	# As LLVM's OpenMP does in a fork, it goes back to the mask that it started with.
	echo "[ -n \"\$LOCAL_RANK\" ] || { taskset -pc $first,$second \$\$ >/dev/null; until [ \$(nproc) = 1 ] || [ \$((n += 1)) = 300 ]; do sleep 0.1; done; echo cpus=\$(sh worker); }" >>train
	equal "$(followed sh train "$second" "$first")" "$first $second $second/0,1/"
	equal "$(followed sh -c "LOCAL_RANK=1 await-cpus $first; echo cpus=\$(sh worker)")" "$first $both/0,1/"
}

# In each, a later process shows that the follower has been round.
@test "it leaves alone what is bound, what may bind itself, and what is unclear" {
	two_sockets
	local round="CUDA_VISIBLE_DEVICES=0 await-cpus $second >/dev/null" tell='echo "cpus=$(taskset -pc $$ | sed "s/.*: //")"'
	echo "$round; $tell" >tell
	equal "$(followed sh -c "taskset -c $second env CUDA_VISIBLE_DEVICES=1 sh tell")" "$second"
	equal "$(followed launch 1 sh tell)" "$both"
	equal "$(followed env LOCAL_RANK=0 sh tell)" "$both"
	equal "$(followed env CUDA_VISIBLE_DEVICES=GPU-1f0e sh tell)" "$both"
	echo '# numactl' >>tell
	equal "$(followed sh -c 'CUDA_VISIBLE_DEVICES=1 sh tell')" "$both"
}

@test "the launcher has no child, signal or descriptor of the follower's" {
	skip_in_emulator 'forgets at exec which signals are ignored'
	two_sockets
	local look
	for look in 'grep -E ^(Sig|Shd)(Pnd|Blk|Ign) /proc/self/status' 'ls /proc/self/fd'; do
		# shellcheck disable=SC2086 # a command with its arguments
		equal "$(on_two_sockets env --block-signal=CHLD pinfold run $look 2>/dev/null)" "$(on_two_sockets env --block-signal=CHLD $look)"
	done
	equal "$(on_two_sockets pinfold run sh -c 'exec pgrep -cP $$' 2>/dev/null || true)" 0
	# With --show-binding it holds standard error, so this ends only once it has exited.
	on_two_sockets pinfold run --show-binding sleep 0.2 2>&1 | timeout 60 cat
}
