"""Plays the samples under one heading, in order, in an empty folder."""

import ast
import asyncio
import inspect
import json
import tempfile
from contextlib import closing
from pathlib import Path

from forethought import Agent
from forethought.config.documents import read_document
from forethought.config.mcp_files import split_given
from forethought.evals.datasets import load_cases
from tests.docs import commands
from tests.docs.pages import commands_in
from tests.docs.terminal import forethought


class Section:
    def __init__(self, blocks, model, fixture):
        self.blocks = list(blocks)
        self.model = model
        self.fixture = fixture
        # The globals of its Python samples.
        self.names = {"__name__": "sample"}
        # What stands for a placeholder or an outside address in its commands.
        self.words = {"N": "1"}
        # The requests that stop for a person.
        self.waiting = set()
        self.printed = []

    def replies(self, *replies):
        self.model.replies += replies

    def write(self, path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, encoding="utf-8")
        return Path(path)

    def take(self, language):
        """The next block of that language, which the caller then has to check."""
        block = next(block for block in self.blocks if block.language == language)
        self.blocks.remove(block)
        return block

    def play(self, file=None):
        """`file` is what the text calls the file that it shows."""
        while self.blocks:
            block = self.blocks.pop(0)
            match block.language:
                case "python":
                    self._execute(block.text)
                case "sh":
                    for line in block.lines:
                        for words in commands_in(line):
                            self._type(words)
                case "yaml" | "json" | "csv":
                    self._load(self.write(file or f"sample.{block.language}", block.text))
                case _:
                    raise AssertionError(f"Nothing covers this sample. Give it a scene:\n{block.text}")

    def _execute(self, source):
        code = compile(source, "the sample", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(running := eval(code, self.names)):
            asyncio.run(running)

    def _type(self, words):
        match commands.without_variables(words):
            case []:
                pass
            case ["forethought", *written]:
                # Brackets mark what may be left out.
                arguments = [self.words.get(word, word) for word in (word.strip("[]") for word in written)]
                if commands.can_run(arguments):
                    self.printed.append(forethought(*arguments, status=3 if self.waiting & set(arguments) else 0))
                else:
                    commands.parse(arguments)
            case other:
                commands.check_other(other)

    def _load(self, file):
        """Its keys tell what kind of file it is. Settings refuse unknown keys, so no kind passes unchecked."""
        if file.suffix == ".csv":
            assert load_cases(str(file), None, None, [], None)
            return
        document = read_document(file)
        keys = set(document)
        if keys & {"title", "retry", "sub_recipes"}:
            if "title" not in keys:
                self.write(file, json.dumps({"title": "A part", "description": "A part", "prompt": "Go"} | document))
            forethought("recipe", "validate", file)
        elif "steps" in keys:
            forethought("run", "--plan", file, "--dry-run")
        elif "mcpServers" in keys:
            for server in split_given(document)[0].values():
                if server.command and Path(server.command).name == "forethought":
                    commands.parse(server.args)
        elif keys & {"rules", "text", "principles"}:
            Agent(policy=file).close()
        else:
            # A home of its own, since the settings name servers that are not here.
            home = Path(tempfile.mkdtemp(dir=".."))
            self.write(home / ("personas/own.yaml" if "voice" in keys else "config.yaml"), file.read_text())
            with closing(Agent(home=home, persona="own" if "voice" in keys else None)) as agent:
                assert not agent.settings.ignored
