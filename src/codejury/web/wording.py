"""Our own messages as the dashboard says them: with no command that a button stands for.

What lies below the pages writes for the command line, and stores some of it with its records.
"""

import re

from codejury.domain.advice import without_advice

_IN_OTHER_WORDS = {
    r"To add a model, .*?\.(?= |$)": "An admin adds a model under Settings → Providers.",
    r"Run `codejury init[^`]*`": "An admin adds one under Settings → Providers",
    r"run `codejury init[^`]*`": "have an admin add one under Settings → Providers",
    r" \(see `codejury init`\)": "",
    r"with `codejury config-set NAME -`": "under Settings → Providers",
    r"`codejury steward revert [^`]*`, or": "press Revert, or run",
    r"^(Reviewed and accepted: \S+) in .*?[0-9a-f]{12}\.": r"\1.",  # a folder on the server
    r"Check --base": "Check its spelling",
    r"--max-cost\b": "the `maxCost` setting",
}


def for_a_page(message: str) -> str:
    for pattern, words in _IN_OTHER_WORDS.items():
        message = re.sub(pattern, words, message)
    return without_advice(message)
