# shellcheck shell=bash
# Completion for bash. The program itself says which commands and options there are.

_ktinspect() {
	local word=${COMP_WORDS[COMP_CWORD]} commands command='' words each
	commands=" $("$1" --json help 2>/dev/null | sed -E 's/^\{"name":"([^"]*)","alias":("([^"]*)")?.*/\1 \3/' | tr '\n' ' ')"
	for each in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ -n $command || $commands != *" $each "* ]] || command=$each
	done
	if [[ $word == -* ]]; then
		words=$({ "$1" --help | sed '/^Exit status/,$d' && "$1" help "${command:-help}"; } 2>/dev/null |
			grep -oE '(^|[[ |,])--?[a-zA-Z][a-zA-Z-]*' | tr -d '[ |,' | grep -E '^(--|-.$)' | sort -u)
	elif ((COMP_CWORD == 1)) && [[ -n $word ]] && ! compgen -f -- "$word" >/dev/null; then
		words='help triage receive'
	elif [[ $command == help || (-z $command && $COMP_CWORD -gt 1 && ! $3 =~ ^(-k|--(kernel|baseline|codes))$) ]]; then
		words=$commands
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _ktinspect ktinspect
