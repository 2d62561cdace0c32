"""Each language's import statements, as one kind of record."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from codejury.knowledge.facts import Facts, Import
from codejury.knowledge.languages import text_of
from codejury.knowledge.outline import Captures

if TYPE_CHECKING:
    from tree_sitter import Node

PACKAGE = "package"  # the local name under which a Java file's own package is recorded


def read_imports(family: str, found: Captures, facts: Facts) -> None:
    """Fill in what the file imports and, for JavaScript, what it exports."""
    if family == "javascript":
        _Script(facts).read(found)
    elif reader := _READERS.get(family):
        facts.imports = [item for node in found.get("import", ()) for item in reader(node)]
    facts.imports.sort(key=lambda item: item.line)


def _line(node: "Node") -> int:
    return node.start_point[0] + 1


def _field(node: "Node", name: str) -> str:
    return text_of(node.child_by_field_name(name))


def _python(node: "Node") -> Iterator[Import]:
    module = _field(node, "module_name")
    names = node.children_by_field_name("name")
    if not names:
        yield Import("*", module, "", _line(node))
    for item in names:
        alias = _field(item, "alias")
        name = _field(item, "name") if alias else text_of(item)
        if module:
            yield Import(alias or name, module, name, _line(item))
        else:
            yield Import(alias or name, name, "", _line(item))


def _go(node: "Node") -> Iterator[Import]:
    module = _field(node, "path")[1:-1]
    local = _field(node, "name") or re.sub(r"[/.]v\d+$", "", module).rpartition("/")[2]
    yield Import("*" if local == "." else local, module, "", _line(node))


def _java(node: "Node") -> Iterator[Import]:
    path = next((text_of(c) for c in node.named_children if c.type.endswith("identifier")), "")
    if node.type == "package_declaration":
        yield Import(PACKAGE, path, "", _line(node))
    elif node.named_children[-1].type == "asterisk":
        yield Import("*", path, "", _line(node))
    else:
        module, _, name = path.rpartition(".")
        yield Import(name, module, name, _line(node))


def _rust(node: "Node", prefix: tuple[str, ...] = ()) -> Iterator[Import]:
    def path(text: str) -> tuple[str, ...]:
        return (*prefix, *filter(None, text.split("::")))

    if node.type in ("use_declaration", "use_list", "scoped_use_list"):
        inner = node.child_by_field_name("argument") or node.child_by_field_name("list")
        for child in [inner] if inner else node.named_children:
            yield from _rust(child, path(_field(node, "path")))
    elif node.type == "use_wildcard":
        yield Import("*", ".".join(path(text_of(node)[:-1])), "", _line(node))
    elif "comment" not in node.type:
        alias = _field(node, "alias")
        parts = path(_field(node, "path") if alias else text_of(node))
        *module, name = parts[:-1] if len(parts) > 1 and parts[-1] == "self" else parts or ("",)
        yield Import(alias or name, ".".join(module), name, _line(node))


class _Script:
    """ES modules and CommonJS."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.exports: dict[str, str] = {}
        self.is_module = False

    def read(self, found: Captures) -> None:
        for node in found.get("import", ()):
            if node.type == "import_statement":
                self._import(node)
            elif node.parent and node.parent.type == "program":
                self.is_module = True
                self._export(node)
        for node in found.get("declarator", ()):
            if node.type == "variable_declarator":
                self._require(node)
            elif node.type == "assignment_expression":
                self._assign(node)
        self.facts.exports = self.exports
        self.facts.dynamic |= not self.is_module

    def _add(self, local: str, module: str, name: str, node: "Node") -> None:
        self.facts.imports.append(Import(local, module, name, _line(node)))

    def _import(self, node: "Node") -> None:
        module = _field(node, "source")[1:-1]
        clauses = [c for c in node.named_children if c.type == "import_clause"]
        if not clauses:
            self._add("", module, "", node)
        for part in (part for clause in clauses for part in clause.named_children):
            if part.type == "identifier":
                self._add(text_of(part), module, "default", part)
            elif part.type == "namespace_import":
                self._add(text_of(part.named_children[0]), module, "", part)
            else:
                for item in part.named_children:
                    if name := _field(item, "name"):
                        self._add(_field(item, "alias") or name, module, name, item)

    def _export(self, node: "Node") -> None:
        module = _field(node, "source")[1:-1]
        tokens = {child.type: child for child in node.children}
        declared = node.child_by_field_name("declaration")
        if "default" in tokens:
            value = _field(declared, "name") if declared else _field(node, "value")
            self.exports["default"] = value if value.isidentifier() else "default"
        elif declared:
            self._declared(declared)
        elif clause := tokens.get("export_clause"):
            for item in clause.named_children:
                if name := _field(item, "name"):
                    self._pass_on(_field(item, "alias") or name, module, name, item)
        elif namespace := tokens.get("namespace_export"):
            self._pass_on(text_of(namespace.children[-1]), module, "", node)
        elif "*" in tokens:
            self._add("*", module, "", node)
        else:
            self.facts.dynamic = True

    def _pass_on(self, exported: str, module: str, name: str, node: "Node") -> None:
        # No identifier holds a space, so a re-export stays out of the file's own scope.
        self.exports[exported] = f"export {exported}" if module else name
        if module:
            self._add(f"export {exported}", module, name, node)

    def _declared(self, node: "Node") -> None:
        if named := node.child_by_field_name("name"):
            names = re.findall(r"[\w$]+", text_of(named))
            self.exports.update(zip(names, names, strict=True))
        else:
            for child in node.named_children:
                self._declared(child)

    def _require(self, node: "Node") -> None:
        named = node.child_by_field_name("name")
        module, member = _required(node.child_by_field_name("value"))
        if not named or not module:
            return
        if named.type == "identifier":
            self._add(text_of(named), module, member, named)
        elif named.type == "object_pattern" and not member:
            for item in named.named_children:
                if item.type == "pair_pattern":
                    self._add(_field(item, "value"), module, _field(item, "key"), item)
                elif item.type == "shorthand_property_identifier_pattern":
                    self._add(text_of(item), module, text_of(item), item)

    def _assign(self, node: "Node") -> None:
        target, value = _field(node, "left"), node.child_by_field_name("right")
        owner, _, name = target.rpartition(".")
        if not value or not target.startswith(("module.exports", "exports")):
            return
        self.is_module = self.facts.commonjs = True
        if owner in ("exports", "module.exports"):
            self.exports[name] = text_of(value) if value.type == "identifier" else name
        elif value.type == "object":
            for item in value.named_children:
                key = _field(item, "key").strip("'\"") or _field(item, "name") or text_of(item)
                local = _field(item, "value")
                self.exports[key[:100]] = local if local.isidentifier() else key[:100]
                self.facts.dynamic |= item.type == "spread_element" or key.startswith("[")
        elif module := _required(value)[0]:
            self._add("*", module, "", node)
        else:
            self.exports["default"] = text_of(value) if value.type == "identifier" else "default"
            self.facts.dynamic = True


def _required(value: "Node | None") -> tuple[str, str]:
    """The module and the member in `require("module").member`."""
    if not value or value.end_byte - value.start_byte > 300:
        return "", ""
    found = re.fullmatch(r"""require\(\s*['"]([^'"]+)['"]\s*\)(?:\.([\w$]+))?""", text_of(value))
    return (found[1], found[2] or "") if found else ("", "")


_READERS: "dict[str, Callable[[Node], Iterator[Import]]]" = {
    "python": _python,
    "go": _go,
    "java": _java,
    "rust": _rust,
}
