import pytest

from support import codejury

CALL = "from lib import pay\n\npay(1)\n"
TILL = "class Till:\n    def __init__(self, a): ...\n    def refund_order(self, a): ...\n"
IMPORT = "import { pay } from './lib'\n\npay(1)\n"


def py(before, after, user=CALL):
    return {"lib.py": before, "user.py": user}, {"lib.py": after}


def js(before, after, user=IMPORT, suffix="js"):
    return {f"lib.{suffix}": before, f"user.{suffix}": user}, {f"lib.{suffix}": after}


PAY, PAY_JS = "def pay(a): ...\n", "export function pay(a) { return a }\n"
TWO, TWO_TILL = "def pay(a, b): ...\n", TILL.replace("a)", "a, b)")
# Each breaks line 3 of the user's file.
BROKEN = {
    "renamed": py(PAY, "def settle(a): ...\n"),
    "module deleted": py(PAY, None),
    "constant removed": py("A = 1\nB = 2\n", "A = 1\n", "import lib\n\nprint(lib.B)\n"),
    "star import": py(PAY, "", "from lib import *\n\npay(1)\n"),
    "new parameter": py(PAY, TWO),
    "new parameter on its own line": py(
        "def pay(\n    a,\n): ...\n", "def pay(\n    a,\n    b,\n): ...\n"
    ),
    "parameter dropped": py(PAY, "def pay(): ...\n"),
    "keyword renamed": py(PAY, "def pay(b): ...\n", "from lib import pay as p\n\np(a=1)\n"),
    "now keyword-only": py(PAY, "def pay(*, a): ...\n"),
    "crlf": py(
        PAY.replace("\n", "\r\n"), TWO.replace("\n", "\r\n"), "\ufeff" + CALL.replace("\n", "\r\n")
    ),
    "constructor": py(TILL, TWO_TILL, "from lib import Till\n\nTill(1)\n"),
    "method of a typed value": py(
        TILL, TWO_TILL, "import lib\ndef f(t: lib.Till):\n    t.refund_order(1)\n"
    ),
    "inherited method removed": py(
        TILL,
        "class Till: ...\n",
        "import lib\nclass B(lib.Till):\n    def f(self): self.refund_order(1)\n",
    ),
    "own import removed": (
        {"user.py": "import os\n\n\nos.getcwd()\n"},
        {"user.py": "\n\nos.getcwd()\n"},
    ),
    "re-exported": (
        {
            "p/__init__.py": "from .m import pay\n",
            "p/m.py": PAY,
            "user.py": "import p\n\np.pay(1)\n",
        },
        {"p/m.py": TWO},
    ),
    "export renamed": js(PAY_JS, PAY_JS.replace("pay", "settle")),
    "no longer exported": js(PAY_JS, "export const x = 1\nfunction pay(a) {}\n"),
    "script deleted": js(PAY_JS, None),
    "script needs more": js(PAY_JS, "export function pay(a, rate) { return a * rate }\n"),
    "arguments shift": js(
        "export const pay = (a, b) => b\n",
        "export const pay = (b) => b\n",
        IMPORT.replace("1", "1, 2"),
    ),
    "commonjs": js(
        "exports.pay = () => 1\n",
        "exports.settle = () => 1\n",
        "const l = require('./lib')\n\nl.pay()\n",
    ),
    "typescript": js(PAY_JS, "export function pay(a: number, b: string) {}\n", suffix="ts"),
}
HARMLESS = {
    "default given": py(PAY, "def pay(a, b=2, *c, d=1): ...\n"),
    "moved and imported back": (
        {"lib.py": PAY, "user.py": CALL},
        {"lib.py": "from new import pay\n", "new.py": PAY},
    ),
    "module became a package": (
        {"lib.py": PAY, "user.py": CALL},
        {"lib.py": None, "lib/__init__.py": PAY},
    ),
    "kept as an alias": py(PAY, "def settle(a): ...\npay = settle\n"),
    "served lazily": py(PAY, "def __getattr__(name): ...\n"),
    "decorator supplies it": py(PAY, "@inject\n" + TWO),
    "spread": py(PAY, TWO, "from lib import pay\npay(*args)\n"),
    "shadowed": py(PAY, TWO, "from lib import pay\ndef f(pay):\n    pay(1)\n"),
    "namesake": py(PAY, "", "from stripe import pay\npay(1)  # lib.pay\n"),
    "fallback": py(PAY, "", "try:\n    from lib import pay\nexcept ImportError:\n    pass\n"),
    "expected to raise": py(PAY, TWO, "from lib import pay\nwith raises(TypeError):\n    pay(1)\n"),
    "wrong already": py(TWO, "def pay(a, c): ...\n"),
    "caller updated": (
        {"lib.py": PAY, "user.py": CALL},
        {"lib.py": TWO, "user.py": CALL.replace("1", "1, 2")},
    ),
    "override dropped": py(
        "class A(Model):\n    def save_draft(self): ...\n    def f(self): self.save_draft()\n",
        "class A(Model):\n    def f(self): self.save_draft()\n",
        "",
    ),
    "property became an attribute": py(
        "class A:\n    @property\n    def size(self): ...\n    def f(self): return self.size\n",
        "class A:\n    def __new__(cls): obj.size = 1\n    def f(self): return self.size\n",
        "",
    ),
    "script tests for it": js(PAY_JS, "export function pay(a, o) { return o ? o.x : a }\n"),
    "script ignores surplus": js(PAY_JS, "export function pay() {}\n"),
    "optional in typescript": js(PAY_JS, "export function pay(a: 1, b?: 2) {}\n", suffix="ts"),
    "polyfill dropped": js(
        "let Blob\nexport const f = () => new Blob()\n", "export const f = () => new Blob()\n", ""
    ),
}


def check(repo, before, after, **env):
    repo.commit(before)
    repo.write(after)
    result = codejury("review", "--mode", "checks", "--no-prove", "--format", "json", env=env)
    return [found for found in result.json["findings"] if found["reported_by"] == ["callers"]]


@pytest.mark.parametrize("change", BROKEN.values(), ids=BROKEN)
def test_a_broken_caller_blocks(repo, change):
    [found] = check(repo, *change)
    assert (found["path"][:5], found["line"]) == ("user.", 3)
    assert (found["severity"], found["status"]) == ("CRITICAL", "blocking")


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_a_harmless_change_raises_no_alarm(repo, change):
    assert check(repo, *change) == []


def test_a_guess_by_name_is_only_a_warning(repo):
    [found] = check(repo, *py(TILL, TWO_TILL, "def f(x):\n    x.refund_order(1)\n"))
    assert (found["severity"], found["status"]) == ("WARNING", "advisory")


def test_the_check_needs_the_graph(repo):
    assert check(repo, *BROKEN["renamed"], GRAPH_ENABLED="false") == []


def test_a_comment_with_a_reason_waives_it(repo):
    user = CALL.replace("pay(1)", "pay(1)  # codejury: allow callers -- patched at start-up")
    [found] = check(repo, *py(PAY, TWO, user))
    assert (found["status"], found["why"]) == ("dismissed", "waived: patched at start-up")
