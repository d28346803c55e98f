"""Results that can stand wherever their number can."""


class Number:
    """A result whose `value` is what `float(result)` gives, and what `f"{result:.2f}"` prints.

    With no format, `f"{result}"` says how the number was made, as its repr does.
    """

    def __float__(self) -> float:
        return float(self.value)  # type: ignore[attr-defined]

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else str(self)
