# shellcheck shell=bash
# Completion for tally(1). Commands, options, events and metrics come from the tally being typed.

# Prints the events that begin with $1. Tracepoints are offered only after a first letter.
_tally_events() {
    local patterns=(hardware cache software tool pmu)
    [[ $1 ]] && patterns=("$1*")
    "$tally" list --format json "${patterns[@]}" 2>/dev/null |
        sed -nE 's/^ *\{"event": "([^"]*)"(, "alias": "([^"]*)")?.*/\1\n\3/p'
}

_tally_metrics() {
    "$tally" list --format json metric 2>/dev/null |
        sed -nE '/^  "pmus"/q; s/^ *\{"name": "([^"]*)".*/\1/p'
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

_tally_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$2")
}

# Prints the values that the option $1 takes, given the start $2 of one.
_tally_values() {
    case $1:${kinds[$1]} in
    --event:* | --fail-above:*) _tally_events "$2" ;;
    --metrics:*) _tally_metrics ;;
    --call-graph:\[*) printf '%s\n' graph fractal flat folded none ;;
    --call-graph:*) printf '%s\n' dwarf fp none ;;
    --cgroup:* | --for-each-cgroup:*) cd /sys/fs/cgroup && compgen -d -- "$2" ;;
    *:PID*) cd /proc && compgen -G '[0-9]*' ;;
    *:FORMAT | *:KEY* | *:\[WHEN*) # their help ends in, or begins with, the choices
        sed -E 's/.* by //; s/[;:].*//; s/, | or /\n/g' <<<"${helps[$1]}"
        ;;
    esac
}

_tally_value() {
    local word=${2#[\'\"]}
    case ${kinds[$1]-} in
    '') ;;
    DIR) _tally_paths -d "$word" ;;
    FILE) compopt -o default 2>/dev/null ;;
    *) _tally_offer "$word" < <(_tally_values "$1" "${word##*[,\{]}" 2>/dev/null) ;;
    esac
}

# Fills usage, longs (by either name), kinds and helps (by the long name) from a command's help.
_tally_read_help() {
    local line long option='^  (-[[:alnum:]]|  )[, ] (--[a-z-]+)( ([^ ]+))? +(.*)'
    while IFS= read -r line; do
        : "${usage:=$line}"
        [[ $line =~ $option ]] || continue
        long=${BASH_REMATCH[2]}
        longs[$long]=$long kinds[$long]=${BASH_REMATCH[4]} helps[$long]=${BASH_REMATCH[5]}
        [[ ${BASH_REMATCH[1]} != -* ]] || longs[${BASH_REMATCH[1]}]=$long
    done < <("$tally" "$1" --help 2>/dev/null)
}

_tally_argument() {
    case $usage in
    *PATTERN*)
        _tally_offer "$1" < <(_tally_events "$1"
            _tally_metrics
            printf '%s\n' hardware cache software tool pmu tracepoint vendor preset metric{,group})
        ;;
    *COMMAND*) _tally_paths -c "${1#[\'\"]}" ;;
    *FILE* | *BEFORE*) compopt -o default 2>/dev/null ;;
    esac
}

_tally() {
    COMPREPLY=()
    # COMP_WORDS is split at ':' and '=' too, which are inside events and options.
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    local tally=${1/#\~\//$HOME/} word=${words[-1]} last=$((${#words[@]} - 1))

    if ((last == 1)) || [[ ${words[1]} == help ]]; then
        _tally_offer "$word" < <("$tally" --help 2>/dev/null |
            sed -nE '/^Commands:/,/^$/s/^  ([a-z-]+) .*/\1/p'
            printf '%s\n' help --help --version --licenses)
        return
    fi

    local -A longs=([--help]=--help) kinds=() helps=()
    local usage='' long i ended=''
    _tally_read_help "${words[1]}"
    for ((i = 2; i < last; i++)); do
        long=${longs[${words[i]}]:-none}
        if [[ ! $ended && ${words[i]} == -* ]]; then
            [[ ${words[i]} != -- ]] || ended=1
            [[ ${kinds[$long]-} == \[* && ${words[i + 1]} == -* ]] && continue # an optional value
            [[ ${kinds[$long]-} ]] && ((++i == last)) && _tally_value "$long" "$word"
            ((i < last)) || return 0
        elif [[ $usage == *ARGUMENT* ]]; then
            compopt -o default 2>/dev/null # the rest belongs to the workload
            return
        fi
    done

    if [[ $ended || $word != -* ]]; then
        [[ $usage == *\'COMMAND* ]] && compopt -o default 2>/dev/null
        _tally_argument "$word"
    elif [[ $word == --*=* ]]; then
        _tally_value "${word%%=*}" "${word#*=}"
    else
        _tally_offer "$word" < <(printf '%s\n' "${!longs[@]}")
    fi
}

complete -F _tally tally
