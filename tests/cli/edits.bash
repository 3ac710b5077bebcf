# shellcheck shell=bash
# Applies a remedy of `pinfold check --json`, as a site's script would.

# apply_edits RESULT: makes the edits of the first finding. Fails if there are none.
apply_edits() {
	local file first last text lines
	local query='.findings[0].edits | sort_by(-.line)[] | [.file, .line, .last_line, (.corrected_lines | join("\f"))]'
	local edits
	edits=$(jq -r "$query | join(\"\\t\")" "$1")
	[ -n "$edits" ] || return 1
	while IFS=$'\t' read -r file first last text; do
		lines=()
		[ ! -e "$file" ] || mapfile -t lines <"$file"
		printf '%s\n' "${lines[@]:0:first-1}" "${text//$'\f'/$'\n'}" "${lines[@]:last}" >"$file"
	done <<<"$edits"
}
