"""The places where bash evaluates a word however it is quoted: `a[$(command)]` runs a command in each of them."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from tree_sitter import Node

# What a value must be to stand in such a place: a number, or a word without any shell syntax.
Demand = Literal["number", "word"]

NUMBER_TESTS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
TAKE_CODE_OR_NAMES = ("eval", "trap", "alias", "read", "mapfile", "readarray", "getopts", "wait", "compgen", "unset")
DECLARATIONS = ("declare", "typeset", "local", "export", "readonly")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")


def text_of(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def demand_at(ancestors: list["Node"]) -> Demand | None:
    """What a value must be at a place, given the nodes around it, innermost first."""
    demand: Demand | None = None
    printed = True
    for child, node in pairwise(ancestors):
        if node.type == "command" and child.type != "variable_assignment":
            printed = text_of(node.child_by_field_name("name")) in ("echo", "printf")
        elif node.type == "file_redirect":
            printed = False
        if node.type in ("command_substitution", "process_substitution") and not printed:
            # From here outwards bash meets a program's output, not the value.
            break
        if _is_arithmetic(node, child) or _feeds_arithmetic(node, child, ancestors[-1]):
            return "number"
        if _takes_code_or_name(node, child):
            demand = "word"
    return demand


def _is_arithmetic(node: "Node", child: "Node") -> bool:
    before = [sibling.type for sibling in node.children if sibling.end_byte <= child.start_byte]
    match node.type:
        case "arithmetic_expansion" | "subscript":
            return True
        case "compound_statement" | "c_style_for_statement" | "test_command":
            return "((" in before and "))" not in before
        case "expansion":
            return ":" in before
        case "binary_expression":
            return text_of(node.child_by_field_name("operator")) in NUMBER_TESTS and _in_double_brackets(node)
        case "array":
            # An element with a key, unless the key is too short to be a value's stand-in.
            return re.match(r"\[(?!\w{1,12}\]=)", text_of(child)) is not None
        case "command":
            return _words(node)[:1] == ["let"]
        case "declaration_command":
            return _has_option(node, "i")
    return False


def _in_double_brackets(node: "Node | None") -> bool:
    while node is not None and node.type != "test_command":
        node = node.parent
    return text_of(node).startswith("[[")


def _feeds_arithmetic(node: "Node", child: "Node", root: "Node") -> bool:
    """Whether the value goes into a variable that the command uses as a number, as in `n=VALUE; echo $((n))`."""
    if node.type not in ("variable_assignment", "for_statement") or child.type == "do_group":
        return False
    name = text_of(node.child_by_field_name("name") or node.child_by_field_name("variable"))
    use = re.compile(rf"(?<![\w-]){re.escape(name)}\b")
    return any(use.search(text_of(part)) for part in _arithmetic_in(root))


def _arithmetic_in(root: "Node") -> Iterator["Node"]:
    nodes = [root]
    while nodes:
        node = nodes.pop()
        for child in node.named_children:
            is_array_name = node.type == "subscript" and child == node.child_by_field_name("name")
            if node.type != "array" and not is_array_name and _is_arithmetic(node, child):
                yield child
            else:
                nodes.append(child)


def _takes_code_or_name(node: "Node", child: "Node") -> bool:
    previous = text_of(child.prev_sibling)
    match node.type:
        case "declaration_command":
            return child.type != "variable_assignment" or _has_option(node, "aAn")
        case "variable_assignment":
            return child.type == "variable_name"
        case "unset_command":
            return True
        case "unary_expression":
            return previous in ("-v", "-R")
        case "file_redirect":
            return previous == ">&"
        case "command" if not child.type.endswith(("_redirect", "_assignment")):
            words = _words(node)
            if re.fullmatch(r"-[a-z]*c", previous) and any(word.rpartition("/")[2] in SHELLS for word in words):
                return True
            name = words[0] if words else ""
            return name in TAKE_CODE_OR_NAMES + DECLARATIONS or (name in ("printf", "test") and previous == "-v")
    return False


def _words(command: "Node") -> list[str]:
    words = (text_of(child).strip("\\'\"") for child in command.children if child.type != "variable_assignment")
    return [word for word in words if word not in ("builtin", "command", "time")]


def _has_option(declaration: "Node", letters: str) -> bool:
    return any(re.fullmatch(rf"-\w*[{letters}]\w*", text_of(child)) for child in declaration.children)
