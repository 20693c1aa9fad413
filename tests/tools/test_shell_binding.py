import os
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forethought.errors import ToolError
from forethought.tools.shell_binding import Value, bind_command

# Each command, with § for the value, and what it must print.
COMMANDS = {
    "printf '<%s>' § a§b": "<§><a§b>",
    "printf '<%s>' \"a §\" 'b §' $'\\t§\\t'": "<a §><b §><\t§\t>",
    "printf '<%s>' \"$(printf %s. § \"§\" '§')\"": "<§.§.§.>",
    "printf '<%s>' \"`printf %s. §`\"": "<§.>",
    'x=§; printf \'<%s>\' "$x§" $unset§. "${unset:-§}" ${unset:-§}.': "<§§><§.><§><§.>",
    "printf '<%s>' \\§ \"\\§\" \"$§\" $'\\§'": "<\\§><\\§><$§><\\§>",
    "cat <<END\n§\n  '§' $((1+1)) \\$\nEND\necho é §.": "§\n  '§' 2 $\né §.\n",
    "cat <<'END' | cat\n\n§\n$HOME `x` \\§\\\nEND": "\n§\n$HOME `x` \\§\\\n",
    "cat <<'END'\n\\title{§}\nx\nEND": "\\title{§}\nx\n",
    "cat <<END && echo 'a\n'§\n\\§\nEND": "\\§\na\n§\n",
    "cat <<-END\n\t§\n\tEND": "§\n",
    "cat <<END\n  $(printf %s. § '§') \"§\"\nEND": '  §.§. "§"\n',
    "cat <<< § # §\necho done": "§\ndone\n",
    "for x in § b; do [[ $x == § ]] && printf '<%s>' \"$x\"; done; true": "<§>",
    "case § in §) echo same;; esac": "same\n",
}
PIECES = [*"'\"`\\$ \n\t*;&|<>(){}#!~=,é\r", "$(echo run)", "`echo run`", "\nEND\n", "END", "${HOME}", "<(", "a", "1"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def bind(command, text):
    first, *rest = command.split("§")
    return bind_command([first, *(part for code in rest for part in (Value(text), code))])


def bash(script, variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, stdin=subprocess.DEVNULL)
    return done.stdout.decode(), done.stderr.decode()


@pytest.mark.parametrize("command", COMMANDS)
@settings(max_examples=12)
@given(text=texts)
@example(text="".join(PIECES))
def test_a_value_arrives_unchanged_in_the_script_and_in_the_display(command, text):
    bound = bind(command, text)
    expected = (COMMANDS[command].replace("§", text), "")
    assert bash(bound.script, bound.variables) == expected
    assert bash(bound.display, {}) == expected
    assert "echo run" not in bound.script


@pytest.mark.parametrize(
    "command",
    [
        "echo $((§ + 1))",
        'echo "$[§ + 1]"',
        "((x = § + 1)); echo $x",
        "for ((i = 0; i <= §; i++)); do :; done; echo $i",
        "[[ § -gt 1 ]] && echo 3",
        "a=(1 2 3); echo ${a[§]}",
        "a=([§]=3); echo ${a[2]}",
        "x=123; echo ${x:§}",
        "let x=§+1; echo $x",
        "declare -i x=§+1; echo $x",
        "n=§; echo $((n + 1))",
        "echo $(($(echo §) + 1))",
        "cat <<END\n$((§ + 1))\nEND",
    ],
)
def test_arithmetic_takes_only_numbers(command):
    bound = bind(command, "2\n")
    assert bash(bound.script, bound.variables) == ("3\n", "")
    with pytest.raises(ToolError, match="whole number"):
        bind(command, "a[$(echo run)]")


@pytest.mark.parametrize(
    "command",
    [
        "eval echo §",
        "bash -c 'echo §'",
        "ash -c 'echo §'",
        "declare §=1",
        "unset §",
        "printf -v § x",
        "[ -v § ]",
        "echo >&§",
    ],
)
def test_a_place_that_is_read_as_code_takes_only_a_plain_word(command):
    assert "name" in bind(command, "name").display
    with pytest.raises(ToolError, match="as code"):
        bind(command, "a[$(echo run)]")


@pytest.mark.parametrize("command", ["[[ $(wc -l < §) -gt 1 ]]", "sh -c 'wc \"$1\"' sh §", "export A=§", "[ § -gt 1 ]"])
def test_ordinary_places_near_those_take_any_text(command):
    assert "'my notes'" in bind(command, "my notes").display


@pytest.mark.parametrize("command", ['echo "§', "cat <<END\nEND2\n§\nEND", "cat <<§\nx\n"])
def test_a_command_whose_quoting_is_unclear_is_refused(command):
    with pytest.raises(ToolError):
        bind(command, "a b")


def test_the_display_quotes_only_where_it_must():
    assert bind("wc -w §", "notes/a.md").display == "wc -w notes/a.md"
    assert bind("§ x; echo §>f", "2").display == "'2' x; echo '2'>f"
