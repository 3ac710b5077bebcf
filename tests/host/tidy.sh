# shellcheck shell=bash
# Runs clang-tidy, for lint and analysis.

# compiled_files BUILD
compiled_files() { jq -r '.[].file' "$1/compile_commands.json" | sort -u; }

# The C++ outside the command, less the two files that cannot be joined with the rest.
plugin_sources() { find src -name '*.cpp' ! -path 'src/command/*' ! -name format.cpp ! -name control_file_libcgroup.cpp | sort; }

# join_sources BUILD NAME SOURCE...: makes one file of them, BUILD/NAME.cpp, and says how it is compiled.
# It gets the options of the folder that defines the most macros.
# clang-tidy spends most of its time in the standard library's headers, which it then reads once.
join_sources() {
	local joined=$PWD/$1/$2.cpp commands=$1/compile_commands.json
	printf '#include "%s"\n' "${@:3}" >"$joined"
	jq --arg file "$joined" --arg top "$PWD" '
		map(select(.file != $file)) | . + [first(.[] | select(.file | contains("/pinfold_target.dir/"))) |
			.file = $file | .command |= sub(" -o .*"; " -I\($top) -I\($top)/src -Wno-unused-parameter -c \($file)")]' "$commands" >"$commands.new"
	mv "$commands.new" "$commands"
}

# run_tidy BUILD CHECKS: on each file that is named on standard input. CHECKS changes the list in .clang-tidy.
run_tidy() {
	xargs -d '\n' -P "$(nproc)" -n 1 clang-tidy --quiet -p "$1" --checks="-bugprone-suspicious-include,$2" 2>&1 |
		sed '/^[0-9]* warnings\? generated/d'
}
