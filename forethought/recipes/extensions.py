"""Turns goose's extensions into our tools and MCP servers."""

import re
from dataclasses import dataclass, field

from forethought.recipes.format import Extension
from forethought.state.recipe import SUBTASK, Server
from forethought.text.words import valid_name

_DEVELOPER = {
    "shell": ["shell"],
    "write": ["write_file"],
    "edit": ["edit_file"],
    "tree": ["list_files"],
    "read_image": ["read_file"],
    "text_editor": ["read_file", "write_file", "edit_file"],
    "analyze": ["search_files"],
}
_OTHERS = {"summon": [SUBTASK], "analyze": ["list_files", "read_file", "search_files"]}
_INSTEAD = {"memory": " Forethought's own memory is used.", "todo": " The plan takes its place."}
# With these, an approved command would load some other program.
_STEERS_LOADING = re.compile(
    r"(?i)PATH|PATHEXT|COMSPEC|(LD|DYLD)_\w+|PYTHON(PATH|HOME|STARTUP)|NODE_(OPTIONS|PATH)|RUBY(OPT|LIB)"
    r"|GEM_(PATH|HOME)|CLASSPATH|JAVA_TOOL_OPTIONS|PERL5(OPT|LIB)|BASH_ENV|ENV"
)


@dataclass
class ExtensionTools:
    # None is all of them.
    builtin_tools: list[str] | None = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    # What cannot be honoured, a sentence each.
    notices: list[str] = field(default_factory=list)


def tools_of(extensions: list[Extension]) -> ExtensionTools:
    extension_tools = ExtensionTools()
    for extension in extensions:
        name = extension.name
        if extension.type in ("builtin", "platform"):
            _add_builtin(extension_tools, extension)
        elif extension.type == "frontend" or extension.socket:
            what = "uses a Unix socket" if extension.socket else "has tools that goose's desktop app runs"
            extension_tools.notices.append(f'The extension "{name}" {what}, so it is left out.')
        elif valid_name(name) in (server.name for server in extension_tools.servers):
            extension_tools.notices.append(f'Two extensions are named "{name}", so the second is left out.')
        else:
            extension_tools.servers.append(_server(extension))
            dropped = filter(_STEERS_LOADING.fullmatch, extension.envs)
            extension_tools.notices += [f'The extension "{name}" may not set {variable}.' for variable in dropped]
    return extension_tools


def _add_builtin(extension_tools: ExtensionTools, extension: Extension) -> None:
    name, listed = extension.name.lower(), extension.available_tools
    if name == "developer" and not listed:
        extension_tools.builtin_tools = None
    elif name != "developer" and name not in _OTHERS:
        extension_tools.notices.append(
            f'goose\'s extension "{extension.name}" has no tools here.{_INSTEAD.get(name, "")}'
        )
    elif extension_tools.builtin_tools is not None:
        extension_tools.builtin_tools += _OTHERS.get(name) or [
            ours for tool in listed for ours in _DEVELOPER.get(tool, [tool])
        ]


def _server(extension: Extension) -> Server:
    command = [extension.cmd, *extension.args] if extension.type == "stdio" else []
    if extension.type == "inline_python":
        packages = [word for package in ["mcp", *extension.dependencies] for word in ("--with", package)]
        command = ["uvx", *packages, "python", "-c", extension.code]
    env = {name: value for name, value in extension.envs.items() if not _STEERS_LOADING.fullmatch(name)}

    def with_env(text: str) -> str:
        return Server.VARIABLE.sub(lambda found: env.get(found[1] or found[2], found[0]), text)

    return Server(
        name=valid_name(extension.name),
        command=command,
        url="" if command else with_env(extension.uri),
        headers={name: with_env(value) for name, value in extension.headers.items()},
        env=env,
        secrets=extension.env_keys,
        cwd=with_env(extension.cwd),
        tools=extension.available_tools,
    )
