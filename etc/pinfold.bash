# shellcheck shell=bash
# bash completion for pinfold. The options come from its own help.
_pinfold() {
	local word=${COMP_WORDS[COMP_CWORD]} choices
	case $COMP_CWORD:${COMP_WORDS[COMP_CWORD - 1]} in
	1:*) choices='map plan run check status metrics explain audit report capture --help --version' ;;
	*:--conf | *:--topology | *:--from | *:--ignore-file | *:--hardware | *:--include-root) return ;; # file names
	*:--pinfold) choices='cpu gpu nic mem omp omp-bind all off' ;;
	*:explain | *:--ignore) choices=$("$1" explain | cut -d ' ' -f 1) ;;
	*) [[ $word != -* ]] || choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u) ;;
	esac
	[[ ${COMP_WORDS[1]} != run || -n ${choices:-} ]] || choices=$(compgen -c -- "$word")
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _pinfold pinfold
