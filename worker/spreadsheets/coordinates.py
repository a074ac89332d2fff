"""Reads latitudes and longitudes: in decimal degrees, or in degrees, minutes and seconds."""

import re

NUMBER = r"\d{1,3}(?:[.,]\d{1,20})?"
MARKS = "°º˚'\"\N{PRIME}\N{DOUBLE PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}\N{ACUTE ACCENT}"
BETWEEN = rf"(?:[{MARKS}:\s]|deg|min|sec){{1,4}}"
SIZE = rf"({NUMBER})(?:{BETWEEN}({NUMBER})(?:{BETWEEN}({NUMBER}))?)?(?:{BETWEEN})?"
# O is west in French, Spanish and Portuguese.
ANGLE = re.compile(rf"([NSEWO]?) ?([+\-\N{{MINUS SIGN}}]?) ?{SIZE}([NSEWO]?)", re.IGNORECASE)
EXPONENT = re.compile(r"[+-]?\d(\.\d+)?e-\d{1,2}", re.IGNORECASE)
# A survey tool adds the altitude and the accuracy.
GEOPOINT = re.compile(r"(-?\d{1,2}\.\d+)[,; ]+(-?\d{1,3}\.\d+)([ ,]+-?[\d.]+){0,2}")
TWO_ANGLES = re.compile(r"([^NSEWO]+[NS])[,; ]*(.+[EWO])|([NS][^NSEWO]+?)[,; ]*([EWO].+)", re.IGNORECASE)
SIDES = {"latitude": {"N": 1, "S": -1}, "longitude": {"E": 1, "W": -1, "O": -1}}


def degrees(text: str, axis: str) -> float | None:
    """The angle in a text such as -0.531, 0.531 S or 0°31'52"S. None if it is no angle of that axis."""
    if EXPONENT.fullmatch(text):
        return float(text)
    if not (found := ANGLE.fullmatch(text)):
        return None
    before, sign, *parts, after = found.groups()
    numbers = [float(part.replace(",", ".")) for part in parts if part]
    side, is_negative = (before + after).upper(), sign not in ("", "+")
    way = SIDES[axis].get(side) if side else -1 if is_negative else 1
    if (
        not way
        or (is_negative and way > 0)
        or any(part >= 60 for part in numbers[1:])
        or any(n % 1 for n in numbers[:-1])
    ):
        return None
    return way * sum(part / 60**place for place, part in enumerate(numbers))


def point_in(text: str) -> tuple[float, float] | None:
    """The latitude and longitude, where one cell holds both."""
    if found := GEOPOINT.fullmatch(text):
        return float(found[1]), float(found[2])
    if len(text) > 80 or not (found := TWO_ANGLES.fullmatch(text)):
        return None
    latitude, longitude = degrees(found[1] or found[3], "latitude"), degrees(found[2] or found[4], "longitude")
    return None if latitude is None or longitude is None else (latitude, longitude)
