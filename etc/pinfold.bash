# shellcheck shell=bash
# bash completion for pinfold. The options come from its own help.
_pinfold() {
	local word=${COMP_WORDS[COMP_CWORD]} choices
	case $COMP_CWORD:${COMP_WORDS[COMP_CWORD - 1]} in
	1:*) choices='map plan check status metrics explain audit capture --help --version' ;;
	*:--conf | *:--topology | *:--from | *:--ignore-file | *:--hardware | *:--include-root) return ;; # file names
	*:explain | *:--ignore) choices=$("$1" explain | cut -d ' ' -f 1) ;;
	*) [[ $word != -* ]] || choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oE -- '--[a-z-]+' | sort -u) ;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _pinfold pinfold
