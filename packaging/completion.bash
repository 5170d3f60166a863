# shellcheck shell=bash disable=SC2154
# Where it offers nothing, bash offers the names of files.
_gradcc() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} offers='' name
    # Bash makes three words of --name=value.
    if [[ $word == = ]]; then
        word=''
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if [[ $command == data ]] && ((COMP_CWORD > 2)); then
        command+=" ${COMP_WORDS[2]}"
    fi

    if ((COMP_CWORD == 1)); then
        for name in "${!_gradcc_options[@]}" --help --version; do offers+=" ${name% *}"; done
    elif [[ $command == data ]]; then
        for name in "${!_gradcc_options[@]}"; do
            if [[ $name == 'data '* ]]; then offers+=" ${name#* }"; fi
        done
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then
        offers=''
    elif [[ $before && ${_gradcc_values[$before]+given} ]]; then
        offers=${_gradcc_values[$before]}
    elif [[ $word == -* && $command ]]; then
        offers=${_gradcc_options[$command]-}
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word" | sort -u)
}

complete -o default -F _gradcc gradcc
