# shellcheck shell=bash
# For the suites that run `pinfold audit`.

# findings [as USER] pinfold SUBCOMMAND...: the codes of the findings, which must agree with the exit status. Callers
# capture the output and lose the status, so a failure prints text that no test expects.
findings() {
	local status=0 codes expected=1
	"$@" --json >/tmp/result || status=$?
	codes=$(result -e '[.findings[].code] | unique | join(" ")') || expected='a result'
	[ -n "$codes" ] || [ "$expected" != 1 ] || expected=0
	if [[ $status != "$expected" || ! -s /tmp/result ]]; then
		echo "no valid result, and status $status"
		fail "$* ended with status $status and printed: $(</tmp/result)"
	fi
	echo "$codes"
}

# A part of the last result, by jq.
result() { jq -rc "$@" /tmp/result; }

sleeping() {
	local name count=0 file
	for file in /proc/[0-9]*/comm; do
		read -r name 2>/dev/null <"$file" || continue
		[ "$name" != doze ] || count=$((count + 1))
	done
	((count == $1))
}

# Jobs run `doze`, which no sleep of Slurm's own can be taken for.
ln -sf /bin/sleep /usr/local/bin/doze

# start_step SLEEPERS SRUN_OPTION... SCRIPT: leaves the step running after the script, whose output is in
# /tmp/step.out. SLEEPERS counts those of earlier steps too.
start_step() {
	: >/tmp/step.out
	chmod 666 /tmp/step.out
	setpriv --reuid=alice --regid=alice --init-groups srun "${@:2:$#-2}" \
		sh -c "${!#} >>/tmp/step.out; exec doze 3000" >/tmp/srun.out 2>&1 </dev/null &
	await sleeping "$1" || fail "$(</tmp/srun.out)"
}

# start_batch SLEEPERS SBATCH_OPTION... SCRIPT: prints the job's id.
start_batch() {
	as alice sbatch --parsable -o /dev/null "${@:2:$#-2}" --wrap "${!#}"
	await sleeping "$1" >&2
}

end_jobs() {
	scancel --partition=p
	settle
}
