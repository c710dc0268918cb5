"""File names that are stored as bytes, in an encoding that nothing states."""

from contextlib import suppress

from ccl.data.own.reading import Notes

# What Windows uses in China, Japan, Taiwan, Korea, Russia, and western and central Europe.
LIKELY = ("gbk", "cp932", "big5", "cp949", "cp866", "cp850", "cp852")


class Spelling:
    """Takes names for UTF-8, as macOS and Linux write them, and `encoding` for those that are not."""

    def __init__(self, encoding: str | None) -> None:
        self.encoding = encoding
        self.foreign: list[bytes] = []

    def decode(self, raw: bytes, otherwise: str = "utf-8") -> str:
        try:
            return raw.decode()
        except UnicodeDecodeError:
            self.foreign.append(raw)
            return raw.decode(self.encoding or otherwise, errors="backslashreplace")

    def decode_all(self, names: list[bytes], otherwise: str = "utf-8") -> list[str]:
        """An archive has one encoding throughout, though a short name in GBK can be valid UTF-8 by chance."""
        decoded = [self.decode(raw, otherwise) for raw in names]
        if self.encoding and self.foreign:
            return [raw.decode(self.encoding, errors="backslashreplace") for raw in names]
        return decoded

    def report(self, notes: Notes) -> None:
        if not self.foreign:
            return
        example = next(part for part in self.foreign[0].split(b"/") if not part.isascii())
        for encoding in dict.fromkeys(filter(None, (self.encoding, *LIKELY))):
            with suppress(UnicodeError):
                b"/".join(self.foreign).decode(encoding)
                notes.choices.encodings[encoding] = example.decode(encoding)
        if self.encoding not in notes.choices.encodings:
            offers = [f"encoding={encoding} gives {name}" for encoding, name in notes.choices.encodings.items()]
            notes.warn(
                f"The file names are not in {self.encoding or 'UTF-8'}, so they may look wrong. "
                f"Set their encoding: {'; '.join(offers[:5])}."
            )
