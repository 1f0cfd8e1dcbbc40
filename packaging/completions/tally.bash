# shellcheck shell=bash
# Completion for tally(1). Commands, options and events come from the tally that is being typed.

# Prints each option of a command, and after it the name of its value if it takes one.
_tally_options() {
    "$1" "$2" --help 2>/dev/null | sed -nE '
        s/^  (-[[:alnum:]]), (--[a-z-]+)( [^ ]+)?.*/\1\3\n\2\3/p
        s/^      (--[a-z-]+)( [^ ]+)?.*/\1\2/p'
}

# Prints the events that begin with $2. Tracepoints are many, so they wait for a first letter.
_tally_events() {
    local patterns=(hardware cache software tool pmu)
    [[ $2 ]] && patterns=("$2*")
    "$1" list --format json "${patterns[@]}" 2>/dev/null |
        sed -nE 's/^ *\{"event": "([^"]*)"(, "alias": "([^"]*)")?.*/\1\n\3/p'
}

# Offers the lines of stdin that continue the last item of the list $1.
_tally_offer() {
    local word=$1 item=${1##*[,\{]} line
    # Readline replaces only what follows the last of its word breaks.
    local kept=${word%"${word##*["${COMP_WORDBREAKS//[^:=]/}"]}"}
    while IFS= read -r line; do
        [[ $line && $line == "$item"* ]] || continue
        line=${word%"$item"}$line
        COMPREPLY+=("${line#"$kept"}")
    done
}

_tally_value() {
    local tally=$1 command=$2 option=$3 kind=$4 word=$5
    case $option:$kind in
    -e:* | --event:*) _tally_offer "$word" < <(_tally_events "$tally" "${word##*[,\{]}") ;;
    --format:*)
        _tally_offer "$word" < <("$tally" "$command" --help 2>/dev/null |
            sed -nE '/^ +--format FORMAT +/{s///; s/[;:].*//; s/, | or /\n/gp}')
        ;;
    --call-graph:\[*) _tally_offer "$word" < <(printf '%s\n' graph fractal flat folded none) ;;
    --call-graph:*) _tally_offer "$word" < <(printf '%s\n' dwarf fp none) ;;
    --sort:*) _tally_offer "$word" < <(printf '%s\n' comm pid tid tgid cpu dso sym srcline srcfile) ;;
    *:PID*) _tally_offer "$word" < <(cd /proc && compgen -G '[0-9]*') ;;
    *:FILE | *:DIR) compopt -o default 2>/dev/null ;;
    esac
}

_tally() {
    COMPREPLY=()
    # COMP_WORDS is split at ':' and '=' too, which are inside events and options.
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    local tally=${1/#\~\//$HOME/} command=${words[1]} word=${words[-1]} last=$((${#words[@]} - 1))

    if ((last == 1)) || [[ $command == help ]]; then
        _tally_offer "$word" < <("$tally" --help 2>/dev/null |
            sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p'
            printf '%s\n' --help --version)
        return
    fi

    local -A values=([--help]="")
    local option kind i
    while read -r option kind; do
        values[$option]=$kind
    done < <(_tally_options "$tally" "$command")

    for ((i = 2; i < last; i++)); do
        option=${words[i]}
        [[ $option == -- ]] && ((++i)) && break
        [[ $option == -* ]] || break
        if [[ ${values[$option]-} ]] && ((++i == last)); then
            _tally_value "$tally" "$command" "$option" "${values[$option]}" "${word#[\'\"]}"
            return
        fi
    done

    if ((i < last)) && [[ $command != list ]]; then
        compopt -o default 2>/dev/null # an argument of the workload
    elif [[ $word == --*=* ]]; then
        option=${word%%=*}
        _tally_value "$tally" "$command" "$option" "${values[$option]-}" "${word#*=}"
    elif [[ $word == -* ]]; then
        _tally_offer "$word" < <(printf '%s\n' "${!values[@]}")
    elif [[ $command == list ]]; then
        _tally_offer "$word" < <(_tally_events "$tally" "$word"
            printf '%s\n' hardware cache software tool pmu tracepoint vendor preset)
    else
        case $("$tally" "$command" --help 2>/dev/null | sed q) in
        *COMMAND*)
            compopt -o filenames 2>/dev/null
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
            ;;
        *FILE* | *BEFORE*) compopt -o default 2>/dev/null ;;
        esac
    fi
}

complete -F _tally tally
