"""Who is who: a phone number, or a business-scoped id for someone who hides theirs."""

import re
import unicodedata

_PHONE = re.compile(r"[1-9][0-9]{5,14}")
_SCOPED = re.compile(r"[A-Z]{2}\.[A-Za-z0-9.]{1,132}")
_WRAPPING = re.compile(r"(?i)^whatsapp:|@(s\.whatsapp\.net|c\.us)$")
# A mobile number's extra digit in Mexico, Argentina and Brazil. WhatsApp keeps it or not,
# whichever way the number is dialled.
_EXTRA_DIGIT = re.compile(r"^(?:(52)1(?=\d{10}$)|(54)9(?=\d{10}$)|(55\d\d)9(?=[6-9]\d{7}$))")


def is_id(text: str) -> bool:
    return bool(_PHONE.fullmatch(text) or _SCOPED.fullmatch(text))


def bare_id(written: str) -> str:
    """Reduce a phone number, as people write it, to its digits. Other ids stay as they are."""
    # A number copied from a contact list has invisible direction marks around it.
    visible = "".join(each for each in written if unicodedata.category(each) != "Cf")
    text = _WRAPPING.sub("", visible.strip())
    digits = re.sub(r"\(0\)|[\s()./\u2010-\u2015-]", "", text)
    number = re.fullmatch(r"(?:\+|00)?([0-9]+)", digits)
    return number[1] if number else text


def comparable_id(written: str) -> str:
    """Return one spelling for all that mean the same person. It is not an address."""
    return _EXTRA_DIGIT.sub(r"\1\2\3", bare_id(written))


def address(room: str) -> dict[str, str]:
    """Return the field that sends to a room. Meta would read a scoped id in `to` as a number."""
    id_ = bare_id(room)
    return {"recipient" if _SCOPED.fullmatch(id_) else "to": id_}
