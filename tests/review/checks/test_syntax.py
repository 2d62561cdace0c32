import pytest
from hypothesis import given
from hypothesis import strategies as st

from codejury.review.checks.syntax import syntax_error


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("a.py", "def f():\n    x = 1\n      y = 2\n", 3),
        ("a.py", "x = 1\nprint 'two'\n", 2),
        ("a.py", "x = 1\nreturn x\n", 2),
        ("a.py", "type A = int\nclass B[\n  T,\n]: ...\nif x\n  pass\n", 5),
        ("a.py", 'x = f"{a"\n', 1),
        ("a.json", '{\n"a": 1\n"b": 2}', 3),
        ("a.json", '{\n"a": NaN}', 2),
        ("tsconfig.json", '{\n/* one\ntwo */\n"a" 1}', 4),
        ("a.yaml", "a: 1\n  b: 2\n", 2),
        ("a.yml", "a: 1\n---\nb: *nowhere\n", 3),
        ("ci.yml", "a: ${{ b }}\nc: d: e\n", 2),
        ("a.toml", "a = 1\na = 2\n", 2),
        ("a.js", "f();\nconst x = ;\n", 2),
        ("a.ts", "export type * from 'a';\nlet x: = 1;\n", 2),
        ("a.go", "package a\n\nfunc f( {\n}\n", 3),
        ("a.rs", "fn f() {\n    let x = 1\n    g();\n}\n", 2),
        ("a.c", "int f(void) {\n  return 1\n}\n", 2),
        ("a.rb", "def f\n  x = = 1\nend\n", 2),
        ("A.java", "class A {\n  int x = 1\n}\n", 2),
    ],
)
def test_an_error_is_found_at_its_line(path, text, line):
    assert syntax_error(path, text.encode()).line == line


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "type Pair[T = int] = tuple[T, T]\ndef f[T: list[int], **P](x: T): ...\n"),
        ("a.py", 'x = f"{row["name"]}" + t"{y}"\n'),
        ("a.py", "try: f()\nexcept KeyError, ValueError: pass\n"),
        ("a.py", "\ufeffx = '\\d'\r\n"),
        ("{{cookiecutter.name}}/a.py", "import {{ cookiecutter.name }}\n"),
        ("a.json", '\ufeff{"n": ' + "9" * 5000 + "}"),
        ("a.json", "[" * 5000 + "]" * 5000),
        (".vscode/settings.json", '{\n// a\n"url": "http://x/*,]", /* b */\n}'),
        ("a.yaml", "a: !Ref b\nc: &x 1\nd: *x\n---\ne: !!python/name:os.system\n"),
        ("a.yaml", "{{- if .Values.on }}\na: {{ .Values.a | quote }}\n{{- end }}\n"),
        ("a.json", '{"a": $PORT, "b": __PORT__, "c": #{Port}, "d": %(port)s}'),
        ("wrangler.json", '{"name": "shop",}'),
        ("camera.yaml", "%YAML:1.0\nfx: 517.3\n"),
        ("a.yaml", "a: &db.main 1\nb: *db.main\n"),
        ("a.yaml", "%TAG !u! tag:unity3d.com,2011:\n--- !u!1\na: 1\n--- !u!4\nb: 1\n"),
        ("a.yaml", "image: {{ repo }}:{{ tag }}\n"),
        ("a.js", "// @flow\nfunction f(x: ?string) {}\n"),
        ("a.js", "const a = <p>Q&A</p>;\nexport { _null as null };\n"),
        ("a.ts", "interface A<in out T> {\n  <U>(a: U): A<U>\n  <U, V>(a: U, b: V): A<V>\n}\n"),
        ("a.rs", "type Sign = Range<-1, 1>;\n"),
        ("a.txt", "{ ("),
        ("a.json", "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"),
        ("a.json", '{"a": 1}\n{"a": 2}\n'),
        ("de.ts", '<?xml version="1.0"?>\n<TS version="2.1">:)</TS>\n'),
        ("application.yml", "version: @project.version@\n"),
        ("a.py", "# %%\n%matplotlib inline\n!pip install x\nrows = await load()\n"),
        ("a.kt", "class A\ninternal actual constructor(val x: Int)\nfun f() { by.g() }\n"),
    ],
)
def test_valid_code_is_not_blamed_for_our_parsers(path, text):
    assert syntax_error(path, text.encode()) is None


@given(st.sampled_from(["py", "json", "jsonc", "yaml", "toml", "ts"]), st.binary(max_size=40))
def test_any_bytes_get_an_answer(suffix, content):
    fault = syntax_error(f"a.{suffix}", content)
    assert fault is None or fault.line >= 1


def test_in_c_macros_pass_and_only_an_unbalanced_bracket_counts():
    code = b"EXPORT(int) f(void) ATTRIBUTE { FOR_EACH(x) { g(); } }\n"
    assert syntax_error("a.c", code) is None
    assert syntax_error("a.c", code.replace(b"} }", b"}"))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.tsx", "const Box = styled.div<{open: boolean}>`color: ${(p) => p.c}; /* :) */`;\n"),
        ("a.js", "function f(x: ?string): {| a: 1 |} { return /[(]/.test(x); }\n"),
        ("A.java", "class A extends B { A(int n) { check(n, '('); super(n); } }\n"),
        ("Cargo.toml", 'serde = {\n  version = "1",\n}\n'),
    ],
)
def test_what_may_be_newer_than_our_parser_is_at_most_a_guess(path, text):
    fault = syntax_error(path, text.encode())
    assert not (fault and fault.sure)


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        *((suffix, "class A {\n  void f() { g(); }\n") for suffix in ("java", "cs", "cpp")),
        *((suffix, "function f() {\n  g(1;\n}\n") for suffix in ("js", "ts", "tsx")),
        ("c", "int f() {\n  if (a) {\n  return 1;\n}\n"),
        ("go", "package a\nfunc f() {\n}\n}\n"),
        ("rs", "fn f<'a>(x: &'a str) {\n  g([1, 2);\n}\n"),
        ("rb", "def f\n  g(1\nend\n"),
        ("php", "<?php\nfunction f() {\n"),
        ("kt", "fun f() {\n  g()\n"),
        ("swift", "func f() {\n  g()\n"),
    ],
)
def test_a_bracket_without_a_partner_is_sure_in_every_language(suffix, text):
    assert syntax_error(f"a.{suffix}", text.encode()).sure
