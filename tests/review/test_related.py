from lookups import SHOP, kb

from fakes.provider import tool_call
from juries import CLEAN, review

EDIT = {"shop/cart.py": SHOP["shop/cart.py"].replace("* rate()", "/ rate()")}


def single(provider, **env):
    return review(provider, "--mode", "single", env={"REVIEW_MODEL": "m", **env})


def test_jurors_see_callers_callees_and_tests_of_what_changed(repo, provider):
    repo.commit(SHOP | {"shop/other.py": "def unrelated(): ...\n"})
    repo.write(EDIT)
    provider.script(CLEAN)
    single(provider)
    case = provider.requests[0].text
    for code in ("{total(items)} EUR", "return 1.2", "assert total([5]) == 6"):
        assert code in case
    assert "unrelated" not in case


def test_a_hunk_is_read_again_only_when_a_definition_that_it_uses_changes(repo, provider):
    provider.script(CLEAN)
    asked = []
    for tax in (
        SHOP["shop/tax.py"],
        "X = 1\n" + SHOP["shop/tax.py"],
        "def rate():\n    return 0\n",
    ):
        repo.commit(SHOP | {"shop/tax.py": tax})
        repo.write(EDIT)
        single(provider)
        asked.append(len(provider.requests))
    assert asked == [1, 1, 2]


def test_a_first_review_indexes_only_what_it_needs_and_lookups_reach_the_rest(repo, provider):
    filler = {f"pkg/m{n}.py": f"def step{n}():\n    return {n}\n" for n in range(300)}
    repo.commit(SHOP | filler)
    repo.write(EDIT)
    lookups = [
        tool_call("kb", verb=verb, query=f"step{n}")
        for verb, n in (("snippet", 277), ("search", 288))
    ]
    provider.script([*lookups, tool_call("kb", verb="snippet", query="../outside"), CLEAN])
    assert single(provider)["verdict"] == "ACCEPT"
    said = provider.requests[-1].text
    assert all(text in said for text in ("{total(items)} EUR", "return 277", "return 288"))
    assert kb("index")["read"] >= len(filler) - 2


def test_jurors_see_where_an_edited_attribute_is_set(repo, provider):
    filler = "".join(f"    def step{n}(self):\n        return {n}\n" for n in range(20))
    source = f"class A:\n    def __init__(self):\n        self.limit = None\n{filler}"
    repo.commit({"a.py": source + "    def room(self):\n        return 1\n"})
    repo.write({"a.py": source + "    def room(self):\n        return self.limit - 1\n"})
    provider.script(CLEAN)
    single(provider)
    assert "self.limit = None" in provider.requests[0].text


def test_ignored_files_reach_no_juror_as_context_or_by_lookup(repo, provider):
    repo.commit(SHOP | {".reviewignore": "receipt.py\n"})
    repo.write(EDIT)
    provider.script([tool_call("kb", verb="snippet", query="shop/receipt.py"), CLEAN])
    single(provider)
    assert len(provider.requests) == 2 and "EUR" not in provider.requests[-1].text


def test_overlapping_snippets_show_each_line_once(repo, provider):
    def steps(name):
        return "".join(f"    {name}_{n} = {n}\n" for n in range(8))

    pair = "def low():\n    return 1\n\n\ndef high():\n    return 2\n"
    calls = f"{steps('before')}    a = low()\n    b = high()\n{steps('after')}"
    repo.commit({"pair.py": pair, "use.py": f"from pair import low, high\ndef use():\n{calls}"})
    repo.write({"pair.py": pair.replace("return", "return -")})
    provider.script(CLEAN)
    single(provider)
    case = provider.requests[0].text
    assert [case.count(code) for code in ("a = low()", "b = high()", "after_3 ")] == [1, 1, 1]


def test_a_call_is_shown_to_its_end_and_a_long_class_is_left_out(repo, provider):
    filler = "".join(f"    n{n} = {n}\n" for n in range(20))
    arguments = "".join(f"        argument{n},\n" for n in range(7))
    caller = f"from a import run\n\n\ndef main():\n    run(\n{arguments}    )\n{filler}"
    source = "from b import Big\n\n\ndef run(*args):\n    return %s\n"
    big = "class Big:\n" + filler.replace(" n", " field")
    repo.commit({"a.py": source % "1", "b.py": big, "main.py": caller})
    repo.write({"a.py": source % "Big"})
    provider.script(CLEAN)
    single(provider)
    case = provider.requests[0].text
    assert "(caller: main, in part)" in case and "argument6" in case
    assert "n9 = 9" not in case and "field0" not in case
