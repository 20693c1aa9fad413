"""Which credentials an operation takes, and from which variables."""

import re
from collections.abc import Mapping
from typing import Any

from forethought.errors import InputError
from forethought.state.operations import Credential
from forethought.text.display import did_you_mean
from forethought.tools.foreign_schemas import follow, listed

# The user may name these for a document that leaves its security out.
_UNDECLARED = {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "basic"}}


class Security:
    def __init__(self, document: dict[str, Any], api: str, variables: Mapping[str, str]) -> None:
        components = follow(document.get("components"), document)
        declared = follow(components.get("securitySchemes") or document.get("securityDefinitions"), document)
        self._schemes = _UNDECLARED | {str(name): follow(scheme, document) for name, scheme in declared.items()}
        self._always = [name for name in variables if name not in declared]
        self._usual = document.get("security")
        self._api = api
        self._variables = variables
        for name in variables.keys() - self._schemes.keys():
            hint = did_you_mean(name, self._schemes) or f" Name one of: {', '.join(self._schemes)}."
            raise InputError(f'The API has no security scheme "{name}".{hint}')

    def of(self, operation: dict[str, Any]) -> list[list[Credential]]:
        options = [list(one) for one in listed(operation.get("security", self._usual)) if isinstance(one, dict)]
        known = [[name for name in [*option, *self._always] if name in self._schemes] for option in options or [[]]]
        return [list(map(self._credential, names)) for names in known if names]

    def _credential(self, name: str) -> Credential:
        # With the prefix, a document cannot choose its title so as to be sent one of the user's other keys.
        usual = re.sub(r"\W+", "_", f"OPENAPI_{self._api}_{name}", flags=re.ASCII).upper()
        scheme = self._schemes[name]
        found = {"variable": self._variables.get(name, usual), "is_named": name in self._variables, "place": "bearer"}
        if scheme.get("type") == "apiKey" and scheme.get("in") in ("header", "query", "cookie"):
            found |= {"place": scheme["in"], "name": str(scheme.get("name"))}
        elif "basic" in (scheme.get("type"), str(scheme.get("scheme")).lower()):
            found["place"] = "basic"
        return Credential.model_validate(found)
