# shellcheck shell=bash
# shellcheck disable=SC2034 # cluster.sh reads the settings
# The shim reads slurmd's GRES records by the position of their fields, so each release must be tried.

# Every field has a value, and records without files of their own stand between the others. /dev/gpu0 and
# /dev/gpu1 are beside cores 0-1, and the log can name a wrong Cores= only if it went to the right file.
case_cores_reach_their_devices() {
	GRES_TYPES=bandwidth,gpu,shard,nic NODE="$HARDWARE Gres=bandwidth:100,gpu:big:1,gpu:small:1,shard:4,nic:2"
	GRES_CONF='Name=bandwidth Count=100 Flags=CountOnly
Name=gpu Type=big File=/dev/gpu0 Cores=2-3 Links=-1,1
Name=gpu Type=small File=/dev/gpu2 Cores=2-3 Links=1,-1
Name=shard Count=4
Name=nic File=/dev/gpu1 Cores=0-1
Name=nic File=/dev/gpu3 Cores=0-1'
	cluster_up
	equal "$(grep -oE 'Cores=[0-9-]+ is wrong for [a-z0-9/,]*[0-9]' "$LOG" | sort -u | xargs)" \
		'Cores=0-1 is wrong for /dev/gpu3 Cores=2-3 is wrong for /dev/gpu0'
}
