"""The worst-case cost of a model call, as a function of its output limit."""

import math
from collections import Counter
from dataclasses import dataclass

from box.providers.base import Charge


@dataclass(frozen=True)
class Quote:
    model: str
    input_tokens: int
    input_cents: float
    """The cost of `input_tokens` if none of them is in the provider's cache."""
    cents_per_output_token: float
    min_output_tokens: int
    max_output_tokens: int

    def get_max_cents(self, output_tokens: int) -> float:
        return self.input_cents + output_tokens * self.cents_per_output_token

    def get_max_charge(self, output_tokens: int) -> Charge:
        tokens = +Counter(input=self.input_tokens, output=output_tokens)
        cents = round(self.get_max_cents(output_tokens), 6)
        return Charge(cents, self.model, dict(tokens), is_estimated=True)

    def fit_output_tokens(self, available_cents: float) -> int | None:
        """Return the highest output limit that `available_cents` covers, if it is a useful one."""
        if self.get_max_cents(self.max_output_tokens) <= available_cents:
            return self.max_output_tokens
        if self.get_max_cents(self.min_output_tokens) > available_cents:
            return None
        tokens = math.floor((available_cents - self.input_cents) / self.cents_per_output_token)
        return max(tokens, self.min_output_tokens)
