"""Names, numbers and the kernel's sentences, as every page words them."""

import re
from collections import Counter

from goals.kernel.values import Usage, to_usd

COUNT_SHOWN = 99


def words(name: str) -> str:
    """Turns a name such as `refund_amount` into "Refund amount". Anything else stays as it was written."""
    text = str(name)
    return text.replace("_", " ").capitalize() if re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", text) else text


def plain(sentence: str) -> str:
    """Turns the backticks with which the kernel marks names for API callers into quotation marks."""
    return re.sub(r"`([^`]*)`", r"“\1”", sentence)


def told_apart(names: dict[str, str]) -> dict[str, str]:
    """Labels the choices of a list by their ids. Those that share a name show their id too."""
    uses = Counter(names.values())
    return {key: f"{name} ({key})" if name and uses[name] > 1 else name or key for key, name in names.items()}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def capped(count: int) -> str:
    """Words a count for beside a link or a tab, so counting may stop at one past COUNT_SHOWN."""
    return f"{COUNT_SHOWN}+" if count > COUNT_SHOWN else str(count or "")


def usd(nano_usd: int) -> str:
    return f"${to_usd(nano_usd):,.{4 if 0 < nano_usd < 10**7 else 2}f}"


def spending(usage: Usage) -> str:
    """Writes what models have used, with its cost where they have prices."""
    tokens = f"{usage.tokens:,} tokens"
    return f"{usd(usage.cost_nano_usd)}, {tokens}" if usage.cost_nano_usd else tokens


def exact_usd(nano_usd: int) -> str:
    """Writes an amount with all its digits, for where it stands beside a limit."""
    dollars, nanos = divmod(nano_usd, 10**9)
    return f"${dollars:,}.{f'{nanos:09}'.rstrip('0'):0<2}"
