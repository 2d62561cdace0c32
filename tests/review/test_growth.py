"""What a review holds and sends grows no faster than the change."""

import tracemalloc

import pytest

from juries import CLEAN, review


def methods(count, value):
    body = (f"    def get_{n}(self):\n        return {value}\n\n" for n in range(count))
    return "class Table:\n" + "".join(body)


@pytest.mark.parametrize("is_new", [True, False], ids=["a new file", "edited methods"])
def test_memory_and_prompts_grow_with_the_change(repo, provider, is_new):
    provider.script(CLEAN)

    def cost(count):
        repo.commit({"table.py": "" if is_new else methods(count, 1)})
        repo.write({"table.py": methods(count, 2)})
        before = len(provider.requests)
        tracemalloc.start()
        try:
            assert review(provider, "--mode=single")["verdict"] == "ACCEPT"
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return peak, sum(len(request.text) for request in provider.requests[before:])

    repo.write({"table.py": methods(2, 0)})
    review(provider, "--mode=single")  # loads the modules, which must not be counted
    small, large = cost(100), cost(400)
    assert large[0] < 5 * small[0] and large[1] < 5 * small[1]
