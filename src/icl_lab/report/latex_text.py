"""Escaping any text for plain pdflatex, estimating its width, and writing LaTeX maths as
Unicode."""

import re
import unicodedata

_GREEK = {
    letter: rf"$\{name}$"
    for letters, names in (
        ("αβγδεζηθικλμ", "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu"),
        ("νξπρςστυφχψω", "nu xi pi rho varsigma sigma tau upsilon varphi chi psi omega"),
        ("ΓΔΘΛΞΠΣΥΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    )
    for letter, name in zip(letters, names.split(), strict=True)
} | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
_MATH = {
    symbol: rf"$\{name}$"
    for symbols, names in (
        ("×±≠≤≥≈∞→←↑↓", "times pm neq leq geq approx infty to leftarrow uparrow downarrow"),
        ("·÷∈∑√∇∂∼ℓ", "cdot div in Sigma surd nabla partial sim ell"),
    )
    for symbol, name in zip(symbols, names.split(), strict=True)
}
_SCRIPTS = {
    small: f"${mark}{{{plain}}}$"
    for mark, smalls in (("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"), ("_", "₀₁₂₃₄₅₆₇₈₉₊₋"))
    for small, plain in zip(smalls, "0123456789+-", strict=True)
}
_SPECIAL = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ or a rule, a bare bracket or star would be read as an argument
    "]": "{]}",
    "*": "{*}",
    "−": "$-$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "°": r"$^\circ$",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
}
_LETTERS = {
    letter: rf"\{name}{{}}"
    for letter, name in zip("ßøØæÆœŒłŁı", "ss o O ae AE oe OE l L i".split(), strict=True)  # noqa: SIM905
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_KNOWN = _GREEK | _MATH | _SCRIPTS | _SPECIAL | _LETTERS


def latex(text: str) -> str:
    """Escape `text` so that pdflatex sets it without any package."""
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    """Escape one character. One that LaTeX's own fonts lack becomes its code point, such as
    [U+4E2D]."""
    if character in _KNOWN:
        return _KNOWN[character]
    if character.isspace():
        return " "
    if character.isascii() and character.isprintable():
        return character
    base, *marks = list(unicodedata.normalize("NFKD", character))
    if len(marks) == 1 and marks[0] in _ACCENTS and base.isascii() and base.isalpha():
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    plain = unicodedata.normalize("NFKC", character)  # such as the micro sign, or an ellipsis
    return latex(plain) if plain != character else f"{{[}}U+{ord(character):04X}{{]}}"


def unicode_maths(maths: str) -> str:
    """Write LaTeX maths in Unicode, for the page, which cannot typeset it. An unknown command keeps
    its name."""
    symbols = {code.strip("$"): symbol for symbol, code in (_MATH | _GREEK | _SCRIPTS).items()}
    symbols |= {r"\epsilon": "ε", r"\ne": "≠", r"\le": "≤", r"\ge": "≥", r"\|": "‖"}

    def script(match: re.Match[str]) -> str:
        small = [
            symbols.get(f"{match[1]}{{{character}}}", "") for character in match[2].strip("{}")
        ]
        return "".join(small) if all(small) else match[0]

    maths = re.sub(r"\\(math[a-z]+|text[a-z]*|left|right)\b|\\[,;!]", "", maths)
    maths = re.sub(r"\\hat *\{?(\w)\}?", "\\1\u0302", maths)
    maths = re.sub(r"\\frac\{(.*?)\}\{(.*?)\}", r"(\1)/(\2)", maths)
    maths = re.sub(r"([_^])(\{[^{}]*\}|.)", script, maths)
    maths = re.sub(r"\\([A-Za-z]+|.)", lambda match: symbols.get(match[0], match[1]), maths)
    return re.sub("[{}]", "", maths)


def width_in_ems(text: str) -> float:
    """Return an upper bound on the width of `text` in Computer Modern."""
    return sum(map(_width, text))


def _width(character: str) -> float:
    if character in "il.,:;!'[]|":
        return 0.29
    if character in " fjrst()I-":
        return 0.4
    if character in "MW—":
        return 1.03
    if character.isdigit() or (character.isascii() and character.islower()):
        return {"m": 0.84, "w": 0.73}.get(
            character, 0.5 if character in "0123456789acegoz" else 0.56
        )
    plain = unicodedata.normalize("NFKC", character)
    if plain != character and character not in _KNOWN:
        return width_in_ems(plain)
    return 4.8 if "U+" in _character(character) else 0.85
