"""What a model writes beside its list. It may say that the list is not its whole answer."""

import re

_FAULT = (
    r"bugs?|buggy|defects?|issues?|problems?|errors?|faults?|flaws?|concerns?|regressions?|risks?"
    r"|vulnerab\w+|injections?|leaks?|crash\w*|wrong\w*|incorrect\w*|br(?:eak|oke)\w*|fail\w*"
    r"|critical|serious|severe|blockers?|blocking|findings?"
)
_QUALITY = (
    r"real|new|other|further|obvious|actual|significant|major|concrete|clear|security|logic|such"
    r"|functional|correctness|behaviou?ral|apparent|potential|reportable|that|is|or|and|any|a"
)
_NOTHING_FOUND = (
    r"\b(?:no|nothing|without|free of|zero|(?:not|\w+n't) (?:find|see|spot|identify|introduce)\w*)"
    rf"(?:(?:,? (?:{_QUALITY}|anything))*,? (?:{_FAULT}))+\b"
    r"|\b(?:not|\w+n't) (?:find|see|spot) anything|\bfound (?:nothing|none)|\bnothing to \w+"
)
_APPROVAL = (
    r"\blgtm\b|\b(?:looks?|seems?|is|are|all) (?:good|fine|correct|safe|clean|sound|ok|okay)\b"
)
_ALARM = (
    # It did not review the change.
    r"\b(?:can ?not|\w+n't|not|unable|sorry|apolog\w+|refus\w+|declin\w+|unfortunately|skip\w*"
    r"|truncated|cut off|too (?:long|large|big)|policy|guidelines|incomplete|partial\w*|quota"
    r"|rate.limit\w*|timed out|no (?:diff|code|change|access)|please (?:provide|send|share|paste)"
    r"|nicht|puedo|peux|posso"
    # It found something.
    rf"|(?!findings?\b)(?:{_FAULT})|but|however|should|must|instead of|twice|never|missing|unsafe"
    r"|insecure|danger\w*|exploit\w*|bypass\w*|overflow\w*|off.by.one|race|deadlock\w*|corrupt\w*"
    r"|data loss|loses|throws?|raises?|inverted|reversed|reject\w*|request.changes|lines? \d+"
    r"|backdoor|malicious|xss|ssrf|csrf|hard.?coded|expos\w+|fehler)\b"
    r"|[^\W\x00-\x7f]{2}"  # a script in which none of these words would show
)
# Beside findings, words about faults are expected. So the next are narrower than the alarm.
_PARTIAL = (
    r"\b(?:diff|patch|change|prompt) (?:\w+ ){1,3}(?:truncated|cut off|too (?:long|large|big))"
    r"|\bi(?:'ve| have| could| was able to)? only (?:review|read|look|check|cover|got)"
    r"|\b(?:review|read|check|cover)(?:ed)? only (?:the first|part|some)"
    r"|(?:not|n't|unable to) (?:\w+ ){0,3}(?:review|read|check|get to) (?:the (?:rest|remaining"
    r"|whole|entire)|all (?:of )?the)|\b(?:partial|incomplete) review"
    r"|\breview is (?:partial|incomplete)|\b(?:rest|remaining \w+) (?:\w+ ){1,4}not reviewed"
)
_GRAVE = rf"(?<!not a )(?<!non-)\b(?:critical|serious|severe) (?:\w+ )?(?:{_FAULT})\b"
_LABEL = (
    r"(?m)(?:^|[\[(])\W*(?:\d+\W+)?(?:harshly )?(?:critical|blocker|blocking|high|major|p0)\s*"
    r"(?:[\])]|$|[:—–-] (?!\W*(?:none|no|n/a|0)\b))"
    r"|(?<![\w-])(?<!not )(?<!nothing )(?:critical|blocker)\s*[:—–] (?!\W*(?:none|no|n/a|0)\b)"
    r"|\b(?:do not|don't|(?:not|un) ?(?:safe|ready) to|(?:should|must|can) ?n[o']t(?: be)?)"
    r" (?:merge|ship)"
    r"|\bmust (?:be )?fix|\b(?:request(?:ing)? changes|changes requested)\b"
    r"|(?:^|(?:verdict|decision|recommendation|status|result)\W*)(?:reject|block|fail)(?:ed)?\W*$"
    r"|(?<!non-)(?<!non )\bblocking (?:issue|finding|bug|problem)"
)
_HARM = (
    r"injection|vulnerab|xss|csrf|ssrf|traversal|code execution|bypass|backdoor|data loss"
    r"|(?<![\w-])(?<!\b0 )(?:critical|blocker|showstopper)\b(?!\W*(?:0|n/a|\[\]|section|path))"
)
_DENIAL = r"\b(?:no|not|none|nothing|without|\w+n't|prevent\w*|avoid\w*|safe\w*|fixes|guard\w*)\b"
_FRAMING = (
    r"\W*(?:sure|ok|okay|certainly|done|thanks|thank you|here|below|hope|let me know|json"
    r"|(?:my |the |final )?(?:review|answer|result|reply|response|output|findings)\W*$"
    r"|i(?: have|'ve)? (?:review|read|look|check))"
)


def is_alarming(remark: str) -> bool:
    """Whether it speaks of a refusal or a fault, other than to say that there is none."""
    plain = _plain(remark)
    return bool(plain and re.search(_ALARM, re.sub(_NOTHING_FOUND, "", plain)))


def is_partial(remark: str) -> bool:
    """Whether it admits that some of the change went unread."""
    plain = _plain(remark)
    return bool(plain and re.search(_PARTIAL, plain))


def is_grave(remark: str, listed: str = "") -> bool:
    """Whether it speaks of a serious fault, other than to say that there is none.

    A harm that the `listed` items name has been given its grade there.
    """
    if not (plain := _plain(remark)):
        return False
    if re.search(f"{_LABEL}|{_GRAVE}", re.sub(_NOTHING_FOUND, "", plain)):
        return True
    claims = (part for part in re.split(r"[.!?;] |\n", plain) if not re.search(_DENIAL, part))
    return any(harm not in listed.lower() for part in claims for harm in re.findall(_HARM, part))


def is_unclear(remark: str) -> bool:
    """Whether it does more than hand the answer over, and doesn't say that all is well."""
    if not (plain := _plain(remark)) or re.search(f"{_NOTHING_FOUND}|{_APPROVAL}", plain):
        return False
    sentences = (part for part in re.split(r"[.!?:\n]+", plain) if re.search(r"\w", part))
    return not all(re.match(_FRAMING, sentence) for sentence in sentences)


def _plain(remark: str) -> str:
    text = remark.lower().replace("’", "'").replace("```json", "").replace("_", " ")
    return text.replace("*", "").strip("` \t\r\n")
