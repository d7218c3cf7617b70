"""YAML in which values stay as they were typed.

YAML would turn `48.00` into 48.0, `No` into false and `9:16` into 556. Here they stay text, and the field that
receives them decides what they are.
"""

from typing import Any, ClassVar

import yaml
from yaml.reader import ReaderError

from everyframe.files.documents import Unquoted, unique_keys

_MERGE = "tag:yaml.org,2002:merge"


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, "tag:yaml.org,2002:null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        unique_keys([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges would otherwise double the list of keys at each level.
        node.value = list({str(key.value): (key, value) for key, value in node.value}.values())


class _MarkingLoader(_Loader):
    def construct_scalar(self, node: Any) -> Any:
        text = super().construct_scalar(node)
        return Unquoted(text) if node.style is None else text


def parse(content: bytes, *, mark_unquoted: bool = False) -> Any:
    try:
        return yaml.load(content, _MarkingLoader if mark_unquoted else _Loader)
    except ReaderError as error:
        raise UnicodeError from error
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
