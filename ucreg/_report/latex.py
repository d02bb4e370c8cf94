"""Write any text so that LaTeX sets it with no package."""

import itertools
import unicodedata

_ASCII = {char: "\\" + char for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_COMMANDS = (
    "ß ss æ ae Æ AE œ oe Œ OE ø o Ø O ł l Ł L ı i £ pounds € texteuro ¥ textyen "
    "¢ textcent § S … dots ° textdegree ¿ textquestiondown ¡ textexclamdown"
)
_SYMBOLS = (
    "≥ geq ≤ leq ≠ neq ≈ approx ± pm × times ÷ div · cdot ∞ infty → rightarrow "
    "← leftarrow µ mu α alpha β beta γ gamma δ delta ε epsilon ζ zeta η eta θ theta "
    "κ kappa λ lambda μ mu ν nu ξ xi π pi ρ rho σ sigma τ tau φ phi χ chi ψ psi "
    "ω omega Γ Gamma Δ Delta Θ Theta Λ Lambda Π Pi Σ Sigma Φ Phi Ψ Psi Ω Omega"
)
#: Combining accents that LaTeX's default font has, by their commands.
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
_BELOW = "\u0323\u0327"


def _table(words: str, pattern: str) -> dict[str, str]:
    parts = words.split()
    return {c: pattern % name for c, name in zip(parts[::2], parts[1::2], strict=True)}


_KNOWN = (
    _ASCII
    | _table(_COMMANDS, "\\%s{}")
    | _table(_SYMBOLS, "$\\%s$")
    | _table("⁰ 0 ¹ 1 ² 2 ³ 3 ⁴ 4", "$^%s$")
    | _table("₀ 0 ₁ 1 ₂ 2 ₃ 3 ₄ 4", "$_%s$")
    | _table("– -- — --- ‘ ` ’ ' “ `` ” '' − $-$ ½ 1/2 ¼ 1/4 ¾ 3/4", "{%s}")
)


def _known(char: str) -> str | None:
    if char.isspace():
        return " "
    if char in _KNOWN or " " <= char <= "~":
        return _KNOWN.get(char, char)
    letter, *marks = list(unicodedata.normalize("NFD", char))
    # LaTeX sets one accent above a letter, and then any below.
    above = [mark for mark in marks if mark not in _BELOW]
    plain = letter.isascii() and letter.isalpha()
    if plain and len(above) < 2 and set(marks) <= set(_ACCENTS):
        for mark in sorted(marks, key=_BELOW.__contains__):
            letter = f"\\{_ACCENTS[mark]}{{{letter}}}"
        return letter
    return None


def _foreign(text: str) -> str:
    """Keep the letters where the document can set them, and else give their codes.

    XeLaTeX and LuaLaTeX read any. pdfLaTeX reads Cyrillic or Greek once it is loaded.
    """
    codes = "".join(f"(U+{ord(char):04X})" for char in text)
    if not text.isprintable():
        return codes
    scripts = {unicodedata.name(char, "").partition(" ")[0] for char in text}
    if scripts <= {"CYRILLIC", "GREEK"}:
        loaded = rf"\ifcsname u8:\detokenize{{{text[0]}}}\endcsname"
        codes = rf"{loaded} {text}\else {codes}\fi"
    return rf"{{\ifdefined\Umathchar {text}\else {codes}\fi}}"


def width(text: str) -> int:
    """Count the characters that the text may take on the page."""
    return sum(1 if _known(char) else len("(U+0000)") for char in text)


def escape(text: str) -> str:
    runs = itertools.groupby(
        unicodedata.normalize("NFC", text), lambda char: _known(char) is None
    )
    return "".join(
        _foreign("".join(run)) if foreign else "".join(_known(c) or "" for c in run)
        for foreign, run in runs
    )
